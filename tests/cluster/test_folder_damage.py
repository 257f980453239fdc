"""The files that say what a cluster is made of, when they are lost; and a start that is cut off."""

import shlex
import shutil
import signal
import subprocess

import pytest

from kcli.cluster.discovery import connection_to
from kcli.cluster.folder.cluster_folder import ClusterFolder
from kcli.cluster.health.status import status
from kcli.cluster.planning.plan import StartOptions
from kcli.cluster.processes import control, launch
from kcli.cluster.start import start
from kcli.common.errors import KcliError
from tests.cluster.support import create, down, produce, readable, up
from tests.support.tools import run


def refusal(action, folder, file):
    with pytest.raises(KcliError) as caught:
        action(folder)
    assert str(file) in str(caught.value)
    return caught.value


def resume(folder):
    start(folder, StartOptions())


def follow(hint):
    subprocess.run(shlex.split(hint.split("`")[1]), check=True)


@pytest.mark.parametrize("brokers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_node_file_that_is_not_whole_is_refused_by_name(cluster, brokers):
    up(cluster, port="auto", brokers=brokers, settings={"log.retention.hours": "8760"})
    create(cluster.bootstrap, "orders", replicas=brokers)
    produce(cluster.bootstrap, "orders", 3)
    down(cluster)
    folder = ClusterFolder(cluster.folder)
    for file in map(folder.file, folder.node_ids()):
        whole = file.read_bytes()
        last_needed = whole.index(b"voters=" if brokers > 1 else b"log.dir=")
        line_ends = [at + 1 for at, byte in enumerate(whole[:-1]) if byte == ord("\n")]
        for size in {*range(0, len(whole), 7), *line_ends, len(whole) - 2}:
            # After that, to lose whole lines is to take settings out, as a user may.
            if size <= last_needed or b"\n" not in whole[size - 1 : size + 1]:
                file.write_bytes(whole[:size])
                refusal(resume, folder, file)
        file.write_bytes(whole.replace(b"log.dir=data", b"log.dir=date"))
        refusal(resume, folder, file)
        file.unlink()
        refusal(status, folder, file)
        follow(refusal(resume, folder, file).hint)
    assert cluster.processes() == []
    up(cluster)
    assert readable(cluster.bootstrap, "orders") == 3


def test_a_setting_can_be_taken_out_of_the_end_of_a_file(cluster):
    up(cluster, port="auto", settings={"num.partitions": "4"})
    down(cluster)
    file = cluster.folder / "node-1.properties"
    file.write_text(file.read_text().removesuffix("\nnum.partitions=4\n"))
    up(cluster)
    assert "num.partitions" not in file.read_text()


def test_a_manifest_that_is_not_whole_is_refused_by_name(cluster):
    cluster_id = up(cluster, port="auto")
    folder, file = ClusterFolder(cluster.folder), cluster.folder / ".kcli-cluster"
    whole = file.read_bytes()
    for at in range(len(whole) - 1):
        for damaged in (whole[:at], whole[:at] + b"~" + whole[at + 1 :]):
            file.write_bytes(damaged)
            refusal(connection_to, folder, file)
    for damage in (lambda: file.write_bytes(b""), file.unlink):
        damage()
        hints = {refusal(each, folder, file).hint for each in (resume, status, control.destroy)}
        assert control.stop(folder) == [1]
        follow(*hints)
        assert up(cluster) == cluster_id


def test_an_empty_file_starts_no_node_by_any_way(cluster, tmp_path):
    (file := tmp_path / "server.properties").write_text("# Nothing.\n")
    assert f"{file} has no settings" in run("kcli", "server", file, status=1).stderr
    assert f"{file} has no settings" in cluster.refusal("--config", file)


def test_a_node_file_means_its_own_data_from_any_working_folder(cluster, tmp_path):
    cluster_id = up(cluster, port="auto")
    info = ("kafka-storage", "info", "-c", cluster.folder / "node-1.properties")
    assert cluster_id in run(*info, cwd=tmp_path).stdout


@pytest.mark.parametrize("again", [False, True], ids=["once", "again-while-cleaning-up"])
def test_ctrl_c_just_as_a_node_is_spawned_leaves_nothing_running(cluster, monkeypatch, again):
    spawned = []

    class Interrupted(subprocess.Popen):
        def __init__(self, *words, **options):
            super().__init__(*words, **options)
            spawned.append(self)
            if len(spawned) == 2:
                signal.raise_signal(signal.SIGINT)

        def kill(self):
            if again:
                signal.raise_signal(signal.SIGINT)
            super().kill()

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(launch.subprocess, "Popen", Interrupted)
        start(ClusterFolder(cluster.folder), StartOptions(brokers=2, port="auto"))
    assert (len(spawned) >= 2, cluster.processes()) == (True, [])
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_start_says_that_a_nodes_data_is_gone(cluster):
    folder = ClusterFolder(cluster.folder)
    assert start(folder, StartOptions(port="auto")).warnings == []
    down(cluster)
    shutil.rmtree(data := folder.data(1))
    warnings = start(folder, StartOptions()).warnings
    assert warnings == [f"{data} was gone, so node 1 began with no data."]
