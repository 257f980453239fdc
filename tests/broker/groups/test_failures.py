"""Groups and offsets on real processes that stop, die and hand over."""

import pytest
from kio.schema.errors import ErrorCode as E

from tests.broker.groups.members import OK
from tests.support.tools import wait_for
from tests.support.wire.broker import Broker


def move(member, group):
    member.group, member.link = group, group.connect()


def node_at(cluster, address):
    return next(node["id"] for node in cluster.status()["nodes"] if node["address"] == address)


def address_other_than(cluster, address):
    return next(each for each in cluster.bootstrap.split(",") if each != address)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_keeps_members_and_offsets(new_cluster, group_at, end):
    cluster = new_cluster()
    group, deleted = group_at(cluster.bootstrap), group_at(cluster.bootstrap)
    # Newer than `__consumer_offsets`, so a broker that loads before it has caught up misses it.
    topic = group.link.create()
    deleted.commit(topic, {0: 1}), deleted.delete()
    members = group.form(group.member(instance="a"), group.member())
    for offset in range(300):
        assert members[0].commit(topic, offset) == OK
    before = group.describe()
    getattr(cluster, end)()
    cluster.start()
    group = group_at(cluster.bootstrap, group.id)
    assert (group.describe(), group.offsets()) == (before, {(topic.name, 0): 299})
    assert group_at(cluster.bootstrap, deleted.id).state() == "Dead"
    for member in members:
        move(member, group)
        assert member.heartbeat() == OK


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_group_follows_its_coordinator_from_broker_to_broker(new_cluster, group_at, end):
    cluster = new_cluster(brokers=3)
    with Broker(cluster.bootstrap.split(",")[0]) as broker:
        group = group_at(broker.address)
        topic = broker.create(replication_factor=3)
        wait_for(lambda: group.link.describe(topic.name).error_code == OK)
    (member,) = group.stable(1, session=120)
    for offset in (1, 2):
        assert member.commit(topic, offset) == OK
        node = node_at(cluster, group.link.address)
        getattr(cluster, end)(node)
        group = group_at(address_other_than(cluster, group.link.address), group.id)
        move(member, group)
        assert (group.offsets(), member.heartbeat()) == ({(topic.name, 0): offset}, OK)
        cluster.start(node=node)
        group = group_at(group.link.address, group.id)
        move(member, group)


def test_a_frozen_coordinator_that_was_replaced_takes_no_commit(new_cluster, group_at):
    settings = {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 300}
    cluster = new_cluster(brokers=3, settings=settings)
    with Broker(cluster.bootstrap.split(",")[0]) as broker:
        topic = broker.create(replication_factor=3)
        stale = group_at(broker.address)
    assert stale.commit(topic, {0: 1}) == [OK]
    node = node_at(cluster, stale.link.address)
    cluster.pause(node)
    with Broker(address_other_than(cluster, stale.link.address)) as other:
        wait_for(lambda: other.call("find_coordinator", 0, key=stale.id).node_id not in (node, -1))
        current = group_at(other.address, stale.id)
    assert current.commit(topic, {0: 2}) == [OK]
    stale.link.send("offset_commit", 9, **stale.commit_fields(topic, {0: 99}))
    cluster.resume(node)
    error = stale.link.receive().topics[0].partitions[0].error_code
    assert error in (E.not_coordinator, E.coordinator_not_available)
    assert group_at(current.link.address, stale.id).offsets() == {(topic.name, 0): 2}


def test_a_topic_recreated_while_all_replicas_of_a_group_were_down(new_cluster, group_at):
    cluster = new_cluster(brokers=2, settings={"offsets.topic.replication.factor": 1})
    group = group_at(cluster.bootstrap.split(",")[0])
    node = node_at(cluster, group.link.address)
    with Broker(address_other_than(cluster, group.link.address)) as other:
        topic, kept = other.create(), other.create()
        assert group.commit(topic, {0: 7}) == group.commit(kept, {0: 8}) == [OK]
        cluster.stop(node)
        assert other.delete(topic.name).error_code == OK
        other.create(name=topic.name)
        cluster.start(node=node)
        assert group_at(other.address, group.id).offsets() == {(kept.name, 0): 8}
