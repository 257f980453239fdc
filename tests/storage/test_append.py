import pytest

from kcli_storage import errors
from kcli_storage.log.log import Appended
from kcli_storage.records.batch import read_header
from kcli_storage.records.codec import encode_record
from kcli_storage.records.compression import Codec
from tests.storage.support import (
    NOW,
    altered,
    batch,
    contents,
    flipped,
    independently_decoded,
    segment_files,
    values,
)

HOUR = 3_600_000
CORRUPT, INVALID = errors.CorruptBatchError, errors.InvalidBatchError
TOO_LARGE, BAD_TIME = errors.BatchTooLargeError, errors.InvalidTimestampError

REFUSALS = {
    "nothing": ({}, b"", INVALID, "header"),
    "cut off": ({}, batch()[:-1], INVALID, "declares"),
    "crc": ({}, flipped(batch(), 70), CORRUPT, "CRC"),
    "magic": ({}, altered(batch(), magic=1), INVALID, "magic"),
    "two batches": ({}, batch() * 2, INVALID, "one batch"),
    "control": ({}, altered(batch(), attributes=0x20), INVALID, "control"),
    "transactional": ({}, altered(batch(), attributes=0x10), INVALID, "transactional"),
    "codec": ({}, altered(batch(), attributes=7), INVALID, "codec"),
    "span": ({}, altered(batch(), last_offset_delta=1), INVALID, "spans"),
    "empty": (
        {},
        altered(batch(), b"", record_count=0, last_offset_delta=-1),
        INVALID,
        "0 records",
    ),
    "count": ({}, altered(batch(), record_count=99, last_offset_delta=98), INVALID, "hold"),
    "sequence": ({}, batch(producer=(1, 0, -1)), INVALID, "negative"),
    "size": ({"max_message_bytes": 99}, batch(bytes(99)), TOO_LARGE, "max.message.bytes is 99"),
    "segment": ({"segment_bytes": 99}, batch(bytes(99)), errors.LargerThanSegmentError, "99"),
    "null key": ({"compact": True}, batch(key=None, codec=Codec.LZ4), INVALID, "no key"),
    "null key, broker time": (
        {"compact": True, "log_append_time": True},
        batch(key=None),
        INVALID,
        "no key",
    ),
    "delta": (
        {"compact": True},
        altered(batch(), encode_record(5, 0, b"k", b"")),
        INVALID,
        "delta",
    ),
    "bomb": (
        {"compact": True, "max_decompressed_bytes": 999},
        batch(bytes(999), codec=Codec.ZSTD),
        TOO_LARGE,
        "decompresses",
    ),
    "future": ({}, batch(b"a", b"b", at=[NOW, NOW + HOUR + 1]), BAD_TIME, "Record 1.*after"),
    "past": (
        {"timestamp_before_max_ms": 10},
        batch(b"a", b"b", at=[NOW, NOW - 11]),
        BAD_TIME,
        "Record 1.*before",
    ),
    "claims broker time": (
        {"log_append_time": True},
        altered(batch(), attributes=8),
        BAD_TIME,
        "LogAppendTime",
    ),
}


@pytest.mark.parametrize(("settings", "data", "error", "cause"), REFUSALS.values(), ids=REFUSALS)
def test_a_refused_batch_changes_nothing(new_store, settings, data, error, cause):
    log = new_store(**settings).log
    log.append(batch(b"first"), 0, NOW)
    before = contents(log)
    with pytest.raises(error, match=cause):
        log.append(data, 1, NOW)
    assert (log.end_offset, log.latest_epoch, log.producers()) == (1, 0, [])
    assert [path.read_bytes() for path in segment_files(log)] == [before]


def test_offset_and_epoch_are_stamped_on_a_copy(log):
    original = altered(batch(b"a", b"b"), leader_epoch=99)
    buffer = bytearray(original)
    for number in range(300):
        with memoryview(buffer) as view:
            assert log.append(view, 3, NOW) == Appended(2 * number, 2 * number + 2, -1, False)
    assert buffer == original
    buffer.clear()  # Fails if a view is still held.
    assert {header.leader_epoch for header, _ in log.batches(0)} == {3}
    assert [record.offset for record in independently_decoded(contents(log))] == list(range(600))


