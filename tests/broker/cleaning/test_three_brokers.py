"""Followers of logs that are cleaned."""

import pytest
from kio.schema.errors import ErrorCode

from tests.broker.cleaning.support import (
    EAGER,
    PROMPTLY_COMPACTED,
    delete_records,
    read_with_librdkafka,
    start_of,
    stored_bytes,
)
from tests.support.tools import wait_for
from tests.support.wire.batches import batch
from tests.support.wire.broker import Broker

ON_1_AND_2 = {
    "partitions": -1,
    "replication_factor": -1,
    "assignments": [{"partition_index": 0, "broker_ids": [1, 2]}],
}


@pytest.fixture
def cluster(new_cluster):
    return new_cluster(brokers=3, settings=EAGER)


def link(cluster, node):
    with Broker(cluster.bootstrap.split(",")[2]) as third:
        return Broker(wait_for(lambda: third.addresses().get(node)))


def test_a_follower_catches_up_with_what_was_cleaned_while_it_was_down(cluster):
    with link(cluster, 1) as first:
        compacted = first.create(configs=PROMPTLY_COMPACTED, **ON_1_AND_2)
        expired = first.create(**ON_1_AND_2)
        trimmed = first.create(**ON_1_AND_2)
        topics = (compacted, expired, trimmed)
        for topic in topics:
            first.append(topic, batch(b"a", key=b"k"))
        cluster.stop(node=2)
        for topic in topics:
            for key in (b"k", b"other", b"k"):
                first.append(topic, batch(b"b", b"c", key=key))
        first.alter_config(expired, "retention.ms", "1000")
        assert delete_records(first, trimmed.name, 6) == (ErrorCode.none, 6)
        wait_for(lambda: start_of(first, expired) == 7)
        wait_for(lambda: len(read_with_librdkafka(first.address, compacted.name)) == 2)
        cluster.start(node=2)
        wait_for(lambda: all(len(first.partition(each).isr_nodes) == 2 for each in topics))
    cluster.stop(node=1)
    with link(cluster, 2) as second:
        wait_for(lambda: [start_of(second, each) for each in topics] == [0, 7, 6])
        last = (6, b"k", b"c")
        assert read_with_librdkafka(second.address, trimmed.name) == [last]
        wait_for(
            lambda: (
                read_with_librdkafka(second.address, compacted.name) == [(4, b"other", b"c"), last]
            )
        )
        assert second.append(expired, batch(b"d")) == 7


def test_followers_compact_and_delete_too(cluster):
    with link(cluster, 1) as first, link(cluster, 2) as second:
        compacted = first.create(configs=PROMPTLY_COMPACTED, **ON_1_AND_2)
        trimmed = first.create(**ON_1_AND_2)
        for topic in (compacted, trimmed):
            first.append(topic, batch(*[b"v" * 1000] * 20, key=b"k"))
        wait_for(lambda: 0 < stored_bytes(second, compacted.name) < 2000)
        assert delete_records(second, trimmed.name, 5) == (ErrorCode.not_leader_or_follower, -1)
        assert delete_records(first, trimmed.name, 5) == (ErrorCode.none, 5)
    cluster.kill()
    cluster.start()
    cluster.stop(node=1)
    with link(cluster, 2) as second:
        wait_for(lambda: start_of(second, trimmed) == 5)
