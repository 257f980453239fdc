"""A producer holds no more than buffer.memory, however well its records compress."""

import tracemalloc

import pytest

from kcli import DeadlineError
from tests.client.peers import Peers, numbers

BUFFER = 2_000_000
VALUES = [bytes([index]) * 500_000 for index in range(80)]


def send_each(producer, topic):
    for value in VALUES:
        producer.send(topic, value)


WAYS = {
    "send": send_each,
    "many": lambda producer, topic: producer.send_many(topic, VALUES),
    "keys": lambda producer, topic: producer.send_many(topic, VALUES, keys=numbers(80)),
    "headers": lambda producer, topic: producer.send_many(
        topic, VALUES, headers=[[("h", b"")]] * 80
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_records_that_compress_well_do_not_pile_up(ours, topic, way):
    ours.create(topic)
    with ours.our_producer(**{"buffer.memory": BUFFER, "compression.type": "lz4"}) as producer:
        producer.send(topic, b"first").result()
        tracemalloc.start()
        try:
            WAYS[way](producer, topic)
            producer.flush()
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 3 * BUFFER
    assert ours.values(topic) == [b"first", *VALUES]


@pytest.mark.parametrize("headers", [None, [[("h", b"")]] * 100])
def test_the_part_of_a_bulk_that_finds_no_room_counts_as_failed(new_cluster, topic, headers):
    cluster, values = new_cluster(), numbers(100, width=100)
    peers = Peers(cluster.bootstrap)
    with peers.our_producer(**{"buffer.memory": 4000, "max.block.ms": 300}) as producer:
        peers.create(topic)
        producer.partitions_for(topic)
        cluster.pause()
        sent = producer.send_many(topic, values, headers=headers)
        cluster.resume()
        with pytest.raises(DeadlineError, match=r"buffer\.memory \(4000\) stayed full"):
            sent.result(60)
    assert 20 < sent.delivered < 40 and sent.delivered + sent.failed == 100
    assert peers.values(topic) == values[: sent.delivered]
