"""The rules of retention and compaction, one at a time."""

import errno
import os
from pathlib import Path

import pytest

from kcli_storage import disk, errors
from kcli_storage.cleaner import compaction
from kcli_storage.errors import DamagedLogError
from kcli_storage.log import retention
from kcli_storage.records.codec import Record, encode_batch
from tests.storage.support import (
    NOW,
    altered,
    batch,
    contents,
    end,
    finish,
    independently_decoded,
    segment_files,
    transactional,
    values,
)

DAY = 24 * 3600 * 1000


def retain(log, now=NOW, high_watermark=None):
    high_watermark = log.end_offset if high_watermark is None else high_watermark
    below = retention.expired_below(log, high_watermark, now)
    finish(retention.drop_segments(log, below, Path.unlink))


def compact(log, now=NOW):
    """Returns whether it was due."""
    compaction.roll_if_due(log, now)
    below = compaction.due_below(log, log.stable_offset(log.end_offset), now)
    if below is not None:
        finish(compaction.compact(log, below, now, Path.unlink))
    return below is not None


def write(log, *pairs, at=NOW):
    """Append a batch for each pair, and seal the segment."""
    for key, value in pairs:
        log.append(batch(value, key=key, at=at), 0, at)
    log.roll()


def offsets(log):
    return [record.offset for record in independently_decoded(contents(log))]


def test_retention_by_time_stops_at_a_younger_segment_and_the_high_watermark(new_store):
    log = new_store(retention_ms=100).log
    for age in (300, 200, 50, 400):
        write(log, (b"k", b"v"), at=NOW - age)
    retain(log, high_watermark=1)
    assert log.start_offset == 1
    retain(log)
    assert (log.start_offset, len(segment_files(log))) == (2, 3)


def test_retention_by_size_keeps_at_least_that_much(new_store):
    log = new_store(retention_bytes=2 * len(batch()) + 1).log
    for _ in range(5):
        write(log, (b"k", b"value"))
    retain(log)
    assert offsets(log) == [2, 3, 4]


def test_records_with_no_timestamp_age_with_their_file(new_store):
    log = new_store(retention_ms=100).log
    log.append(batch(at=-1), 0, NOW)
    os.utime(segment_files(log)[0], (NOW / 1000, NOW / 1000))
    retain(log, NOW + 100)
    assert log.start_offset == 0
    retain(log, NOW + 101)
    assert log.start_offset == 1


@pytest.mark.parametrize("clean", [True, False])
def test_an_idle_log_empties_but_keeps_its_end_producers_and_epochs(new_store, clean):
    store = new_store(retention_ms=100)
    store.log.append(batch(producer=(1, 0, 0)), 3, NOW)
    store.log.append(transactional(2), 3, NOW)
    piece = store.log.read(0, 999, 2, True)
    retain(store.log, NOW + 101)
    assert len(independently_decoded(piece.read())) == 2
    log = store.restart(clean)
    assert (log.start_offset, log.end_offset, log.size_bytes, log.latest_epoch) == (2, 2, 0, 3)
    log.append(batch(), 3, NOW)
    log.truncate(2)
    assert log.stable_offset(2) == 2
    assert log.append(batch(producer=(1, 0, 0)), 3, NOW).duplicate
    assert log.append(batch(producer=(1, 0, 1)), 3, NOW).base_offset == 2
    log.append_marker(2, 0, False, 0, 3, NOW)
    assert log.aborted(2, 4) == [(2, 1)]


@pytest.mark.parametrize("clean", [True, False])
@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b""), Path.unlink])
def test_retention_goes_on_once_a_lost_segment_is_given_up(new_store, damage, place, clean):
    store = new_store(retention_ms=100)
    for _ in range(3):
        write(store.log, (b"k", b"old"))
    write(store.log, (b"k", b"new"), at=NOW + DAY)
    store.log.flush_job()()
    path = segment_files(store.log)[place]
    store.stop(clean)
    damage(path)
    with pytest.raises(DamagedLogError):
        store.open()
    log = store.salvage()
    for path in segment_files(log):
        os.utime(path, (0, 0))  # One that has no record left is as old as its file.
    retain(log, NOW + DAY)
    assert (log.start_offset, values(log)) == (3, [b"new"])


def test_a_flush_that_is_out_outlasts_retention(new_store):
    log = new_store(retention_bytes=1).log
    write(log, (b"k", b"old"))
    log.append(batch(), 0, NOW)
    job = log.flush_job()
    retain(log)
    job()
    assert (log.start_offset, log.flushed_offset) == (1, 2)


def test_a_follower_can_start_inside_a_batch(new_store):
    leader, follower = new_store().log, new_store().log
    leader.append(batch(b"a", b"b", b"c"), 0, NOW)
    leader.advance_start(2)
    follower.restart_at(2)
    follower.append_replicated(contents(leader))
    assert (follower.start_offset, follower.end_offset) == (2, 3)


