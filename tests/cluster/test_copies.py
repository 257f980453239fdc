"""A cluster's folder that is copied, moved or restored."""

import os
import shutil
import socket
import subprocess
import tarfile
from pathlib import Path

import pytest

from kcli import Admin
from kcli.cluster.errors import ClusterError
from kcli.cluster.folder.cluster_folder import ClusterFolder
from kcli.cluster.health.status import status
from kcli.cluster.planning.plan import StartOptions
from kcli.cluster.processes import control
from kcli.cluster.start import start
from kcli.controller.raft.core import MAX_ENTRIES_PER_MESSAGE
from kcli.protocol import codec, framing
from kcli.protocol.internal.control import ForwardRequest
from kcli.protocol.messages.delete_topics import DeleteTopicsRequest, DeleteTopicState
from kcli.protocol.messages.metadata import MetadataRequest
from tests.cluster.support import (
    ask,
    create,
    describe,
    down,
    free_port,
    port_of,
    produce,
    readable,
    topics,
    up,
    write,
)
from tests.support.tools import run, wait_for

OLD_DATA = Path(__file__).parents[1] / "reliability/data/format-1.tar.gz"
OLD_TOPICS = {"orders", "table", "ledger"}


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture
def original(new_folder):
    """A running cluster with ten records in `orders`."""
    cluster = new_folder("original")
    cluster.id = up(cluster, port="auto")
    create(cluster.bootstrap, "orders")
    produce(cluster.bootstrap, "orders", 10)
    return cluster


@pytest.fixture
def released(new_folder):
    """A stopped cluster, with the files and the data that kcli 0.1.0 left."""
    cluster = new_folder("released")
    with tarfile.open(OLD_DATA) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(cluster.folder)
    data = (cluster.folder / "data").rename(cluster.folder / "data-1")
    address = f"127.0.0.1:{free_port()}"
    (cluster.folder / ".kcli-cluster").write_text(
        f"bootstrap={address}\nfrom.files=false\n"
        f"made=. data-1 node-1.log node-1.properties\nlock.1={data}\n"
    )
    (cluster.folder / "node-1.properties").write_text(
        "# A node of a local kcli cluster. Changes take effect when it next starts.\n"
        f"node.id=1\nprocess.roles=broker,controller\nlisteners=PLAINTEXT://{address}\n"
        f"log.dir={data}\n"
    )
    cluster.id = (data / "meta.properties").read_text().split("cluster.id=")[1].split()[0]
    return cluster


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def cp(flags, source, target):
    subprocess.run(["cp", flags, source.folder, target.folder], check=True)
    return target


def test_a_copy_runs_beside_its_original_and_shares_nothing(original, new_folder):
    reset = ("consumer-groups", "--group", "g", "--reset-offsets", "--execute")
    ask(original.folder, *reset, "--topic", "orders", "--to-offset", 3)
    down(original)
    copy = cp("-R", original, new_folder("copy"))
    assert status(ClusterFolder(copy.folder)).cluster_id is None
    done = copy.command("start")
    assert f"a copy of the cluster that ran in {original.folder}" in done.stderr
    assert up(original) == original.id != (copy_id := up(copy))
    assert readable(copy.bootstrap, "orders") == 10
    assert "none" in ask(copy.folder, *reset, "--undo", status=1).stderr
    ask(copy.folder, "topics", "--delete", "--topic", "orders")
    assert (topics(copy.bootstrap), readable(original.bootstrap, "orders")) == (set(), 10)
    down(copy)
    assert (up(copy), copy.bootstrap) == (copy_id, done.stdout.strip())


def test_nothing_done_to_a_copy_of_a_running_cluster_reaches_it(original, new_folder):
    pids = original.pids()
    copy = cp("-a", original, new_folder("copy"))
    assert "is stopped" in ask(copy.folder, "topics", "--list", status=1).stderr
    folder = ClusterFolder(copy.folder)
    assert control.stop(folder) == control.kill(folder) == []
    assert "has not started" in run("kcli", "server", folder.file(1), status=1).stderr
    assert up(copy) != original.id
    assert readable(copy.bootstrap, "orders") == 10
    assert control.destroy(folder) == []
    assert (original.pids(), readable(original.bootstrap, "orders")) == (pids, 10)


def test_a_moved_folder_is_the_same_cluster(original, new_folder):
    moved = new_folder("moved")
    original.folder.rename(moved.folder)
    with pytest.raises(ClusterError, match="are running on paths in"):
        up(moved)
    assert control.kill(ClusterFolder(moved.folder)) == [1]
    assert (up(moved), moved.bootstrap) == (original.id, original.bootstrap)
    assert (readable(moved.bootstrap, "orders"), original.folder.exists()) == (10, False)


