from random import Random

import pytest

from kcli.common.pending import Pending
from kcli.controller.raft.log import RaftLog, Write
from kcli.protocol.internal.control import RaftEntry, Snapshot
from kcli.server.raft_file import COPY_FILE, RaftFile
from kcli_storage.errors import DirectoryError
from tests.storage.damages import WAYS, removed

WRITES = [
    Write(
        term=term, voted_for=1, first_index=term, entries=[RaftEntry(term=term, data=b"\xff" * 20)]
    )
    for term in (1, 2, 3)
]


def opened(folder):
    file = RaftFile(folder, lambda job: Pending.of(job()))
    return file, file.load()


@pytest.fixture
def written(tmp_path):
    """The file with three writes, its bytes, and where the last write starts and ends."""
    file, _ = opened(tmp_path)
    for write in WRITES:
        file.save(write)
    data = file.path.read_bytes()
    start = data.rindex(b"kRf1")
    return file.path, data, start, start // 2 * 3


def test_a_torn_last_write_is_dropped_and_the_file_goes_on(tmp_path, written):
    path, data, start, end = written
    for cut in range(start, end - 2):
        for padding in (b"", bytes(500)):
            path.write_bytes(data[:cut] + padding)
            (tmp_path / COPY_FILE).write_bytes(data[:start])
            file, writes = opened(tmp_path)
            assert writes == WRITES[:2]
            file.save(WRITES[2])
            assert opened(tmp_path)[1] == WRITES


def test_damage_that_the_copy_cannot_mend_is_refused_and_kept(tmp_path, written):
    path, data, start, _ = written
    for position in range(start):
        damaged = data[:position] + bytes([data[position] ^ 0x40]) + data[position + 1 :]
        path.write_bytes(damaged)
        (tmp_path / COPY_FILE).write_bytes(data[: start // 2])  # A loss of power left it behind.
        with pytest.raises(DirectoryError, match="damaged"):
            opened(tmp_path)
        assert path.read_bytes() == damaged


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("has_snapshot", [False, True])
def test_either_file_mends_the_other(tmp_path, written, way, has_snapshot):
    file, _ = opened(tmp_path)
    if has_snapshot:
        file.save(Write(term=3, voted_for=1, snapshot=Snapshot(index=3, term=3), first_index=4))
        file.save(Write(term=4, voted_for=2, first_index=4))
    writes, random = opened(tmp_path)[1], Random(0)
    for path in [file.path, file.copy_path] * 20:
        way(path, random)
        assert opened(tmp_path)[1] == writes


def test_a_removed_folder_is_restored(tmp_path, written):
    removed(written[0].parent, None)
    assert opened(tmp_path)[1] == WRITES


def test_with_no_copy_a_clean_stop_rules_out_a_torn_write(tmp_path, written):
    path, data, _, end = written
    path.write_bytes(data[: end - 3])
    (tmp_path / COPY_FILE).unlink()
    (tmp_path / ".clean-stop").touch()
    with pytest.raises(DirectoryError, match=f"{path} is damaged"):
        opened(tmp_path)


def test_a_snapshot_replaces_what_it_covers(tmp_path, written):
    file, writes = opened(tmp_path)
    log = RaftLog(writes)
    log.install(Snapshot(index=2, term=2, data=b"state"))
    file.save(log.take_write())
    (write,) = opened(tmp_path)[1]
    restored = RaftLog([write])
    assert (restored.snapshot.data, restored.between(2, 3)) == (b"state", WRITES[2].entries)
