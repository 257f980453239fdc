import socket
import time

import pytest
from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for
from tests.support.wire.batches import batch, records, split, values
from tests.support.wire.broker import (
    LATEST,
    MB,
    Broker,
    Topic,
    fetch_fields,
    fetched,
    produce_fields,
)
from tests.support.wire.link import PATIENCE_S

# A fetch that waits this long fails its test: only a wake-up can answer it in time.
FOREVER_S = 2 * PATIENCE_S
ABC, DEF = batch(b"a", b"b", b"c"), batch(b"d", b"e", b"f")


@pytest.fixture
def filled(broker):
    """Two partitions, each with two batches of three records."""
    topic = broker.create(2)
    for partition in (0, 1):
        broker.append(topic, ABC, partition)
        broker.append(topic, DEF, partition)
    return topic


def test_a_fetch_from_inside_a_batch_returns_the_whole_batch(broker, filled):
    for offset in range(6):
        offsets = [record.offset for record in records(broker.fetch(filled, offset).records)]
        assert offsets == list(range(offset // 3 * 3, 6))


@pytest.mark.parametrize("limit", ["max_bytes", "partition_max_bytes"])
def test_only_the_first_batch_may_exceed_a_byte_limit(broker, filled, limit):
    response = broker.call("fetch", **fetch_fields(filled, {0: 0, 1: 0}, **{limit: 1}))
    assert [values(one.records) for one in fetched(response).values()] == [values(ABC), []]


def test_the_first_partition_with_records_gets_the_oversized_batch(broker, filled):
    response = broker.call("fetch", **fetch_fields(filled, {0: 6, 1: 3}, max_bytes=1))
    assert values(fetched(response)[1].records) == values(DEF)


def test_the_byte_limit_is_shared_by_the_partitions(broker, filled):
    limit = 3 * len(ABC)
    results = fetched(broker.call("fetch", **fetch_fields(filled, {0: 0, 1: 0}, max_bytes=limit)))
    assert [len(split(one.records)) for one in results.values()] == [2, 1]


@pytest.mark.parametrize("isolation_level", [0, 1])
def test_the_last_stable_offset_is_the_log_end(broker, filled, isolation_level):
    result = broker.fetch(filled, isolation_level=isolation_level)
    assert (result.log_start_offset, result.last_stable_offset, result.high_watermark) == (0, 6, 6)
    assert not result.aborted_transactions
    assert result.preferred_read_replica == -1
    assert len(values(result.records)) == 6
    assert broker.list_offset(filled, LATEST, isolation_level=isolation_level).offset == 6


def test_records_are_empty_and_never_null(broker, filled):
    for version in broker.versions("fetch"):
        unknown = ErrorCode.unknown_topic_or_partition
        results = [
            broker.fetch(filled, 6, version=version),
            broker.fetch(filled, 7, version=version),
            broker.fetch(filled, -1, version=version),
            broker.fetch(filled, 0, 9, version=version),
            broker.fetch(Topic.unknown(), version=version),
        ]
        assert [one.records for one in results] == [b""] * 5
        assert [one.error_code for one in results] == [
            ErrorCode.none,
            ErrorCode.offset_out_of_range,
            ErrorCode.offset_out_of_range,
            unknown,
            unknown if version < 13 else ErrorCode.unknown_topic_id,
        ]


def test_an_error_is_answered_at_once_and_leaves_other_partitions_alone(broker, filled):
    fields = fetch_fields(filled, {0: 99, 1: 3}, max_wait=FOREVER_S, min_bytes=MB)
    results = fetched(broker.call("fetch", **fields))
    assert results[0].error_code == ErrorCode.offset_out_of_range
    assert values(results[1].records) == values(DEF)


def test_a_leader_epoch_is_checked_unless_it_is_minus_one(broker, filled):
    for epoch, code in {-1: 0, 0: 0, 1: ErrorCode.unknown_leader_epoch}.items():
        assert broker.fetch(filled, current_leader_epoch=epoch).error_code == code
        assert broker.list_offset(filled, LATEST, epoch=epoch).error_code == code
        assert broker.end_of_epoch(filled, 0, current=epoch).error_code == code


def test_a_request_for_a_session_is_served(broker, filled):
    response = broker.call("fetch", **fetch_fields(filled, {0: 3}, session_id=0, session_epoch=0))
    assert values(fetched(response)[0].records) == values(DEF)


def test_an_unknown_session_is_refused(broker, filled):
    response = broker.call("fetch", **fetch_fields(filled, {0: 0}, session_id=12, session_epoch=1))
    assert response.error_code == ErrorCode.fetch_session_id_not_found


def test_a_log_of_many_segments_is_read_in_order(broker):
    topic = broker.create(configs={"segment.bytes": MB})
    sent = [bytes([number]) * 300_000 for number in range(10)]
    for value in sent:
        broker.append(topic, batch(value))
    got = []
    while more := values(broker.fetch(topic, len(got)).records):
        got += more
    assert got == sent


def test_a_fetch_at_the_end_waits_out_its_time(broker, filled):
    started = time.monotonic()
    result = broker.fetch(filled, 6, max_wait=0.3)
    assert time.monotonic() - started > 0.25
    assert (result.error_code, result.records, result.high_watermark) == (0, b"", 6)


def test_a_fetch_for_no_bytes_does_not_wait(broker, filled):
    assert broker.fetch(filled, 6, max_wait=FOREVER_S, min_bytes=0).records == b""


def test_an_append_to_any_partition_wakes_a_fetch(broker, other, filled):
    broker.send("fetch", **fetch_fields(filled, {0: 6, 1: 6}, max_wait=FOREVER_S))
    assert broker.is_silent()
    other.append(filled, ABC, 1)
    assert values(fetched(broker.receive())[1].records) == values(ABC)


def test_a_fetch_waits_for_its_minimum_of_bytes(broker, other, filled):
    fields = fetch_fields(filled, {0: 6, 1: 6}, max_wait=FOREVER_S, min_bytes=2 * len(ABC))
    broker.send("fetch", **fields)
    other.append(filled, ABC, 0)
    assert broker.is_silent()
    other.append(filled, DEF, 1)
    results = fetched(broker.receive())
    assert [values(results[index].records) for index in (0, 1)] == [values(ABC), values(DEF)]


def test_a_fetch_that_runs_out_of_time_returns_what_there_is(broker, filled):
    assert values(broker.fetch(filled, 3, max_wait=0.1, min_bytes=MB).records) == values(DEF)


def test_deleting_the_topic_wakes_a_fetch(broker, other, filled):
    broker.send("fetch", 12, **fetch_fields(filled, {0: 6}, max_wait=FOREVER_S))
    assert broker.is_silent()
    other.delete(filled.name)
    gone = (ErrorCode.unknown_topic_or_partition, ErrorCode.not_leader_or_follower)
    assert fetched(broker.receive())[0].error_code in gone


def test_replies_keep_their_order_behind_a_parked_fetch(broker, other, filled):
    broker.send("fetch", **fetch_fields(filled, {0: 6}, max_wait=FOREVER_S))
    broker.send("api_versions", 0)
    broker.send("produce", **produce_fields(filled, {1: ABC}))
    broker.send("metadata", topics=[])
    assert broker.is_silent()
    other.append(filled, DEF)
    replies = [broker.receive() for _ in range(4)]  # Each must bear its request's number.
    assert values(fetched(replies[0])[0].records) == values(DEF)


def test_a_client_may_leave_while_its_fetch_is_parked(broker, filled):
    with Broker(broker.address) as leaver:
        leaver.send("fetch", **fetch_fields(filled, {0: 6}, max_wait=FOREVER_S))
        assert leaver.is_silent()
    assert broker.append(filled, ABC) == 6


def stall(reader, topic, fetches):
    """Ask for far more than the sockets between a reader and its broker can hold."""
    reader.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * 1024)
    for _ in range(fetches):
        reader.send("fetch", **fetch_fields(topic, {0: 0}))
    wait_for(lambda: not reader.is_silent())


def test_a_slow_reader_stalls_only_itself(broker, other):
    topic, big = broker.create(), batch(b"x" * 900_000)
    broker.append(topic, big)
    stall(other, topic, fetches=40)
    spare = broker.create()
    for offset in range(20):
        assert broker.append(spare, batch(b"y")) == offset
        assert len(broker.fetch(topic).records) == len(big)
    replies = {fetched(other.receive())[0].records for _ in range(40)}
    assert [values(data) for data in replies] == [values(big)]


def test_a_reader_may_leave_in_the_middle_of_a_reply(broker):
    topic = broker.create()
    broker.append(topic, batch(b"x" * 900_000))
    with Broker(broker.address) as leaver:
        stall(leaver, topic, fetches=20)
    assert broker.append(topic, ABC) == 1


def test_a_reply_under_way_outlives_its_topic(kcli):
    topic, big = kcli.create(), batch(b"x" * 900_000)
    kcli.append(topic, big)
    with Broker(kcli.address) as reader:
        stall(reader, topic, fetches=20)
        assert kcli.delete(topic.name).error_code == ErrorCode.none
        results = [fetched(reader.receive())[0] for _ in range(20)]
    assert results[0].error_code == ErrorCode.none
    for result in results:
        assert values(result.records) == ([] if result.error_code else values(big))