@pytest.mark.parametrize("kind", ["zip", pytest.param("gztar", marks=pytest.mark.slow)])
def test_an_archive_is_a_cluster_wherever_it_is_unpacked(original, new_folder, tmp_path, kind):
    down(original)
    archive = shutil.make_archive(tmp_path / "backup", kind, original.folder)
    shutil.unpack_archive(archive, (other := new_folder("other")).folder)
    shutil.rmtree(original.folder)
    shutil.unpack_archive(archive, original.folder)
    assert up(original) == original.id != up(other)
    assert [readable(each.bootstrap, "orders") for each in (original, other)] == [10, 10]


def test_a_backup_of_a_running_cluster_is_restored_to_its_own_path(original, tmp_path):
    backup = shutil.copytree(original.folder, tmp_path / "backup")
    produce(original.bootstrap, "orders", 10)
    down(original)
    shutil.copy(original.folder / "data-1/offsets.checkpoint", backup / "data-1")  # Copied last.
    shutil.rmtree(original.folder / "data-1")
    shutil.copytree(backup, original.folder, dirs_exist_ok=True)
    assert up(original) == original.id
    assert status(ClusterFolder(original.folder)).damaged == []
    assert readable(original.bootstrap, "orders") == 10


def test_of_folders_from_a_disk_that_is_gone_one_keeps_the_id(original, new_folder):
    down(original)
    manifest = (folder := ClusterFolder(original.folder)).manifest()
    manifest.place = manifest.place._replace(inode="-1:2")  # As if on another file system.
    folder.save(manifest)
    first, second = (cp("-a", original, new_folder(name)) for name in ("first", "second"))
    shutil.rmtree(original.folder)
    assert up(first) == original.id != up(second)


def test_a_copy_whose_original_has_moved_leaves_it_the_id(original, new_folder):
    down(original)
    copy = cp("-R", original, new_folder("copy"))
    original.folder.rename((moved := new_folder("moved")).folder)
    assert up(copy) != original.id == up(moved)


