"""A client keeps to its cluster, whatever comes to answer at its address."""

import pytest

from kcli import Admin, Consumer, KcliError, NetworkError, Producer, TopicPartition
from tests.client.peers import Peers, take_values

NAME = "the cluster in /data/c1"


def id_of(address):
    with Admin({"bootstrap.servers": address}) as admin:
        return admin.cluster.describe().id


def pinned(address, cluster_id):
    return {"bootstrap.servers": address, "kcli.cluster.id": cluster_id, "kcli.cluster.name": NAME}


def take_port(new_cluster, address):
    """Start another cluster where a stopped broker was."""
    cluster = new_cluster()
    cluster.command("destroy")
    cluster.bootstrap = cluster.start("--port", address.split(":")[1])["bootstrap_servers"]
    return cluster


def test_a_client_with_the_right_id_works(any_cluster, topic):
    properties = pinned(any_cluster.address, id_of(any_cluster.address))
    with Admin(properties) as admin:
        admin.topics.create(topic, partitions=1)
    with Producer(properties) as producer:
        producer.send(topic, b"a").result()
    with Consumer(properties | {"auto.offset.reset": "earliest"}) as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        assert take_values(consumer, 1) == [b"a"]


@pytest.mark.parametrize(
    ("kind", "use"),
    [
        (Admin, lambda admin, topic: admin.topics.create(topic)),
        (Producer, lambda producer, topic: producer.send(topic, b"a")),
        (Consumer, lambda consumer, topic: (consumer.subscribe([topic]), consumer.poll(30))),
    ],
)
def test_a_client_with_another_id_touches_nothing(ours, topic, group, kind, use):
    properties = pinned(ours.address, "other") | ({"group.id": group} if kind is Consumer else {})
    with pytest.raises(NetworkError) as raised, kind(properties) as client:
        use(client, topic)
    assert str(raised.value) == (
        f"The broker at {ours.address} belongs to cluster {id_of(ours.address)}, "
        f"not to {NAME} (id other)."
    )
    assert not raised.value.retriable and not ours.leaders(topic)


def test_a_stopped_cluster_is_named(nobody):
    with Admin(pinned(nobody, "any")) as admin, pytest.raises(NetworkError, match=NAME):
        admin.topics.find()


def test_clients_do_not_go_on_in_a_cluster_that_replaces_theirs(new_cluster, topic, group):
    first = new_cluster()
    peers, first_id = Peers(first.bootstrap), id_of(first.bootstrap)
    peers.write(topic, [b"a", b"b"])
    with (
        Admin(pinned(first.bootstrap, first_id)) as admin,
        Admin({"bootstrap.servers": first.bootstrap}) as any_admin,
        peers.our_producer() as producer,
        peers.our_consumer(group, **{"enable.auto.commit": False}) as consumer,
    ):
        consumer.assign([TopicPartition(topic, 0)])
        assert take_values(consumer, 2) == [b"a", b"b"]
        producer.send(topic, b"c").result()
        assert topic in admin.topics.find() and topic in any_admin.topics.find()
        first.kill()
        second = take_port(new_cluster, first.bootstrap)
        peers.write(topic, [b"x", b"y", b"z"])

        both = f"belongs to cluster {id_of(second.bootstrap)}, not to .*{first_id}"
        for call in (
            lambda: admin.topics.delete([topic]),
            lambda: producer.send(topic, b"d").result(),
            consumer.commit,
            lambda: [consumer.poll(30) for _ in range(2)],
        ):
            with pytest.raises(KcliError, match=both):
                call()
        assert any_admin.cluster.describe().id == id_of(second.bootstrap)
    assert (peers.values(topic), peers.committed(group)) == ([b"x", b"y", b"z"], [])


def test_a_stranger_on_one_port_is_just_a_broker_that_is_down(new_cluster, topic):
    cluster = new_cluster(brokers=2)
    Peers(cluster.bootstrap).create(topic, partitions=2, replicas=2)
    properties = pinned(cluster.bootstrap, id_of(cluster.bootstrap))
    with Producer(properties) as early, Producer(properties) as late:
        early.partitions_for(topic)
        cluster.stop(node=1)
        stranger = take_port(new_cluster, cluster.node(1)["address"])
        for producer in (early, late):
            for partition in range(2):
                producer.send(topic, b"a", partition=partition).result()
    assert Peers(cluster.node(2)["address"]).values(topic) == [b"a"] * 4
    assert not Peers(stranger.bootstrap).leaders(topic)


def test_a_controller_is_checked_too(new_cluster):
    cluster = new_cluster(brokers=2)
    address, found = cluster.node(1001)["address"], id_of(cluster.bootstrap)
    with Admin({"bootstrap.controllers": address, "kcli.cluster.id": found}) as admin:
        assert admin.cluster.quorum().leader_id == 1001
    with (
        Admin({"bootstrap.controllers": address, "kcli.cluster.id": "other"}) as admin,
        pytest.raises(NetworkError, match=f"cluster {found}, not to cluster other"),
    ):
        admin.cluster.quorum()