def test_an_epoch_cannot_go_back(log):
    log.append(batch(), 3, NOW)
    with pytest.raises(INVALID, match="epoch 2 cannot follow 3"):
        log.append(batch(), 2, NOW)


@pytest.mark.parametrize("codec", Codec)
def test_log_append_time(new_store, codec):
    log = new_store(log_append_time=True).log
    data = batch(b"a", b"b", at=[5, NOW + 9 * HOUR], codec=codec, producer=(1, 0, 0))
    assert log.append(data, 0, NOW) == Appended(0, 2, NOW, False)
    assert log.append(data, 0, NOW + 7) == Appended(0, 2, NOW, True)
    assert [record.timestamp for record in independently_decoded(contents(log))] == [NOW, NOW]
    assert log.find_time(6, 2) == (0, NOW, 0)


def test_a_client_cannot_pass_its_time_off_as_the_brokers(log):
    log.append(altered(batch(b"a", b"b", at=[5, 6]), attributes=8), 0, NOW)
    assert not read_header(contents(log)).log_append_time
    assert [record.timestamp for record in independently_decoded(contents(log))] == [5, 6]


@pytest.mark.parametrize("codec", Codec)
@pytest.mark.parametrize("header_has_max", [True, False])
def test_time_lookup_finds_the_record_inside_a_batch(log, codec, header_has_max):
    data = batch(b"a", b"b", b"c", b"d", at=[20, 10, 40, 30], codec=codec)
    log.append(data if header_has_max else altered(data, max_timestamp=-1), 7, NOW)
    assert [log.find_time(time, 4) for time in (0, 25, 41)] == [(0, 20, 7), (2, 40, 7), None]
    assert log.find_max_timestamp(4) == (2, 40, 7)
    assert log.find_time(0, 0) is log.find_max_timestamp(0) is None
    assert values(log) == [b"a", b"b", b"c", b"d"]


def test_records_may_have_no_timestamp(new_store):
    log = new_store(timestamp_before_max_ms=1, segment_ms=100).log
    for now in (NOW, NOW, NOW + 100, NOW + 101):
        log.append(batch(at=-1), 0, now)
    assert log.find_max_timestamp(4) is None
    assert [int(path.stem) for path in segment_files(log)] == [0, 3]


def test_rolling_by_size(new_store):
    store = new_store(segment_bytes=3 * len(batch()))
    for _ in range(7):
        store.log.append(batch(), 0, NOW)
    assert [path.name for path in segment_files(store.log)] == [f"{n:020}.log" for n in (0, 3, 6)]
    assert store.rolled == [store.log] * 2
    assert store.log.size_bytes == 7 * len(batch())


@pytest.mark.parametrize("clean", [True, False])
def test_rolling_by_age_across_a_restart(new_store, clean):
    store = new_store(segment_ms=100)
    for age in (0, 100, 101, 150):
        store.restart(clean).append(batch(at=NOW + age), 0, NOW)
    assert [int(path.stem) for path in segment_files(store.log)] == [0, 2]


def test_jitter_spreads_rolls(new_store):
    first_rolls = set()
    for _ in range(8):
        log = new_store(segment_ms=200, segment_jitter_ms=100).log
        for age in range(202):
            log.append(batch(at=NOW + age), 0, NOW)
        first_rolls.add(int(segment_files(log)[1].stem))
    assert len(first_rolls) > 1
    assert all(100 < offset <= 201 for offset in first_rolls)


def test_rolling_when_an_index_is_full(new_store):
    store = new_store(segment_index_bytes=80, index_interval_bytes=0)
    for _ in range(30):
        store.log.append(batch(), 0, NOW)
    store.stop()
    assert [path.stat().st_size for path in sorted(store.log.path.glob("*.index"))] == [80, 80, 56]


def test_rolling_before_relative_offsets_overflow(log):
    for base in (0, 2**30, 2**31):
        log.append_replicated(altered(batch(), base_offset=base, last_offset_delta=2**30 - 1))
    assert [int(path.stem) for path in segment_files(log)] == [0, 2**31]


def test_reading_outside_the_log(log):
    log.restart_at(10)
    log.append(batch(), 0, NOW)
    assert log.read(11, 999, 11, True) is None
    for offset in (9, 12):
        with pytest.raises(errors.OffsetOutOfRangeError, match="starts at 10 and ends at 11"):
            log.read(offset, 999, 11, True)
