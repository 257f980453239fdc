"""Retention and compaction as clients see them."""

import time

import confluent_kafka
import pytest

from tests.broker.cleaning.support import (
    COMPACTED,
    DELETE_HORIZON,
    EAGER,
    PROMPTLY_COMPACTED,
    files,
    read_with_kafka_python,
    read_with_librdkafka,
    start_of,
    stored_bytes,
)
from tests.support.tools import wait_for
from tests.support.wire.batches import CODECS, altered, batch, header_of, split
from tests.support.wire.broker import Broker

TEXT = b"text " * 40


@pytest.mark.parametrize("policy", ["delete", "compact,delete"])
def test_an_idle_topic_empties_and_its_producer_goes_on(eager, policy):
    topic, producer_id = eager.create(configs={"cleanup.policy": policy}), eager.new_producer_id()
    eager.append(topic, batch(b"a", b"b", key=b"k", producer=(producer_id, 0, 0)))
    eager.alter_config(topic, "retention.ms", "1000")
    wait_for(lambda: start_of(eager, topic) == 2)
    assert eager.append(topic, batch(b"c", key=b"k", producer=(producer_id, 0, 2))) == 2


def test_retention_by_size_spares_a_topic_that_is_only_compacted(eager, eager_cluster):
    size = len(batch(TEXT, key=b"0"))
    configs = {"retention.bytes": 3 * size, "internal.segment.bytes": size}
    compacted = eager.create(configs=configs | COMPACTED)
    plain = eager.create(configs=configs | {"file.delete.delay.ms": 3_600_000})
    for topic in (compacted, plain):
        for number in range(9):
            eager.append(topic, batch(TEXT, key=b"%d" % number))
    wait_for(lambda: start_of(eager, plain) == 6)
    assert start_of(eager, compacted) == 0
    assert len(files(eager_cluster, plain.name, "*.deleted")) == 6


def test_clients_read_a_compacted_topic_to_its_end(eager):
    topic = eager.create(configs=PROMPTLY_COMPACTED | {"delete.retention.ms": 0})
    for codec in CODECS:
        eager.append(topic, batch(TEXT, TEXT + b"!", key=codec.encode(), codec=codec))
    eager.append(topic, batch(None, key=b"gzip"))
    expected = [(2 * n + 1, codec.encode(), TEXT + b"!") for n, codec in enumerate(CODECS)]
    del expected[1]
    wait_for(lambda: read_with_librdkafka(eager.address, topic.name) == expected)
    assert read_with_kafka_python(eager.address, topic.name) == expected


def test_clients_read_a_compacted_topic_with_transactions(eager):
    topic = eager.create(configs=PROMPTLY_COMPACTED | {"delete.retention.ms": 0})
    settings = {"bootstrap.servers": eager.address, "transactional.id": topic.name}
    producer = confluent_kafka.Producer(settings)
    producer.init_transactions(30)
    for number in range(6):
        producer.begin_transaction()
        producer.produce(topic.name, b"%d" % number, b"k")
        assert producer.flush(30) == 0
        (producer.abort_transaction if number % 2 else producer.commit_transaction)(30)
    expected = [(8, b"k", b"4")]
    wait_for(
        lambda: read_with_librdkafka(eager.address, topic.name, "read_uncommitted") == expected
    )
    assert read_with_librdkafka(eager.address, topic.name) == expected
    assert read_with_kafka_python(eager.address, topic.name) == expected


def test_a_malformed_batch_is_reported_once_and_stops_no_other_topic(eager, eager_cluster):
    bad, good = eager.create(), eager.create(configs=PROMPTLY_COMPACTED)
    eager.append(bad, altered(batch(b"a", key=b"k"), body=b"\x7f" * 20))
    for name, value in PROMPTLY_COMPACTED.items():
        eager.alter_config(bad, name, str(value))
    complaint = f"Cannot clean {bad.name}-0: Record 0 of the batch at offset 0 is malformed"
    wait_for(lambda: complaint in eager_cluster.logs())
    eager.append(good, batch(b"a", b"b", key=b"k"))
    wait_for(lambda: eager.values(good) == [b"b"])
    assert eager_cluster.logs().count(complaint) == 1


def test_the_cleaner_can_be_switched_off_while_retention_goes_on(new_cluster):
    with Broker(new_cluster(settings=EAGER | {"log.cleaner.enable": "false"}).bootstrap) as broker:
        compacted = broker.create(configs=PROMPTLY_COMPACTED)
        broker.append(compacted, batch(b"a", b"b", key=b"k"))
        both = broker.create(configs={"cleanup.policy": "compact,delete", "retention.ms": 300})
        broker.append(both, batch(b"a", key=b"k", timestamps=[int(time.time() * 1000)]))
        wait_for(lambda: start_of(broker, both) == 1)
        assert broker.values(compacted) == [b"a", b"b"]


def test_committed_offsets_stay_small_and_outlast_a_kill(new_cluster):
    cluster = new_cluster(settings=EAGER)
    with Broker(cluster.bootstrap) as broker:
        topic = broker.create()
        with broker.coordinator("group") as coordinator:
            coordinator.commit("group", topic, 0)
        for offset in range(100):
            one = {"partition_index": 0, "committed_offset": offset}
            partitions = [one | {"committed_metadata": "m" * 4000}]
            topics = [{"name": topic.name, "partitions": partitions}]
            broker.call("offset_commit", 6, group_id="group", topics=topics)
        wait_for(lambda: stored_bytes(broker, "__consumer_offsets") < 80_000)
    cluster.kill()
    cluster.start()
    with Broker(cluster.bootstrap) as broker:
        assert broker.committed("group", topic).committed_offset == 99


def test_an_internal_topic_does_not_keep_a_day_of_tombstones(new_cluster):
    cluster = new_cluster(settings=EAGER | {"offsets.topic.num.partitions": 1})
    with Broker(cluster.bootstrap) as broker, broker.coordinator("group") as coordinator:
        topic, internal = broker.create(), broker.served("__consumer_offsets")
        coordinator.commit("group", topic, 1)
        coordinator.call("delete_groups", groups_names=["group"])
        broker.alter_config(internal, "max.compaction.lag.ms", "1")

        def horizons():
            headers = map(header_of, split(broker.fetch(internal).records))
            return [each.first_timestamp for each in headers if each.attributes & DELETE_HORIZON]

        assert max(wait_for(horizons)) <= time.time() * 1000 + 60_000


def test_kills_during_compaction_lose_no_latest_value(new_cluster):
    cluster, latest = new_cluster(settings=EAGER), {}
    with Broker(cluster.bootstrap) as broker:
        topic = broker.create(configs=PROMPTLY_COMPACTED | {"internal.segment.bytes": 20_000})
    for round_ in range(3):
        with Broker(cluster.bootstrap) as broker:
            broker.wait_until_served(topic, 0)
            for number in range(150):
                key, value = b"%d" % (number % (100 - 30 * round_)), b"%d" % number * 200
                latest[key] = (broker.append(topic, batch(b"old", value, key=key)) + 1, key, value)
        cluster.kill()
        cluster.start()
    wait_for(lambda: read_with_librdkafka(cluster.bootstrap, topic.name) == sorted(latest.values()))
