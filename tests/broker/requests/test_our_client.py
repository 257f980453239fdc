"""kcli's client under quotas. Each throttle here is longer than request.timeout.ms."""

import time

import pytest

from kcli import Admin, ClientWarning, DeadlineError, ErrorCode, KafkaError, TopicPartition
from kcli.client.network.connection import BrokerConnection
from kcli.operations.groups.record_times import first_times
from tests.client.peers import Peers, numbers, take_values
from tests.support.clusters import Cluster
from tests.support.kafka_2_8 import running_kafka_2_8

pytestmark = pytest.mark.filterwarnings("ignore::kcli.ClientWarning")

# A client's first burst is a second's worth, and a broker's socket takes little.
SETTINGS = {
    "quota.window.num": 2,
    "controller.quota.window.num": 2,
    "socket.receive.buffer.bytes": 16_384,
}
IMPATIENT = {"request.timeout.ms": 1000}


@pytest.fixture(scope="module")
def kcli_broker(tmp_path_factory):
    settings = {name: value for name, value in SETTINGS.items() if "controller" not in name}
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), settings=settings)
    yield cluster.bootstrap
    cluster.close()


@pytest.fixture(scope="module")
def kafka_2_8(tmp_path_factory):
    with running_kafka_2_8(tmp_path_factory.mktemp("kafka-2.8"), SETTINGS) as address:
        yield address


@pytest.fixture(params=["kcli_broker", pytest.param("kafka_2_8", marks=pytest.mark.slow)])
def peers(request):
    return Peers(request.getfixturevalue(request.param))


@pytest.fixture
def timeouts(monkeypatch):
    """The seconds after which each connection that timed out did so."""
    seen, give_up = [], BrokerConnection.give_up
    monkeypatch.setattr(BrokerConnection, "give_up", lambda c, s: seen.append(s) or give_up(c, s))
    return seen


def limit(address, client_id, **rates):
    """Set quotas, and return the properties of a client that has them."""
    with Admin({"bootstrap.servers": address}) as admin:
        admin.quotas.alter({"client-id": client_id}, rates)
    return IMPATIENT | {"client.id": client_id}


@pytest.mark.parametrize("send_buffer", [-1, pytest.param(4096, marks=pytest.mark.slow)])
def test_a_throttled_producer_stores_each_record_once(peers, topic, timeouts, send_buffer):
    """With a small send buffer, it learns of the throttle while it is stuck in a write."""
    peers.create(topic, partitions=2)
    properties = limit(peers.address, topic, producer_byte_rate=100_000) | {
        "acks": 1,
        "batch.size": 400_000,
        "max.request.size": 400_000,
        "send.buffer.bytes": send_buffer,
        "linger.ms": 60_000,
    }
    values = numbers(500, width=1000)
    with peers.our_producer(**properties) as producer:
        first = producer.send_many(topic, values[:350], partition=0)
        second = producer.send_many(topic, values[350:], partition=1)
        producer.flush()
    assert peers.values(topic) == values
    assert (first.delivered, second.delivered, timeouts) == (350, 150, [])


def test_default_limits_outwait_a_quota_and_the_users_own_do_not(kcli_broker, topic):
    peers, values = Peers(kcli_broker), numbers(3, width=30_000)
    peers.create(topic)
    properties = limit(kcli_broker, topic, producer_byte_rate=10_000) | {"buffer.memory": 31_000}
    with peers.our_producer(**properties) as producer:
        producer._settings.delivery_timeout_ms, producer._settings.max_block_ms = 1000, 500
        sent = producer.send_many(topic, [values[0], values[1][:5000], values[2]])
        sent.result(60)
    assert sent.delivered == len(peers.values(topic)) == 3

    own = limit(kcli_broker, f"{topic}-own", producer_byte_rate=100) | {"buffer.memory": 31_000}
    own |= {"delivery.timeout.ms": 1000, "max.block.ms": 200}
    with peers.our_producer(**own) as producer:
        with pytest.warns(ClientWarning, match="slowing this client down to keep to a quota"):
            producer.send(topic, values[0]).result()
        held = producer.send(topic, values[1])
        with pytest.raises(DeadlineError, match=r"max\.block\.ms.*quota"):
            producer.send(topic, values[2])
        with pytest.raises(DeadlineError, match=r"delivery\.timeout\.ms.*quota, for \d+ s more"):
            held.result()
    assert len(peers.values(topic)) == 4


