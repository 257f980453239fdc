"""Idempotent producers, leader epochs and followers."""

import pytest

from kcli_storage import errors
from kcli_storage.log.log import Appended
from tests.storage.support import NOW, altered, batch, contents, flipped, values

DAY = 86_400_000


def numbered(sequence, epoch=0, producer=7, at=NOW):
    return batch(b"a", b"b", producer=(producer, epoch, sequence), at=at)


def through_a_follower(store, new_store):
    follower = new_store().log
    follower.append_replicated(contents(store.log))
    return follower


def through_truncation(store, _):
    for sequence in range(16, 30, 2):
        store.log.append(numbered(sequence), 0, NOW)
    store.log.flush_job()()
    store.restart().truncate(16)
    return store.log


@pytest.mark.parametrize("segment_bytes", [200, 10_000])
@pytest.mark.parametrize(
    "event",
    [
        lambda store, _: store.log,
        lambda store, _: store.restart(),
        lambda store, _: store.restart(clean=False),
        through_a_follower,
        through_truncation,
    ],
    ids=["nothing", "restart", "crash", "failover", "truncation"],
)
def test_a_retry_of_the_last_five_batches_returns_its_first_offsets(
    new_store, event, segment_bytes
):
    store = new_store(segment_bytes=segment_bytes)
    for sequence in range(0, 16, 2):
        store.log.append(numbered(sequence), 0, NOW)
    log = event(store, new_store)
    assert log.producers() == [(7, 0, 15, NOW, -1, -1)]
    for sequence in range(6, 16, 2):
        assert log.append(numbered(sequence), 1, NOW) == Appended(sequence, sequence + 2, -1, True)
    for sequence in (4, 15, 17):
        with pytest.raises(errors.OutOfOrderSequenceError, match="where 16 comes next"):
            log.append(numbered(sequence), 1, NOW)
    assert log.latest_epoch == 0
    assert log.append(numbered(16), 1, NOW) == Appended(16, 18, -1, False)


def test_producer_epochs(log):
    log.append(numbered(40), 0, NOW)  # An unknown producer may start anywhere.
    with pytest.raises(errors.OutOfOrderSequenceError, match="where 0 comes next"):
        log.append(numbered(42, epoch=1), 0, NOW)
    assert not log.append(numbered(0, epoch=1), 0, NOW).duplicate
    with pytest.raises(errors.StaleProducerEpochError):
        log.append(numbered(40), 0, NOW)


def test_sequences_wrap(log):
    log.append(numbered(2**31 - 1), 0, NOW)
    assert log.producers() == [(7, 0, 0, NOW, -1, -1)]
    assert log.append(numbered(1), 0, NOW).base_offset == 2
    assert log.append(numbered(2**31 - 1), 0, NOW).duplicate


def test_an_idle_producer_expires_and_can_still_write(new_store):
    store = new_store()
    store.log.append(numbered(0), 0, NOW)
    for day in (1, 2):
        now = NOW + day * DAY
        store.restart().append(numbered(2 * day, producer=8, at=now), 0, now)
    assert [producer.producer_id for producer in store.log.producers()] == [8]
    assert not store.log.append(numbered(2), 0, NOW + 2 * DAY).duplicate


def test_a_producer_of_old_records_does_not_expire_while_it_writes(log):
    for step in range(5):
        now = NOW + step * DAY
        log.append(numbered(2 * step, at=5), 0, now)
        log.append(numbered(2 * step, producer=8, at=now), 0, now)
        assert log.append(numbered(2 * step, at=5), 0, now).duplicate


def test_epochs(log):
    assert (log.latest_epoch, log.epoch_at(0), log.end_of_epoch(4)) == (-1, -1, (4, 0))
    for epoch in (2, 2, 5, 6):
        log.append(batch(), epoch, NOW)
    assert [log.epoch_at(offset) for offset in range(5)] == [2, 2, 5, 6, 6]
    ends = [log.end_of_epoch(epoch) for epoch in range(1, 8)]
    assert ends == [(1, 0), (2, 2), (2, 2), (2, 2), (5, 3), (6, 4), (6, 4)]
    log.truncate(2)
    assert (log.latest_epoch, log.end_of_epoch(6)) == (2, (2, 2))


def test_a_follower_takes_whole_batches_from_any_cut(new_store):
    leader, follower = new_store().log, new_store(segment_bytes=150).log
    for epoch in range(5):
        leader.append(batch(), epoch, NOW)
    for size in range(0, 200, 13):
        follower.append_replicated(contents(leader, follower.end_offset)[:size])
    assert contents(follower) == contents(leader)
    assert follower.end_of_epoch(2) == (2, 3)


@pytest.mark.parametrize(
    ("second", "error"),
    [
        (flipped(altered(batch(), base_offset=1, leader_epoch=3), 65), errors.CorruptBatchError),
        (altered(batch(), base_offset=0, leader_epoch=3), errors.OffsetOutOfRangeError),
        (altered(batch(), base_offset=2**32, leader_epoch=3), errors.OffsetOutOfRangeError),
        (altered(batch(), base_offset=1, leader_epoch=2), errors.InvalidBatchError),
    ],
    ids=["crc", "overlap", "gap", "epoch"],
)
def test_one_bad_batch_stops_a_whole_fetch(log, second, error):
    with pytest.raises(error):
        log.append_replicated(altered(batch(), leader_epoch=3) + second)
    assert (log.end_offset, log.size_bytes, log.latest_epoch) == (0, 0, -1)


def test_a_compacted_log_may_have_gaps(new_store):
    store = new_store(segment_bytes=150)  # The topic may no longer be compacted.
    for offset in (3, 10, 20):
        store.log.append_replicated(altered(batch(b"%d" % offset), base_offset=offset))
    log = store.restart(clean=False)
    assert values(log) == [b"3", b"10", b"20"]
    assert [header.base_offset for header, _ in log.batches(11)] == [20]


@pytest.mark.parametrize("clean", [True, False])
def test_restart_at_is_kept(new_store, clean):
    store = new_store(segment_bytes=200)
    for sequence in range(0, 10, 2):
        store.log.append(numbered(sequence), 1, NOW)
    store.log.flush_job()()
    store.log.restart_at(500)
    log = store.restart(clean)
    assert (log.start_offset, log.end_offset, log.latest_epoch) == (500, 500, -1)
    assert log.producers() == []
    log.truncate(100)
    assert log.append(batch(), 2, NOW).base_offset == log.start_offset == 100


@pytest.mark.parametrize("kept", [0, 1])
def test_truncation_never_puts_new_records_under_an_old_slice(log, kept):
    for _ in range(3):
        log.append(batch(b"old"), 0, NOW)
    piece = log.read(kept, 999, 3, True)
    old = piece.read()
    log.truncate(kept)
    for _ in range(3):
        log.append(batch(b"new"), 1, NOW)
    if kept:
        with pytest.raises(errors.DiskError, match="truncated"):
            piece.read()
    else:
        assert piece.read() == old


def test_a_flush_planned_before_a_truncation_claims_nothing(new_store):
    store = new_store(segment_bytes=200)
    for _ in range(9):
        store.log.append(batch(b"old"), 0, NOW)
    job = store.log.flush_job()
    store.log.truncate(1)
    for _ in range(9):
        store.log.append(batch(b"new"), 1, NOW)
    job()
    assert store.log.flushed_offset == 0
    assert values(store.restart(clean=False)) == [b"old"] + [b"new"] * 9
