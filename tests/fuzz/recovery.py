"""A start on files that were damaged. The input chooses the files, and what is done to each."""

import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from kcli.controller.raft.log import Write
from kcli.protocol.internal.control import RaftEntry
from kcli.server.raft_file import RaftFile
from kcli_storage.errors import CorruptBatchError, DamagedLogError, DirectoryError
from kcli_storage.records.batch import CRC_END
from tests.fuzz.choices import Choices, Target, scratch_folder
from tests.storage.support import NOW, Store, batch, contents, end, transactional

SETTINGS = {"segment_bytes": 600, "index_interval_bytes": 100}
CACHES = (".index", ".timeindex", ".summary")


@cache
def _original(clean):
    """Return the files of a small directory by their paths, and its log's batches."""
    with scratch_folder() as name:
        store = Store(Path(name), **SETTINGS)
        store.directory.identify("cluster", 1)
        log = store.log
        for n in range(4):
            log.append(batch(b"a" * 20, b"b", at=NOW + n, codec=n), 0, NOW)
            log.append(transactional(7, b"t", sequence=n), 0, NOW)
            end(log, 7, committed=n % 2)
            log.append(batch(producer=(8, 0, n)), 0, NOW)
            if n == 2:
                log.advance_start(1)
                log.flush_job()()
                store.directory.checkpoint_job({("orders", 0): log.end_offset})()
        batches = [data for _, data in log.batches(log.start_offset)]
        store.stop(clean)
        paths = sorted(path for path in Path(name).rglob("*") if path.is_file())
        return {path.relative_to(name): path.read_bytes() for path in paths}, batches


def _damaged(content, choices):
    at, size = choices.below(len(content) + 1), 1 + choices.below(24)
    match choices.below(6):
        case 0:
            return content[:at] + choices.take(size) + content[at + size :]
        case 1:
            return content[:at] + choices.take(1) + content[at + 1 :]
        case 2:
            return content[:at]
        case 3:
            return content[:at] + bytes(4 * size) + content[at + 4 * size :]
        case 4:
            return content[:at] + choices.pick((b"9", b"-", b" ", b"0")) * size + content[at:]
    return content[:at] + content[at + size :]


def _check_log(data):
    choices = Choices(data)
    files, batches = _original(choices.flag())
    files, touched = dict(files), set()
    while choices and len(touched) < 4:
        touched.add(path := choices.pick(list(files)))
        if choices.below(8):
            files[path] = _damaged(files[path], choices)
        else:
            del files[path]
    with scratch_folder() as name:
        store = Store(Path(name), **SETTINGS)
        store.stop(clean=False)
        shutil.rmtree(name)
        for path, content in files.items():
            (name / path).parent.mkdir(parents=True, exist_ok=True)
            (name / path).write_bytes(content)
        try:
            store.open()
        except DirectoryError:
            assert Path("meta.properties") in touched
            return
        except DamagedLogError:
            # Alone, any other file is mended from the rest.
            assert len(touched) > 1 or {path.suffix for path in touched} & {".log", ".metadata"}
            store.salvage()
        try:
            _use(store, batches, touched)
        finally:
            store.stop(clean=False)


def _use(store, batches, touched):
    log = store.log
    assert 0 <= log.start_offset <= log.end_offset < 2**63
    assert all(0 <= mark <= log.end_offset for mark in store.directory.high_watermarks.values())
    found = []
    # Damage that a summary covers is found by whoever reads it.
    with suppress(*(CorruptBatchError,) * any(path.suffix == ".log" for path in touched)):
        found += (data for header, data in log.batches(log.start_offset) if header.record_count)
        log.find_time(NOW + 2, log.end_offset)
        log.find_max_timestamp(log.end_offset)
    assert {data[CRC_END:] for data in found} <= {data[CRC_END:] for data in batches}
    if all(path.suffix in (*CACHES, ".checkpoint") for path in touched):
        assert found == batches
        assert log.append(batch(producer=(8, 0, 3)), 0, NOW).duplicate
    offset = log.append(batch(b"after"), log.latest_epoch, NOW).base_offset
    written = contents(log, offset)
    assert written[CRC_END:] == batch(b"after")[CRC_END:]
    assert contents(store.restart(), offset) == written


def _check_raft_file(data):
    """The writes that load are the first ones, and the next write follows them."""
    choices = Choices(data)
    writes = [
        Write(term=n, first_index=n, entries=[RaftEntry(term=n, data=b"x" * n)]) for n in range(5)
    ]
    with scratch_folder() as name:

        def opened():
            return RaftFile(Path(name), lambda job: job())

        file = opened()
        for write in writes[:-1]:
            file.save(write)
        content = file.path.read_bytes().rstrip(b"\0") + bytes(20)
        for _ in range(1 + choices.below(3)):
            content = _damaged(content, choices)
        file.path.write_bytes(content)
        if not (has_copy := choices.flag()):
            file.copy_path.unlink()
        file = opened()
        try:
            loaded = file.load()
        except DirectoryError:
            assert file.path.read_bytes() == content
            return
        assert loaded == writes[: -1 if has_copy else len(loaded)]
        file.save(writes[-1])
        assert opened().load() == [*loaded, writes[-1]]


def _seeds(random):
    return (random.randbytes(random.choice((6, 12, 30))) for _ in range(40))


TARGETS = {
    "recovery": Target(_check_log, _seeds, 60),
    "raft-file": Target(_check_raft_file, _seeds, 10),
}
