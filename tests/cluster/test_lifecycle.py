"""One broker, from its start to its destruction."""

import json
import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from kcli.cluster.folder.cluster_folder import ClusterFolder
from kcli.cluster.planning.plan import StartOptions
from kcli.cluster.start import start
from tests.cluster.support import (
    create,
    describe,
    free_port,
    occupy,
    port_of,
    produce,
    readable,
    stranger_locking,
)
from tests.support.tools import environment, run, wait_for


def test_start_stop_and_resume_with_the_data(cluster):
    started = cluster.auto()
    (node,) = started["nodes"]
    assert (node["id"], node["roles"], node["state"]) == (1, ["broker", "controller"], "running")
    assert node["address"] == cluster.bootstrap == f"127.0.0.1:{port_of(cluster.bootstrap)}"
    assert (node["log_dir"], started["controller_id"]) == (str(cluster.folder / "data-1"), 1)
    assert started["cluster_id"] == describe(cluster.bootstrap).cluster_id
    create(cluster.bootstrap, "orders")
    produce(cluster.bootstrap, "orders", 10)

    again = cluster.command("start")
    assert (again.stdout, again.stderr) == (f"{cluster.bootstrap}\n", "Already running.\n")
    assert cluster.pids() == {1: node["pid"]}

    for end in (cluster.stop, cluster.kill):
        end()
        assert cluster.processes() == []
        stopped = json.loads(cluster.command("status", "--output", "json", status=1).stdout)
        assert (stopped["cluster_id"], stopped["nodes"][0]["pid"]) == (started["cluster_id"], None)
        assert cluster.start()["bootstrap_servers"] == cluster.bootstrap
        assert readable(cluster.bootstrap, "orders") == 10

    cluster.command("destroy")
    assert (cluster.processes(), cluster.folder.exists()) == ([], False)


def test_a_paused_node_hangs_nothing(cluster):
    cluster.auto()
    for go_on, state in (
        (cluster.resume, "running"),
        (cluster.start, "running"),
        (cluster.stop, "stopped"),
    ):
        cluster.pause()
        assert "paused" in cluster.command("status", status=1).stdout
        go_on()
        assert cluster.states() == {1: state}
    assert "Node 1 is not running" in cluster.command("pause", node=1, status=1).stderr
    assert "the nodes are 1" in cluster.command("kill", node=7, status=1).stderr


def test_a_node_that_is_still_dying_is_started_again(cluster):
    pid = cluster.auto()["nodes"][0]["pid"]
    for _ in range(3):
        os.kill(pid, signal.SIGKILL)
        # In this process, since a new one would take longer to start than the node to die.
        assert start(ClusterFolder(cluster.folder), StartOptions()).nodes == [1]
        pid = cluster.pids()[1]


def test_localhost_works_by_either_address(cluster):
    cluster.auto()
    hosts = ["127.0.0.1"]
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        hosts.append("[::1]")
    except OSError:
        pass  # This machine has no IPv6.
    for host in hosts:
        assert list(describe(f"{host}:{port_of(cluster.bootstrap)}").brokers) == [1]


def test_tools_find_the_default_cluster(cluster, tmp_path):
    env = {"XDG_DATA_HOME": str(tmp_path)}
    cluster.folder = tmp_path / "kcli" / "cluster"
    address = run("kcli", "cluster", "start", "--port", "auto", env=env).stdout.strip()
    create(address, "orders")
    assert run("kcli", "topics", "--list", env=env).stdout == "orders\n"
    run("kcli", "cluster", "status", env={"KCLI_CLUSTER_DIR": str(cluster.folder)})


def test_files_in_the_working_folder_shadow_nothing(cluster):
    cluster.folder.mkdir()
    for name in ("kcli", "socket", "struct"):
        (cluster.folder / f"{name}.py").write_text("raise SystemExit('shadowed')")
    run("kcli", "cluster", "start", "--dir", ".", "--port", "auto", cwd=cluster.folder)
    assert cluster.states() == {1: "running"}


def test_concurrent_starts_make_one_cluster(cluster):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: cluster.auto(), range(3))
    assert others == [first, first]
    assert len(cluster.processes()) == 1


def test_of_two_clusters_that_race_for_a_port_one_wins(new_folder):
    clusters, port = [new_folder("a"), new_folder("b")], free_port()
    with ThreadPoolExecutor(2) as pool:
        results = list(
            pool.map(lambda c: c.command("start", "--port", port, status=None), clusters)
        )
    assert sorted(done.returncode for done in results) == [0, 1]
    assert [len(each.processes()) for each in clusters] == [1 - r.returncode for r in results]
    assert f"{port} is in use" in "".join(done.stderr for done in results).replace("already ", "")


def test_a_port_in_use_is_named_with_the_flag_that_helps(cluster):
    with occupy(port := free_port()):
        complaint = cluster.refusal("--port", port)
        assert f"port {port} is in use" in complaint
        assert "--port auto" in complaint
        assert not cluster.folder.exists()
    cluster.start("--port", port)
    cluster.stop()
    with occupy(port):
        assert "--port auto" in cluster.refusal()
        assert port_of(cluster.auto()["bootstrap_servers"]) != port
    assert "is running" in cluster.refusal("--port", port)
    cluster.stop()
    assert cluster.start("--port", port)["bootstrap_servers"] == f"127.0.0.1:{port}"