def test_a_throttled_consumer_waits_on_its_connection(kcli_broker, topic, timeouts):
    peers, values = Peers(kcli_broker), numbers(2, width=15_000)
    peers.create(topic)
    for value in values:
        peers.write(topic, [value])
    properties = limit(kcli_broker, topic, consumer_byte_rate=10_000)
    properties |= {"max.partition.fetch.bytes": 1, "fetch.max.wait.ms": 10}
    with peers.our_consumer(**properties) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        assert take_values(consumer, 2) == values
    assert timeouts == []


def test_a_poll_keeps_its_timeout_during_a_long_throttle(kcli_broker, topic):
    peers = Peers(kcli_broker)
    peers.create(topic)
    for value in numbers(2, width=15_000):
        peers.write(topic, [value])
    with peers.our_consumer(**limit(kcli_broker, topic, consumer_byte_rate=1)) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        with pytest.warns(ClientWarning, match="quota"):
            assert len(take_values(consumer, 1)) == 1
        assert [consumer.poll(0.05) for _ in range(3)] == [[]] * 3
        assert consumer.end_offsets(consumer.assignment()) == {TopicPartition(topic, 0): 2}


@pytest.mark.slow
def test_a_fetch_that_a_quota_withholds_is_not_taken_for_an_empty_one(kcli_broker, topic):
    peers, partition = Peers(kcli_broker), TopicPartition(topic, 0)
    peers.create(topic)
    peers.write(topic, [bytes(12_000)], timestamp=time.time_ns() // 1_000_000)
    properties = limit(kcli_broker, topic, consumer_byte_rate=10_000)
    with Admin({"bootstrap.servers": kcli_broker} | properties) as admin:
        found = [first_times(admin, {partition: range(1)}, 60) for _ in range(2)]
    assert found == [{partition: peers.read(topic)[0].timestamp()[1]}] * 2


@pytest.mark.slow
def test_changes_that_a_quota_refuses_are_made_when_it_allows(kafka_2_8, topic, timeouts):
    properties = limit(kafka_2_8, topic, controller_mutation_rate=4)
    a, b, c = names = [f"{topic}-{letter}" for letter in "abc"]
    with Admin({"bootstrap.servers": kafka_2_8} | properties) as admin:
        admin.topics.create(a, partitions=14)
    with Admin({"bootstrap.servers": kafka_2_8} | properties) as admin:
        admin.topics.create(b, partitions=1)
        admin.topics.create(c, partitions=1)
        admin.topics.grow({b: 4, c: 4})
        assert [len(t.partitions) for t in admin.topics.find(names).values()] == [14, 4, 4]
        assert admin.topics.delete([b, c, "missing"]).keys() == {"missing"}
        assert admin.topics.find(names).keys() == {a}
    assert timeouts == []


@pytest.mark.slow
@pytest.mark.parametrize("cluster", ["kafka_2_8", "apache"])
def test_a_quota_that_outlasts_the_call_is_named(request, cluster, topic):
    address = request.getfixturevalue(cluster)
    properties = limit(address, topic, controller_mutation_rate=0.001) | {
        "bootstrap.servers": address
    }
    with pytest.raises(KafkaError, match="quota on changes to partitions allows none") as raised:
        for number in range(50):  # The first that the quota counts is let through.
            with Admin(properties) as admin:
                admin.topics.create(f"{topic}-{number}", partitions=1)
    assert raised.value.code is ErrorCode.THROTTLING_QUOTA_EXCEEDED and raised.value.retriable
