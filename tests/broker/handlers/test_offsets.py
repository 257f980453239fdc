import random

import pytest
from kio.schema.errors import ErrorCode

from tests.support.wire.batches import CODECS, T0, altered, batch
from tests.support.wire.broker import EARLIEST, LATEST, MAX_TIMESTAMP, Topic

TEXT = b"compressible " * 20


def found(broker, topic, timestamp):
    result = broker.list_offset(topic, timestamp)
    assert result.error_code == ErrorCode.none
    return result.offset, result.timestamp


def test_the_ends_of_a_log(broker):
    topic = broker.create()
    assert [found(broker, topic, end) for end in (EARLIEST, LATEST)] == [(0, -1), (0, -1)]
    broker.append(topic, batch(b"a", b"b"))
    assert [found(broker, topic, end) for end in (EARLIEST, LATEST)] == [(0, -1), (2, -1)]
    assert broker.list_offset(topic, LATEST).leader_epoch == 0


def test_a_time_with_no_match_gives_minus_one(broker):
    topic = broker.create()
    assert found(broker, topic, 0) == found(broker, topic, MAX_TIMESTAMP) == (-1, -1)
    broker.append(topic, batch(b"a"))
    assert found(broker, topic, T0 + 1) == (-1, -1)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("max_timestamp", ["set", "unset"])
def test_a_time_lookup_finds_the_record_inside_a_batch(broker, codec, max_timestamp):
    topic = broker.create()
    sent = batch(TEXT, TEXT, TEXT, timestamps=[T0, T0 + 10, T0 + 20], codec=codec)
    broker.append(topic, sent if max_timestamp == "set" else altered(sent, max_timestamp=-1))
    assert found(broker, topic, 0) == (0, T0)
    assert found(broker, topic, T0 + 1) == found(broker, topic, T0 + 10) == (1, T0 + 10)
    assert found(broker, topic, T0 + 20) == found(broker, topic, MAX_TIMESTAMP) == (2, T0 + 20)


@pytest.mark.parametrize("seed", range(3))
def test_a_time_lookup_finds_the_first_match_when_times_are_out_of_order(broker, seed):
    rng = random.Random(seed)
    topic = broker.create(configs={"segment.bytes": 1024 * 1024})
    stamps = [T0 + number * 3 + rng.randrange(-90, 90) for number in range(200)]
    for start in range(0, len(stamps), 5):
        filler = [rng.randbytes(6000) + TEXT * 30] * 5
        times = stamps[start : start + 5]
        broker.append(topic, batch(*filler, timestamps=times, codec=rng.choice(["none", "lz4"])))
    for wanted in range(T0 - 100, T0 + 700, 7):
        matches = [(offset, stamp) for offset, stamp in enumerate(stamps) if stamp >= wanted]
        assert found(broker, topic, wanted) == min(matches, default=(-1, -1))
    assert found(broker, topic, MAX_TIMESTAMP) == (stamps.index(max(stamps)), max(stamps))


def test_a_log_with_no_remote_tier_is_all_local(broker):
    topic = broker.create()
    broker.append(topic, batch(b"a"))
    earliest_local, latest_tiered = -4, -5
    assert found(broker, topic, earliest_local) == (0, -1)
    assert found(broker, topic, latest_tiered) == (-1, -1)


def test_an_unknown_partition_has_no_offsets(broker):
    for result in (
        broker.list_offset(broker.create(), LATEST, 1),
        broker.list_offset(Topic.unknown(), LATEST),
    ):
        assert (result.error_code, result.offset) == (ErrorCode.unknown_topic_or_partition, -1)


def test_the_current_epoch_ends_at_the_log_end_and_a_later_one_nowhere(broker):
    topic = broker.create()
    broker.append(topic, batch(b"a", b"b"))
    current, later = broker.end_of_epoch(topic, 0), broker.end_of_epoch(topic, 5)
    assert (current.error_code, current.leader_epoch, current.end_offset) == (0, 0, 2)
    assert (later.error_code, later.leader_epoch, later.end_offset) == (0, -1, -1)
