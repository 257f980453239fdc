"""What the clients, the copy and the browser view share in building their requests."""

import pytest

from kcli import TopicPartition
from kcli.client.network.fetch import FetchPosition, fetch_request
from kcli.client.network.produce import produce_request
from kcli.client.producer.named_partitioners import choose_partitioner
from kcli.client.producer.partitioner import partition_for
from kcli.client.producer.settings import ProducerSettings

A0, A1, B0 = TopicPartition("a", 0), TopicPartition("a", 1), TopicPartition("b", 0)
LIMITS = {"partition_max_bytes": 10, "max_bytes": 20, "read_committed": False}


def test_a_fetch_keeps_the_order_in_which_partitions_take_turns():
    positions = [FetchPosition(B0, 5), FetchPosition(A1, 6), FetchPosition(A0, 7)]
    request, _ = fetch_request(positions, **LIMITS)
    asked = [(t.topic, p.partition, p.fetch_offset) for t in request.topics for p in t.partitions]
    assert asked == [("b", 0, 5), ("a", 1, 6), ("a", 0, 7)]


def test_a_fetch_names_topics_by_id_only_if_each_has_one():
    known, unknown = FetchPosition(A0, 0, b"\1" * 16), FetchPosition(B0, 0)
    assert fetch_request([known], **LIMITS)[1][1] >= 13
    assert fetch_request([known, unknown], **LIMITS)[1][1] == 12


def test_a_transactional_write_uses_no_version_that_adds_its_own_partition():
    assert produce_request([(A0, b"")], timeout_ms=1, transactional_id="t")[1][1] == 11


@pytest.mark.parametrize(
    ("properties", "key", "expected"),
    [
        ({}, b"k", partition_for(b"k", 1000)),
        ({}, b"", partition_for(b"", 1000)),
        ({}, None, None),
        ({"partitioner.ignore.keys": True}, b"k", None),
        ({"partitioner.class": "sticky"}, b"k", None),
        ({"partitioner": "consistent_random"}, b"", None),
    ],
)
def test_the_settings_say_whether_a_key_chooses_its_partition(properties, key, expected):
    assert choose_partitioner(ProducerSettings(properties))("t", key, None, 1000) == expected
