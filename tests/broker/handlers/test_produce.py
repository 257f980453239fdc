import time

import pytest
from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for
from tests.support.wire.batches import (
    CODECS,
    CONTROL,
    LOG_APPEND_TIME,
    T0,
    altered,
    batch,
    header_of,
    records,
    split,
    values,
)
from tests.support.wire.broker import LATEST, Topic, produce_fields, produced

TEXT = b"compressible " * 20
GOOD = batch(b"one", b"two")


@pytest.mark.parametrize("codec", CODECS)
def test_a_batch_comes_back_as_it_was_sent(broker, codec):
    topic = broker.create()
    sent = batch(TEXT, b"", None, key=b"\xff", headers=[("h", b"1"), ("h", None)], codec=codec)
    assert [broker.append(topic, sent) for _ in range(2)] == [0, 3]
    stored = split(broker.fetch(topic).records)
    assert stored == [altered(sent, base_offset=offset, leader_epoch=0) for offset in (0, 3)]


@pytest.mark.parametrize("acks", [1, -1])
def test_an_acknowledgement_gives_the_offsets(broker, acks):
    topic = broker.create()
    broker.append(topic, GOOD)
    result = broker.produce(topic, GOOD, acks=acks)
    assert (result.error_code, result.base_offset, result.log_start_offset) == (0, 2, 0)
    assert result.log_append_time is None


def test_acks_0_gets_no_reply(broker):
    topic = broker.create()
    broker.send("produce", **produce_fields(topic, {0: GOOD}, acks=0))
    assert broker.append(topic, GOOD) == 2


@pytest.mark.parametrize("batches", [{7: GOOD}, {0: GOOD[:-1] + b"?"}], ids=["partition", "crc"])
def test_acks_0_that_fails_closes_the_connection(broker, batches):
    broker.send("produce", **produce_fields(broker.create(), batches, acks=0))
    assert broker.is_closed()


def test_other_acks_are_refused(broker):
    topic = broker.create()
    assert broker.produce(topic, GOOD, acks=2).error_code == ErrorCode.invalid_required_acks
    assert broker.values(topic) == []


BAD_BATCHES = {
    "oversized": (batch(b"x" * 2000), ErrorCode.message_too_large),
    "bad crc": (GOOD[:-1] + b"?", ErrorCode.corrupt_message),
    "control": (altered(GOOD, attributes=CONTROL), ErrorCode.invalid_record),
    "count above span": (altered(GOOD, count=3), ErrorCode.invalid_record),
    "span above count": (altered(GOOD, last_offset_delta=5), ErrorCode.invalid_record),
    "no records": (
        altered(GOOD, body=b"", count=0, last_offset_delta=-1),
        ErrorCode.invalid_record,
    ),
    "two batches": (GOOD + GOOD, ErrorCode.invalid_record),
    "no batch": (b"", ErrorCode.invalid_record),
    "cut short": (GOOD[:-3], ErrorCode.invalid_record),
    "old magic": (altered(GOOD, magic=1), ErrorCode.invalid_record),
}


@pytest.mark.parametrize("fault", BAD_BATCHES)
def test_a_bad_batch_fails_only_its_partition(broker, fault):
    bad, code = BAD_BATCHES[fault]
    topic = broker.create(3, configs={"max.message.bytes": 1000})
    results = produced(broker.call("produce", **produce_fields(topic, {0: GOOD, 1: bad, 2: GOOD})))
    assert [results[index].error_code for index in range(3)] == [0, code, 0]
    assert results[1].base_offset == -1
    assert [broker.values(topic, index) for index in range(3)] == [values(GOOD), [], values(GOOD)]


def test_a_batch_of_exactly_the_size_limit_is_taken(broker):
    topic = broker.create(configs={"max.message.bytes": len(GOOD)})
    assert broker.append(topic, GOOD) == 0
    assert broker.produce(topic, batch(b"one", b"two!")).error_code == ErrorCode.message_too_large


