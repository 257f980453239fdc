"""The client against a broker of the ZooKeeper era."""

import pytest

from kcli import Admin
from tests.client.peers import Peers, numbers, take_values

pytestmark = pytest.mark.slow


def test_records_go_there_and_back(apache_2_8, topic, group):
    peers = Peers(apache_2_8)
    with Admin({"bootstrap.servers": apache_2_8}) as admin:
        admin.topics.create(topic, partitions=1)
    with peers.our_producer() as producer:
        producer.send_many(topic, numbers(100)).result()
    with peers.our_consumer(group) as consumer:
        consumer.subscribe([topic])
        assert take_values(consumer, 100) == numbers(100) == peers.values(topic)
    assert peers.committed(group) == [100]
