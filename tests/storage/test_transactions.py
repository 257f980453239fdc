"""Markers, the stable offset, aborted transactions and the log's start."""

import pytest

from kcli_storage import errors
from kcli_storage.records.markers import Marker, read_marker
from tests.storage.support import NOW, batch, contents, end, transactional

DAY = 24 * 3600 * 1000


def followed(store, new_store):
    follower = new_store(**store.config._asdict()).log
    follower.append_replicated(contents(store.log))
    return follower


def truncated(store, _):
    offset = store.log.end_offset
    end(store.log, 3, committed=False, epoch=1)
    store.log.append(transactional(4), 0, NOW)
    store.log.truncate(offset)
    return store.log


@pytest.mark.parametrize("segment_bytes", [100, 10_000])
@pytest.mark.parametrize(
    "event",
    [
        lambda s, _: s.log,
        lambda s, _: s.restart(),
        lambda s, _: s.restart(False),
        followed,
        truncated,
    ],
    ids=["nothing", "restart", "crash", "failover", "truncation"],
)
def test_transactions_outlast(new_store, event, segment_bytes):
    store = new_store(segment_bytes=segment_bytes)
    log = store.log
    log.append(batch(), 0, NOW)
    log.append(transactional(1), 0, NOW)
    log.append(transactional(2), 0, NOW)
    end(log, 2, committed=False)
    log.append(transactional(3), 0, NOW)
    end(log, 1, committed=False, epoch=1, coordinator_epoch=5)
    log = event(store, new_store)
    assert [log.stable_offset(watermark) for watermark in range(7)] == [0, 1, 1, 1, 1, 1, 4]
    assert log.aborted(0, 1) == []
    assert log.aborted(0, 2) == log.aborted(4, 5) == [(1, 1)]
    assert log.aborted(2, 3) == [(2, 2), (1, 1)]
    assert log.producer(1) == (1, 1, -1, NOW, 5, -1)
    assert log.producer(3) == (3, 0, 0, NOW, -1, 4)
    assert log.producer(4) is None
    assert read_marker(contents(log, 5)) == Marker(False, 5)


def test_fencing(log):
    log.append(transactional(1), 0, NOW)
    with pytest.raises(errors.TransactionOpenError):
        log.append(batch(producer=(1, 0, 1)), 0, NOW)
    end(log, 1, coordinator_epoch=2)
    assert log.append(transactional(1), 0, NOW).duplicate
    with pytest.raises(errors.StaleCoordinatorEpochError):
        end(log, 1, coordinator_epoch=1)
    end(log, 1, epoch=1, coordinator_epoch=2)
    with pytest.raises(errors.StaleProducerEpochError):
        end(log, 1, coordinator_epoch=2)
    with pytest.raises(errors.StaleProducerEpochError):
        log.append(transactional(1, sequence=1), 0, NOW)
    with pytest.raises(errors.OutOfOrderSequenceError, match="where 0 comes next"):
        log.append(transactional(1, epoch=1, sequence=1), 0, NOW)
    assert log.append(transactional(1, epoch=1), 0, NOW).base_offset == 3


def test_a_producer_with_an_open_transaction_never_expires(log):
    log.append(transactional(1), 0, NOW)
    log.append(transactional(2), 0, NOW)
    end(log, 2)
    for day in (1, 2):
        log.expire_producers(NOW + day * DAY)
    assert [each.producer_id for each in log.producers()] == [1]


def test_the_stable_offset_waits_for_any_number_of_markers(log):
    for sequence in range(600):
        log.append(transactional(1, sequence=sequence), 0, NOW)
        end(log, 1)
    assert [log.stable_offset(watermark) for watermark in (1, 1199, 1200)] == [0, 1198, 1200]


@pytest.mark.parametrize("clean", [True, False])
def test_the_start_only_moves_on_and_stays(new_store, clean):
    store = new_store()
    store.log.append(batch(b"a", b"b", at=[NOW + 9, NOW + 8]), 0, NOW)
    store.log.append(batch(b"c", b"d", at=[NOW + 1, NOW + 2]), 0, NOW)
    store.log.advance_start(3)
    store.log.advance_start(1)
    log = store.restart(clean)
    assert log.start_offset == 3
    assert log.find_time(0, 4).offset == log.find_max_timestamp(4).offset == 3
    with pytest.raises(errors.OffsetOutOfRangeError):
        log.read(2, 999, 4, True)
    log.advance_start(99)
    assert store.restart(clean).start_offset == 4
    store.log.truncate(1)
    assert (store.restart(clean).start_offset, store.log.end_offset) == (1, 1)
