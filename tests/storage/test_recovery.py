import os
import subprocess
import sys
from pathlib import Path

import pytest

from kcli_storage.errors import DamagedLogError, DiskError
from kcli_storage.log import flush
from kcli_storage.segment.files import SegmentFile
from tests.storage.support import NOW, batch, contents, flipped, segment_files, values

ROOT = Path(__file__).parents[2]
SIZE = len(batch(b"0"))


def fill(store, count):
    for number in range(count):
        store.log.append(batch(b"%d" % number, producer=(1, 0, number)), number, NOW)
    return [b"%d" % number for number in range(count)]


@pytest.mark.parametrize("padding", [b"", bytes(500), b"\xff" * 500], ids=["end", "zeros", "junk"])
def test_a_tail_torn_at_any_byte(new_store, padding):
    store = new_store()
    written = fill(store, 3)
    [path] = segment_files(store.log)
    whole = path.read_bytes()
    for size in range(len(whole)):
        store.stop(clean=False)
        torn = whole[:size] + padding
        path.write_bytes(torn)
        count = sum(torn.startswith(whole[: n * SIZE]) for n in (1, 2, 3))
        log = store.open()
        assert (log.end_offset, log.latest_epoch) == (count, count - 1)
        assert path.read_bytes() == whole[: count * SIZE]
        assert not log.append(batch(b"next", producer=(1, 0, count)), 9, NOW).duplicate
        assert values(log) == [*written[:count], b"next"]


def test_a_cut_is_reported_but_a_zero_tail_is_not(new_store, caplog):
    store = new_store()
    fill(store, 2)
    [path] = segment_files(store.log)
    for tail, reported in ((bytes(9999), False), (b"junk", True)):
        store.stop(clean=False)
        path.write_bytes(path.read_bytes() + tail)
        assert store.open().end_offset == 2
        assert (f"{path} has a bad batch at byte {2 * SIZE}" in caplog.text) == reported


