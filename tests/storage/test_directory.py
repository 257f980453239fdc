import os
import socket
import subprocess
import sys

import pytest

from kcli_storage.directory.data_directory import DataDirectory
from kcli_storage.directory.identity import (
    format_directory,
    lock_holder,
    read_identity,
    rename_cluster,
)
from kcli_storage.errors import DirectoryError, StorageError
from kcli_storage.segment.files import OpenFiles
from tests.storage.support import KEY, NOW, TOPIC_ID, batch, contents, values


def open_directory(path):
    return DataDirectory(path, OpenFiles(8))


def test_a_lock_names_its_holder_and_dies_with_it(tmp_path):
    assert lock_holder(tmp_path / "missing") is lock_holder(tmp_path) is None
    script = (
        "import sys, pathlib, kcli_storage.directory.identity as identity\n"
        "lock = identity.DirectoryLock(pathlib.Path(sys.argv[1]))\n"
        "print(identity.lock_holder(sys.argv[1]), flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert int(holder.stdout.readline()) == lock_holder(tmp_path) == holder.pid
        with pytest.raises(DirectoryError, match=f"locked by process {holder.pid}"):
            open_directory(tmp_path)
        with pytest.raises(DirectoryError, match="locked"):
            format_directory(tmp_path, "cluster", 1)
        holder.kill()
    assert lock_holder(tmp_path) is None


def test_one_process_cannot_open_a_directory_twice(new_store, tmp_path):
    store = new_store()
    (tmp_path / "alias").symlink_to(store.path)
    with pytest.raises(DirectoryError, match=f"process {os.getpid()}"):
        open_directory(tmp_path / "alias")


def test_identity(tmp_path):
    path = tmp_path / "new" / "data"
    assert read_identity(path) is None
    identity = format_directory(path, "alpha", 1)
    assert format_directory(path, "alpha", 1) == read_identity(path) == identity
    directory = open_directory(path)
    assert (directory.cluster_id, directory.node_id, directory.directory_id) == identity[:3]
    with pytest.raises(DirectoryError, match="cluster alpha, not to cluster beta"):
        directory.identify("beta", 1)
    with pytest.raises(DirectoryError, match="node 1, not to node 2"):
        directory.identify("alpha", 2)
    assert read_identity(path) == identity


def test_a_renamed_directory_remembers_its_former_clusters(tmp_path):
    first = format_directory(tmp_path, "alpha", 1)
    for cluster_id in ("beta", "beta", "gamma"):
        rename_cluster(tmp_path, cluster_id)
    renamed = first._replace(cluster_id="gamma", former_ids=("alpha", "beta"))
    assert format_directory(tmp_path, "gamma", 1) == renamed


def test_identify_keeps_the_directory_id(tmp_path):
    directory = open_directory(tmp_path)
    assert directory.cluster_id is directory.node_id is None
    directory.identify("alpha", 0)
    assert read_identity(tmp_path)[:3] == ("alpha", 0, directory.directory_id)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#\ncluster.id=x\nnode.id=1\nversion=1\n", "formatted by Apache Kafka"),
        ("version=0\nbroker.id=0\n", "formatted by Apache Kafka"),
        ("kcli.format.version=3\n", "version 3, from a newer kcli"),
        ("kcli.format.version=1\ndirectory.id=x\n", "damaged"),
        ("kcli.format.version=2\n", "lacks its checksum"),
        ("", "damaged"),
    ],
)
def test_a_foreign_directory_is_refused_untouched(tmp_path, text, cause):
    (tmp_path / "meta.properties").write_text(text)
    with pytest.raises(DirectoryError, match=cause):
        open_directory(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["meta.properties"]


@pytest.mark.parametrize("path", ["file", "file/data"])
def test_a_file_in_the_way(tmp_path, path):
    (tmp_path / "file").touch()
    with pytest.raises(DirectoryError, match="a file is in its way"):
        open_directory(tmp_path / path)


def test_how_the_last_run_ended(new_store):
    store = new_store()
    assert (store.directory.was_clean, store.directory.same_boot) == (True, False)
    for clean in (False, True, False, True):
        store.stop(clean)
        open_directory(store.path).close({})  # A start that fails early changes nothing.
        store.open()
        assert (store.directory.was_clean, store.directory.same_boot) == (clean, True)
    (store.path / ".boot-id").write_text("an earlier boot")
    store.restart()
    assert not store.directory.same_boot


def test_high_watermarks(new_store):
    store = new_store()
    for _ in range(5):
        store.log.append(batch(), 0, NOW)
    earlier = store.directory.checkpoint_job({KEY: 1})
    store.directory.checkpoint_job({KEY: 4, ("elsewhere", 0): 9})()
    earlier()
    store.restart(clean=False)
    assert store.directory.high_watermarks == {KEY: 4}
    store.restart().truncate(2)
    store.restart(clean=False)
    assert store.directory.high_watermarks == {KEY: 2}


def test_a_damaged_checkpoint_is_reported_and_ignored(new_store, caplog):
    store = new_store()
    store.log.append(batch(b"kept"), 0, NOW)
    store.stop()
    (store.path / "offsets.checkpoint").write_bytes(b"\xff\x00")
    assert values(store.open()) == [b"kept"]
    assert "offsets.checkpoint is damaged" in caplog.text


def test_a_recreated_topic_inherits_nothing(new_store):
    store = new_store(segment_bytes=100)
    for _ in range(3):
        store.log.append(batch(b"old"), 0, NOW)
    store.directory.checkpoint_job({KEY: 3})()
    late_flush = store.log.flush_job()
    store.directory.delete_log(store.log)  # Its job never runs.
    new = store.directory.create_log(*KEY, b"n" * 16, store.config)
    for _ in range(3):
        new.append(batch(b"new"), 0, NOW)
    late_flush()
    for use in (lambda log: log.append(batch(), 0, NOW), store.directory.delete_log):
        with pytest.raises(StorageError, match="closed or deleted"):
            use(store.log)
    assert not list(new.path.glob("*.summary"))
    log = store.restart(clean=False)
    assert (log.topic_id, values(log)) == (b"n" * 16, [b"new"] * 3)
    assert store.directory.high_watermarks == {}
    assert [path.name for path in store.path.iterdir() if path.is_dir()] == ["orders-0"]


def test_a_slice_outlives_eviction_roll_and_deletion(new_store):
    store = new_store(capacity=1, segment_bytes=100)
    store.log.append(batch(b"first"), 0, NOW)
    expected = contents(store.log)
    early, late = (store.log.read(0, 999, 1, True) for _ in range(2))
    fd = early.fd
    for _ in range(3):
        store.log.append(batch(), 0, NOW)
    store.directory.delete_log(store.log)()
    assert not list(store.path.glob("orders*"))
    assert os.pread(fd, len(early), early.position) == late.read() == expected
    sender, receiver = socket.socketpair()
    with sender, receiver:
        os.sendfile(sender.fileno(), late.fd, late.position, len(late))
        assert receiver.recv(999) == expected
    del early
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(fd)


def test_what_is_set_aside_or_not_ours_is_never_deleted(new_store):
    store = new_store()
    store.log.append(batch(), 0, NOW)
    expected = contents(store.log)
    store.directory.set_aside(store.log)
    for name in ("__cluster_metadata-0", "photos-2020", "do-not-delete"):
        (store.path / name).mkdir()
        (store.path / name / f"{0:020}.log").write_bytes(expected)
    store.restart()
    assert list(store.directory.logs) == [KEY]
    assert store.directory.create_log("photos", 2020, TOPIC_ID, store.config).end_offset == 0
    assert [path.read_bytes() for path in store.path.glob("*/*.log")] == [expected] * 4


@pytest.mark.parametrize("topic", ["../up", "", "__cluster_metadata", "orders"])
def test_names_that_a_new_log_cannot_have(new_store, topic):
    store = new_store()
    with pytest.raises(DirectoryError):
        store.directory.create_log(topic, 0, TOPIC_ID, store.config)


@pytest.mark.parametrize("topic", ["x" * 249, "a-1", "a.b-delete", "a-stray"])
def test_awkward_topic_names(new_store, topic):
    store = new_store()
    store.directory.create_log(topic, 99_999, TOPIC_ID, store.config)
    store.restart()
    store.directory.delete_log(store.directory.logs[topic, 99_999])()
    assert [path.name for path in store.path.iterdir() if path.is_dir()] == ["orders-0"]