@pytest.mark.parametrize("codec", CODECS)
def test_a_compacted_topic_refuses_a_null_key(broker, codec):
    topic = broker.create(configs={"cleanup.policy": "compact"})
    assert broker.produce(topic, batch(TEXT, codec=codec)).error_code == ErrorCode.invalid_record
    assert broker.append(topic, batch(TEXT, key=b"", codec=codec)) == 0


def test_an_unknown_topic_or_partition_is_named_so(broker):
    topic, unknown = broker.create(), ErrorCode.unknown_topic_or_partition
    results = produced(
        broker.call("produce", **produce_fields(topic, {-1: GOOD, 0: GOOD, 1: GOOD}))
    )
    assert [results[index].error_code for index in (-1, 0, 1)] == [unknown, 0, unknown]
    assert broker.produce(Topic.unknown(), GOOD, version=12).error_code == unknown
    by_id = broker.produce(Topic.unknown(), GOOD, version=13)
    assert by_id.error_code == ErrorCode.unknown_topic_id


def test_clients_cannot_write_to_the_offsets_topic(broker, group):
    with broker.coordinator(group):
        offsets = broker.served("__consumer_offsets")
    result = broker.produce(offsets, batch(b"v", key=b"k"))
    assert result.error_code == ErrorCode.invalid_topic_exception


def test_zstd_needs_produce_v7(broker):
    topic, sent = broker.create(), batch(TEXT, codec="zstd")
    refused = broker.produce(topic, sent, version=6)
    assert refused.error_code == ErrorCode.unsupported_compression_type
    assert broker.produce(topic, sent, version=7).base_offset == 0


@pytest.mark.parametrize("epoch", [-1, 0, 77])
def test_the_leader_epoch_of_a_batch_is_replaced(broker, epoch):
    topic = broker.create()
    broker.append(topic, altered(GOOD, leader_epoch=epoch))
    assert header_of(broker.fetch(topic).records).leader_epoch == 0
    assert broker.partition(topic).leader_epoch == 0


@pytest.mark.parametrize("wanted", ["uncompressed", *CODECS[1:]])
def test_a_topic_stores_its_own_compression(broker, wanted):
    topic = broker.create(configs={"compression.type": wanted})
    for codec in CODECS:
        broker.append(topic, batch(TEXT, TEXT, key=codec.encode(), codec=codec))
    data = broker.fetch(topic).records
    assert {header_of(one).codec for one in split(data)} == {wanted.replace("uncompressed", "none")}
    assert [(one.offset, one.key.decode(), one.value) for one in records(data)] == [
        (offset, CODECS[offset // 2], TEXT) for offset in range(10)
    ]


@pytest.mark.parametrize("codec", ["none", "lz4"])
def test_log_append_time_replaces_the_producers(broker, codec):
    topic = broker.create(configs={"message.timestamp.type": "LogAppendTime"})
    before = int(time.time() * 1000)
    result = broker.produce(topic, batch(TEXT, TEXT, timestamps=[T0, T0 + 5], codec=codec))
    stamp = round(result.log_append_time.timestamp() * 1000)
    assert before <= stamp <= time.time() * 1000
    data = broker.fetch(topic).records
    assert header_of(data).attributes & LOG_APPEND_TIME
    assert [record.timestamp for record in records(data)] == [stamp, stamp]
    found = broker.list_offset(topic, T0 + 1)
    assert (found.offset, found.timestamp) == (0, stamp)


def test_pipelined_produces_take_effect_and_are_answered_in_order(brokers):
    topic = brokers.create(replication_factor=3)
    with brokers.leader(topic) as leader:
        for number in range(50):
            acks = -1 if number % 2 else 1
            leader.send("produce", **produce_fields(topic, {0: batch(b"%d" % number)}, acks))
        assert [produced(leader.receive())[0].base_offset for _ in range(50)] == list(range(50))
        wait_for(lambda: leader.list_offset(topic, LATEST).offset == 50)
        assert leader.values(topic) == [b"%d" % number for number in range(50)]


def test_min_insync_replicas_is_capped_to_the_replica_count(broker):
    assert broker.append(broker.create(configs={"min.insync.replicas": 3}), GOOD) == 0