@pytest.mark.parametrize("lost_bytes", [1, SIZE, 3 * SIZE])
def test_a_hole_from_a_loss_of_power_ends_the_log(new_store, lost_bytes):
    store = new_store(segment_bytes=3 * SIZE)
    written = fill(store, 9)
    store.lose_power()
    os.truncate(segment_files(store.log)[1], 3 * SIZE - lost_bytes)
    assert values(store.open()) == written[: (6 * SIZE - lost_bytes) // SIZE]
    assert len(segment_files(store.log)) == 2


def stored(store):
    return {path: path.read_bytes() for path in store.log.path.iterdir()}


def test_damage_in_flushed_data_stops_the_log_and_changes_nothing(new_store):
    store = new_store(segment_bytes=3 * SIZE)
    written = fill(store, 5)
    store.log.flush_job()()
    store.directory.checkpoint_job({})()
    store.lose_power()
    first, _ = segment_files(store.log)
    first.with_suffix(".summary").unlink()
    first.write_bytes(damaged := flipped(first.read_bytes(), 2 * SIZE - 3))
    before, folder = stored(store), store.log.path
    with pytest.raises(DamagedLogError, match=f"{first} has a bad batch at byte {SIZE}"):
        store.open()
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert values(store.salvage()) == values(store.restart()) == written[:1] + written[2:]
    assert [path.read_bytes() for path in folder.glob("*.damaged")] == [damaged]


def test_a_kill_does_not_explain_a_bad_batch_before_a_good_one(new_store):
    store = new_store()
    fill(store, 3)
    store.stop(clean=False)
    [path] = segment_files(store.log)
    path.write_bytes(flipped(path.read_bytes(), 2 * SIZE - 3))
    with pytest.raises(DamagedLogError):
        store.open()


def test_a_file_that_shrank_after_a_clean_stop_keeps_its_offsets(new_store):
    store = new_store()
    written = fill(store, 3)
    store.stop()
    os.truncate(segment_files(store.log)[0], 2 * SIZE)
    with pytest.raises(DamagedLogError, match=f"has {2 * SIZE} bytes, but {3 * SIZE} had been"):
        store.open()
    log = store.salvage()
    assert (values(log), log.end_offset) == (written[:2], 3)


@pytest.mark.parametrize("cut", ["truncate", "restart_at"])
def test_a_cut_since_the_checkpoint_is_no_damage(new_store, cut):
    store = new_store(segment_bytes=2 * SIZE)
    fill(store, 5)
    getattr(store.restart(), cut)(3)
    assert store.restart(clean=False).end_offset == 3


def test_what_a_loss_of_power_took_is_not_missed_after_a_later_kill(new_store):
    store = new_store()
    fill(store, 3)
    store.directory.checkpoint_job({})()
    store.lose_power()
    os.truncate(segment_files(store.log)[0], SIZE)
    assert store.open().end_offset == store.restart(clean=False).end_offset == 1


@pytest.mark.parametrize("position", [0, 7, 8, 11, 12, 16, 65])
def test_damage_under_a_summary_is_reported_before_it_is_served(new_store, position):
    store = new_store(index_interval_bytes=0)
    fill(store, 9)
    store.stop()
    [path] = segment_files(store.log)
    path.write_bytes(damaged := flipped(path.read_bytes(), SIZE + position))
    log, reported = store.open(), []
    log.on_fault = reported.append
    with pytest.raises(DamagedLogError, match=f"{path} has a bad batch at byte") as caught:
        log.read(1, SIZE, 9, True)
    assert reported == [caught.value]
    assert contents(log, 6) == damaged[6 * SIZE :]
    assert path.read_bytes() == damaged


def test_a_clean_start_reads_no_segment(new_store, monkeypatch):
    store = new_store(segment_bytes=3 * SIZE)
    fill(store, 8)
    store.stop()
    monkeypatch.setattr(SegmentFile, "descriptor", None)
    log = store.open()
    assert (log.end_offset, log.flushed_offset, log.latest_epoch) == (8, 8, 7)
    assert log.producers() == [(1, 0, 7, NOW, -1, -1)]


def test_a_flush_syncs_new_names_once_and_only_dirty_files(new_store, monkeypatch):
    synced = []
    monkeypatch.setattr(flush, "sync", lambda path: synced.append(path.name))
    store = new_store(segment_bytes=2 * SIZE)
    first, second = f"{0:020}.log", f"{2:020}.log"
    for appends, expected in [
        (1, [first, "orders-0", "partition.metadata", "data-0"]),
        (0, []),
        (1, [first]),
        (1, [first, second, "orders-0"]),
        (1, [second]),
    ]:
        for _ in range(appends):
            store.log.append(batch(b"0"), 0, NOW)
        job = store.log.flush_job()
        assert store.log.flushed_offset == store.log.end_offset - appends
        job()
        assert (synced, store.log.flushed_offset) == (expected, store.log.end_offset)
        synced.clear()
    store.restart()
    synced.clear()
    store.restart()
    assert synced == []


def test_a_failed_flush_claims_nothing_and_the_stop_is_not_clean(new_store):
    store = new_store()
    fill(store, 1)
    segment_files(store.log)[0].unlink()
    with pytest.raises(DiskError, match="Cannot flush"):
        store.log.flush_job()()
    assert store.log.flushed_offset == 0
    with pytest.raises(DiskError):
        store.stop()
    store.open()
    assert not store.directory.was_clean


WRITER = """
import os, sys, threading
from tests.storage.support import NOW, Store, batch
store = Store(sys.argv[1], segment_bytes=100_000)
while True:
    number = store.log.end_offset
    value = b"%d," % number * (5000 if number % 701 == 0 else 1)
    store.log.append(batch(value, producer=(1, 0, number)), 0, NOW)
    os.write(1, b"%d\\n" % number)
    if store.rolled:
        threading.Thread(target=store.rolled.pop().flush_job()).start()
"""


def test_kill_9_loses_no_acknowledged_record(new_store):
    store = new_store()
    for count in (10, 400, 1500, 3000):
        store.stop(clean=False)
        command = [sys.executable, "-c", WRITER, store.path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as writer:
            lines = [writer.stdout.readline() for _ in range(count)]
            writer.kill()
            last = int((lines + writer.stdout.readlines())[-1])
        log = store.open()
        assert not store.directory.was_clean
        assert last < log.end_offset <= last + 2
        assert [int(value.split(b",")[0]) for value in values(log)] == list(range(log.end_offset))
        assert log.append(batch(producer=(1, 0, last)), 0, NOW) == (last, last + 1, -1, True)