@pytest.mark.slow
def test_a_replicated_copy_never_turns_to_the_originals_nodes(cluster, new_folder):
    first_id = up(cluster, port="auto", brokers=3, controllers=3)
    create(cluster.bootstrap, "orders", partitions=3, replicas=3)
    produce(cluster.bootstrap, "orders", 9, partitions=3)
    with Admin({"bootstrap.servers": cluster.bootstrap}) as admin:
        for number in range(MAX_ENTRIES_PER_MESSAGE // 2):  # So that catching up takes two steps.
            admin.topics.create(f"t{number}", partitions=1, replication_factor=1)
            admin.topics.delete(f"t{number}")
    copy = cp("-R", cluster, new_folder("copy"))
    shutil.rmtree(copy.folder / "data-1003")  # It has to learn the new id from the others.
    folder = ClusterFolder(copy.folder)
    for node in (1001, 1002, 1003):
        start(folder, StartOptions(node=node))
    listed = describe(status(folder).nodes[3].address).brokers.values()
    assert not {each.port for each in listed} & set(map(port_of, cluster.bootstrap.split(",")))
    assert (copy_id := up(copy)) != first_id
    meta = copy.folder / "data-1003/meta.properties"
    assert wait_for(lambda: meta.exists() and meta.read_text()).count(f"cluster.id={copy_id}") == 1
    produce(copy.bootstrap, "orders", 3, partitions=3)
    assert [readable(each.bootstrap, "orders", 3) for each in (cluster, copy)] == [9, 12]


def test_a_copy_of_a_cluster_from_files_gets_ports_too(cluster, new_folder, tmp_path):
    port = free_port(2)
    file = write(
        tmp_path / "server.properties",
        listeners=f"PLAINTEXT://localhost:{port}",
        advertised_listeners=f"PLAINTEXT://127.0.0.1:{port}",
        zookeeper_connect=f"localhost:{port + 1}",
    )
    first_id = up(cluster, files=[file])
    copy = cp("-R", cluster, new_folder("copy"))
    assert up(copy) != first_id
    create(copy.bootstrap, "orders")
    assert (topics(copy.bootstrap), topics(cluster.bootstrap)) == ({"orders"}, set())


@pytest.mark.parametrize("is_linked", [False, True])
def test_data_outside_the_folder_stays_the_originals(original, new_folder, tmp_path, is_linked):
    down(original)
    outside = (original.folder / "data-1").rename(tmp_path / "outside")
    if is_linked:
        (original.folder / "data-1").symlink_to(outside)
    up(original, settings={} if is_linked else {"log.dir": str(outside)})
    copy = cp("-a", original, new_folder("copy"))
    assert control.kill(ClusterFolder(copy.folder)) == []
    down(original)
    with pytest.raises(ClusterError, match=f"{outside} is still the original's"):
        up(copy)
    original.folder.rename((moved := new_folder("moved")).folder)
    assert (up(moved), readable(moved.bootstrap, "orders")) == (original.id, 10)


def test_a_copy_made_of_hard_links_is_refused(original, new_folder):
    shutil.copytree(original.folder, (copy := new_folder("copy")).folder, copy_function=os.link)
    assert control.kill(ClusterFolder(copy.folder)) == []
    with pytest.raises(ClusterError, match="hard links"):
        up(copy)


def test_a_first_start_that_fails_leaves_a_copy_usable(original, new_folder):
    copy = cp("-R", original, new_folder("copy"))
    with pytest.raises(ClusterError, match="is in use"):
        up(copy, port=port_of(original.bootstrap))
    again = cp("-R", copy, new_folder("again"))
    assert len({original.id, up(copy), up(again)}) == 3
    assert readable(again.bootstrap, "orders") == 10


def test_a_slip_in_a_copys_file_costs_it_neither_its_data_nor_its_own_id(original, new_folder):
    file = (copy := cp("-R", original, new_folder("copy"))).folder / "node-1.properties"
    file.write_text(file.read_text().replace("data-1", "date-1"))
    with pytest.raises(ClusterError, match="date-1, which has no data"):
        up(copy)
    file.write_text(file.read_text().replace("date-1", "data-1"))
    assert (up(copy) != original.id, readable(copy.bootstrap, "orders")) == (True, 10)


def test_a_released_folder_and_its_copies_from_before_and_after_the_upgrade(released, new_folder):
    before, unused = (cp("-R", released, new_folder(name)) for name in ("before", "unused"))
    untouched = contents(released.folder)
    before_id = up(before)
    assert control.destroy(ClusterFolder(unused.folder)) == []
    assert contents(released.folder) == untouched
    assert up(released) == released.id
    after = cp("-R", released, new_folder("after"))
    assert len({released.id, before_id, up(after)}) == 3
    assert all(topics(each.bootstrap) == OLD_TOPICS for each in (released, before, after))


def test_a_released_folder_that_was_copied_and_then_moved(released, new_folder):
    copy = cp("-R", released, new_folder("copy"))
    released.folder.rename((moved := new_folder("moved")).folder)
    assert up(moved) == released.id != up(copy)
    assert topics(moved.bootstrap) == topics(copy.bootstrap) == OLD_TOPICS
    assert not released.folder.exists()


def test_a_released_copy_whose_paths_were_mended_by_hand(released, new_folder):
    copy = cp("-R", released, new_folder("copy"))
    for file in (copy.folder / ".kcli-cluster", copy.folder / "node-1.properties"):
        file.write_text(file.read_text().replace(str(released.folder), str(copy.folder)))
    assert up(released) == released.id != up(copy, port="auto")


def test_a_released_folder_whose_data_was_put_elsewhere_keeps_to_that(released, tmp_path):
    elsewhere = shutil.copytree(released.folder / "data-1", tmp_path / "big disk/data-1")
    file = released.folder / "node-1.properties"
    file.write_text(file.read_text().replace(str(released.folder), str(elsewhere.parent)))
    assert up(released) == released.id
    assert status(ClusterFolder(released.folder)).nodes[0].log_dir == str(elsewhere)


def test_a_released_folder_that_began_again_at_its_old_path(released, new_folder):
    released.folder.rename((moved := new_folder("moved")).folder)
    second = new_folder("second")
    up(second, port="auto", settings={"log.dir": str(released.folder / "data-1")})
    control.destroy(ClusterFolder(second.folder))
    with pytest.raises(ClusterError, match=r"data-1 has another cluster's data"):
        up(moved)


def test_a_folder_is_the_same_by_any_name(original, tmp_path, monkeypatch):
    """A link that is not resolved is like another case, on a disk that ignores case."""
    (alias := tmp_path / "ORIGINAL FOLDER").symlink_to(original.folder)
    (folder := ClusterFolder(alias)).path = alias
    monkeypatch.setenv("KCLI_CLUSTER_DIR", str(original.folder))
    assert folder.command("stop") == "kcli cluster stop"
    assert start(folder, StartOptions()).nodes == []
    assert control.stop(folder) == [1]
    start(folder, StartOptions())
    assert (up(original), original.states()) == (original.id, {1: "running"})


def test_a_node_does_nothing_for_another_clusters_node(cluster):
    """One may be on the port where its own peer was."""
    own_id = up(cluster, port="auto", controllers=1)
    create(cluster.bootstrap, "orders")
    body = codec.encode(DeleteTopicsRequest(topics=[DeleteTopicState(name="orders")]), 6, True)
    deletion = ForwardRequest(api_key=DeleteTopicsRequest.API, version=6, body=body)

    def is_answered(node, request, cluster_id):
        frame = framing.encode_request(request, 0, 0, f"kcli-node:{cluster_id}")
        address = ("127.0.0.1", port_of(cluster.node(node)["address"]))
        with socket.create_connection(address, timeout=30) as connection:
            connection.sendall(b"".join(frame))
            return bool(connection.recv(1))

    assert not is_answered(1, MetadataRequest(topics=[]), "other")
    assert is_answered(1001, deletion, "other") and topics(cluster.bootstrap) == {"orders"}
    assert is_answered(1001, deletion, own_id) and topics(cluster.bootstrap) == set()
