"""What a consumer makes of batches that are hard to get from a live broker."""

import pytest

from kcli import KafkaError, TopicPartition
from kcli.client.consumer.cursor import FetchCursor
from kcli.protocol.messages.fetch import AbortedTransaction
from kcli_storage.records.batch import CONTROL, TRANSACTIONAL, build_batch, restamp
from kcli_storage.records.codec import encode_record


def batch(base, deltas, *, span=None, producer=-1, attributes=0, key=None):
    """A batch whose values are their own offsets. It covers `span` offsets."""
    body = b"".join(encode_record(d, 0, key, b"%d" % (base + d)) for d in deltas)
    stamps = {"first_timestamp": 1, "max_timestamp": 1}
    data = bytearray(build_batch(body, span or len(deltas), producer_id=producer, **stamps))
    data[:8], data[57:61] = base.to_bytes(8), len(deltas).to_bytes(4)
    return restamp(data, attributes=attributes, max_timestamp=1)


def marker(offset, producer, *, commit):
    key = bytes([0, 0, 0, commit])
    return batch(offset, [0], producer=producer, attributes=CONTROL | TRANSACTIONAL, key=key)


def fetched(position, *batches, aborted=(), check_crcs=True):
    cursor = FetchCursor(TopicPartition("t", 0), position)
    cursor.add(memoryview(b"".join(batches)), aborted, check_crcs=check_crcs)
    return cursor


def drain(cursor, limit=2):
    offsets = []
    while cursor.open_next():
        taken = cursor.take(limit)
        assert [int(value) for value in taken.values()] == list(taken.offsets)
        assert [record.offset for record in taken.records()] == list(taken.offsets)
        offsets += taken.offsets
    return offsets


def test_records_before_the_wanted_offset_are_skipped_and_a_cut_batch_is_left():
    cursor = fetched(12, batch(10, range(5)), batch(15, range(5))[:-3])
    assert (drain(cursor), cursor.position, cursor.error) == ([12, 13, 14], 15, None)


def test_the_position_moves_past_what_compaction_removed():
    cursor = fetched(2, batch(0, [0, 1], span=4), batch(4, [1, 5], span=9), batch(13, [], span=3))
    assert (drain(cursor), cursor.position) == ([5, 9], 16)
    cursor = fetched(2, batch(0, [0], span=4))
    assert (drain(cursor), cursor.position) == ([], 4)


def test_aborted_transactions_and_markers_are_left_out():
    def by(producer, base):
        return batch(base, [0, 1], producer=producer, attributes=TRANSACTIONAL)

    log = [by(7, 0), by(8, 2), marker(4, 7, commit=False), by(7, 5), batch(7, [0])]
    log += [marker(8, 8, commit=True), marker(9, 7, commit=True)]
    cursor = fetched(0, *log, aborted=[AbortedTransaction(producer_id=7, first_offset=0)])
    assert (drain(cursor), cursor.position) == ([2, 3, 5, 6, 7], 10)
    assert drain(fetched(0, *log)) == [0, 1, 2, 3, 5, 6, 7]


def test_a_bad_checksum_stops_the_cursor_after_the_good_batches():
    damaged = bytearray(batch(2, [0]))
    damaged[-2] ^= 1
    cursor = fetched(0, batch(0, [0, 1]), damaged, batch(3, [0]))
    assert (drain(cursor), cursor.position) == ([0, 1], 2)
    assert "t-0" in str(cursor.error) and "offset 2 is corrupt" in str(cursor.error)
    assert fetched(0, batch(0, [0, 1]), damaged, check_crcs=False).error is None


def test_a_malformed_batch_with_a_good_checksum_is_named():
    data = build_batch(b"\x7e\0\0\0\1\2v\0", 2, first_timestamp=1, max_timestamp=1)
    with pytest.raises(KafkaError, match=r"t-0.*offset 0"):
        drain(fetched(0, data))