def test_a_tombstone_stays_for_delete_retention_ms_after_its_first_cleaning(new_store):
    store = new_store(compact=True)
    write(store.log, (b"a", b"1"), (b"a", None), (b"b", b"2"), at=NOW - 9 * DAY)
    assert compact(store.log)
    log = store.restart(clean=False)
    assert not compact(log, NOW + DAY - 1)
    assert independently_decoded(contents(log))[0] == Record(1, NOW - 9 * DAY, b"a", None)
    assert compact(log, NOW + DAY)
    assert offsets(log) == [2]
    assert not compact(log, NOW + 9 * DAY)


def test_the_dirty_ratio_and_the_longest_lag(new_store):
    log = new_store(compact=True, max_compaction_lag_ms=1000).log
    write(log, (b"a", b"1"), (b"b", b"1"), (b"c", b"1"))
    assert compact(log)
    write(log, (b"a", b"2"))
    log.append(batch(b"3", key=b"a"), 0, NOW)
    assert not compact(log, NOW + 1000)
    assert compact(log, NOW + 1001)
    assert offsets(log) == [1, 2, 4]
    assert [int(path.stem) for path in segment_files(log)] == [0, 5]


def test_the_shortest_lag(new_store):
    log = new_store(compact=True, min_compaction_lag_ms=1000).log
    write(log, (b"a", b"1"), (b"a", b"2"))
    write(log, (b"a", b"3"), at=NOW + 500)
    assert not compact(log, NOW + 999)
    assert compact(log, NOW + 1000)
    assert values(log) == [b"2", b"3"]


def test_transactions_are_cleaned_once_stable_and_their_markers_last(new_store):
    log = new_store(compact=True, producer_expiration_ms=DAY).log
    write(log, (b"k", b"plain"))
    log.append(transactional(1, b"aborted"), 0, NOW)
    log.roll()
    assert compact(log)
    assert values(log) == [b"plain", b"aborted"]
    end(log, 1, committed=False)
    log.append(transactional(1, b"committed", sequence=1, key=b"other"), 0, NOW)
    end(log, 1)
    write(log, (b"last", b"v"))
    assert compact(log)
    assert (offsets(log), log.aborted(0, 9)) == ([0, 2, 3, 4, 5], [])
    assert compact(log, NOW + DAY)
    assert offsets(log) == [0, 3, 4, 5]


def test_a_copy_of_a_compacted_log_knows_its_producers_and_epochs(new_store):
    log, follower = new_store(compact=True).log, new_store().log
    log.append(batch(), 0, NOW)
    log.append(batch(), 1, NOW)
    log.append(batch(b"a", b"b", producer=(7, 0, 0), at=NOW + 9), 1, NOW)
    log.append(batch(), 1, NOW)
    log.roll()
    compact(log)
    follower.append_replicated(contents(log))
    assert offsets(follower) == [4]
    assert (follower.producers(), follower.end_of_epoch(0)) == (log.producers(), (0, 1))
    assert follower.find_max_timestamp(5) == log.find_max_timestamp(5) == (4, NOW, 1)


@pytest.mark.parametrize("codec", range(5))
@pytest.mark.parametrize("log_append_time", [False, True])
def test_what_stays_of_a_large_batch_is_unchanged(new_store, codec, log_append_time):
    log = new_store(log_append_time=log_append_time).log
    keys = [b"%d" % (n % 700) if n % 9 else None for n in range(1000)]
    records = [
        Record(0, NOW - n, key, os.urandom(150) if n % 7 else None, (("h", b"%d" % n),))
        for n, key in enumerate(keys)
    ]
    log.append(encode_batch(records, codec=codec), 0, NOW)
    latest = {record.key: record for record in independently_decoded(contents(log)) if record.key}
    log.roll()
    compact(log)
    assert independently_decoded(contents(log)) == sorted(latest.values())
    assert [header.codec for header, _ in log.batches(0)] == [codec]


def test_a_malformed_batch_is_named_and_nothing_is_lost(new_store):
    log = new_store().log
    log.append(batch(), 0, NOW)
    log.append(altered(batch(), body=b"\x7f" * 20), 0, NOW)
    write(log, (b"k", b"v"))
    before = contents(log)
    with pytest.raises(errors.CorruptBatchError, match="batch at offset 1"):
        compact(log)
    assert contents(log) == before


def test_a_full_disk_stops_compaction_but_not_retention(new_store, monkeypatch):
    log = new_store(retention_bytes=1).log
    write(log, (b"k", b"1"), (b"k", b"2"))
    log.flush_job()()
    write(log, (b"k", b"3"))
    log.flush_job()()
    names = sorted(log.path.iterdir())

    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "pwritev", refuse)
    with pytest.raises(errors.DiskError, match="the disk is full"):
        compact(log)
    assert (values(log), sorted(log.path.iterdir())) == ([b"1", b"2", b"3"], names)
    monkeypatch.setattr(disk, "open", refuse, raising=False)
    retain(log)
    assert values(log) == [b"3"]