def test_settings_are_kept_and_so_are_a_users_edits(cluster):
    cluster.auto("--set", "num.partitions=4")
    cluster.start("--set", "num.partitions=4")
    assert "its num.partitions cannot change" in cluster.refusal("--set", "num.partitions=5")
    cluster.stop()
    file = cluster.folder / "node-1.properties"
    file.write_text(file.read_text() + "# mine\nnum.io.threads : 2")
    done = cluster.command("start", "--set", "num.partitions=5")
    assert "warning: kcli does not act on num.io.threads" in done.stderr
    assert file.read_text().endswith("num.partitions=5\n# mine\nnum.io.threads : 2\n")
    create(cluster.bootstrap, "orders", partitions=-1)
    assert len(describe(cluster.bootstrap).topics["orders"].partitions) == 5


@pytest.mark.parametrize(
    ("flags", "status", "complaint"),
    [
        ("--set num.partitons=3", 1, "Did you mean num.partitions?"),
        ("--set num.partitions=many", 1, "--set: Invalid value 'many' for num.partitions"),
        ("--set num.partitions", 2, "KEY=VALUE"),
        ("--set node.id=4", 1, "--set cannot change node.id"),
        ("--set default.replication.factor=3", 1, "needs 3 brokers, and the cluster has 1"),
        ("--brokers 2 --set log.dirs=/nowhere/x", 1, "have the same data directory"),
        ("--brokers 0", 2, "--brokers"),
        ("--brokers 100000", 2, "--brokers"),
        ("--node 1", 1, "There is no cluster"),
        ("--config a.properties", 2, "--config cannot be used with --port"),
    ],
)
def test_a_refused_start_leaves_no_trace(cluster, flags, status, complaint):
    assert complaint in cluster.refusal("--port", "auto", *flags.split(), status=status)
    assert not cluster.folder.exists()


def test_bad_ports_and_folders_are_refused(cluster, tmp_path):
    assert "neither a port" in cluster.refusal("--port", "70000", status=2)
    assert "no room for 2 brokers" in cluster.refusal("--port", 65535, "--brokers", 2)
    assert "empty" in run("kcli", "cluster", "status", "--dir", "", status=2).stderr
    (tmp_path / "file").touch()
    for name, status, complaint in (
        ("a,b", 1, "comma"),
        ("file", 2, "file"),
        ("file/x", 1, "Not a directory"),
    ):
        words = ("kcli", "cluster", "start", "--port", "auto", "--dir", tmp_path / name)
        assert complaint in run(*words, status=status).stderr


def test_a_folder_with_no_cluster(cluster):
    for verb in ("status", "logs", "pause", "resume"):
        assert "There is no cluster" in cluster.command(verb, status=1).stderr
    for verb in ("stop", "kill", "destroy"):
        cluster.command(verb)
    assert not cluster.folder.exists()


def test_a_stranger_with_the_lock_is_named_and_never_signalled(cluster):
    cluster.auto()
    cluster.kill()
    with stranger_locking(cluster.folder / "data-1") as stranger:
        assert f"locked by process {stranger.pid}" in cluster.refusal()
        cluster.stop()
        cluster.kill()
        assert "Nothing was removed" in cluster.command("destroy", status=1).stderr
        assert stranger.poll() is None
    assert cluster.start()["nodes"][0]["state"] == "running"


def test_a_node_can_be_stopped_whatever_became_of_its_file(cluster):
    cluster.auto()
    (cluster.folder / "node-1.properties").write_text("log.dir=/elsewhere\nnum.partitions=x\n")
    assert "node-1.properties: Invalid value" in cluster.command("status", status=1).stderr
    assert cluster.command("stop").stderr == "Stopped node 1.\n"
    assert cluster.processes() == []


def test_destroy_removes_only_what_kcli_made(cluster, tmp_path):
    mine = [cluster.folder / name for name in ("notes.txt", "data-7/x", "node-2.log")]
    mine[1].parent.mkdir(parents=True)
    for path in mine:
        path.write_text("mine")
    assert "nothing was removed" in cluster.command("destroy", status=1).stderr
    assert "node-2.log is in the way" in cluster.refusal("--port", "auto", "--brokers", 2)
    cluster.auto("--set", f"metadata.log.dir={tmp_path / 'outside'}")
    assert f"Kept {tmp_path / 'outside'}" in cluster.command("destroy").stderr
    assert sorted(cluster.folder.rglob("*")) == sorted([*mine, mine[1].parent])
    assert (tmp_path / "outside").is_dir()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_start_leaves_nothing_running(cluster, number):
    cluster.auto("--brokers", 2)
    cluster.kill()
    (cluster.folder / "node-1001.properties").unlink()  # So the brokers wait, and the start too.
    shutil.rmtree(cluster.folder / "data-1001")
    words = ["kcli", "cluster", "start", "--dir", cluster.folder]
    with subprocess.Popen(words, env=environment()) as starting:
        wait_for(lambda: cluster.states() == {1: "running", 2: "running"})
        starting.send_signal(number)
    assert (starting.returncode, cluster.processes()) == (130, [])


def test_logs_can_be_tailed_and_followed(cluster):
    cluster.auto()
    cluster.stop()
    log = cluster.folder / "node-1.log"
    lines = log.read_text().splitlines(keepends=True)
    assert cluster.command("logs").stdout == "".join(lines)
    words = ["kcli", "cluster", "logs", "--dir", cluster.folder, "--tail", "1", "-f"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment()) as logs:
        first = logs.stdout.readline()
        with log.open("a") as file:
            file.write("later\n")
        second = logs.stdout.readline()
        logs.terminate()
    assert (first, second) == (lines[-1], "later\n")
