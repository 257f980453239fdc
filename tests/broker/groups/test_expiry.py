"""Offsets, and then their groups, go once nobody has used them for the retention time."""

import pytest

from kcli_storage.records.codec import decode_records
from tests.broker.groups.consumers import Consumer, settle
from tests.broker.groups.members import OK, subscription
from tests.broker.groups.simulation import Simulation
from tests.support.tools import wait_for

SETTINGS = {"offsets.retention.minutes": 1, "offsets.retention.check.interval.ms": 1000}


@pytest.fixture
def sim():
    return Simulation(SETTINGS | {"group.consumer.session.timeout.ms": 600_000})


def live_keys(writer):
    latest = {record.key: record.value for batch in writer.log for record in decode_records(batch)}
    return [key for key, value in latest.items() if value is not None]


def reader(kind, group, topic):
    """Join, and return functions that commit an offset of a topic, and leave."""
    if kind == "classic":
        (member,) = group.stable(1, session=600, protocols={"range": subscription(topic.name)})
        return lambda topic: member.commit(topic, 7), member.leave
    (member,) = settle(Consumer(group, topic), total=1)
    return lambda topic: member.commit(topic, 0), member.leave


@pytest.mark.parametrize("kind", ["classic", "consumer"])
def test_offsets_outlive_their_readers_by_the_retention_time(sim, kind):
    group, read, dropped = sim.group(), sim.create(), sim.create(name="dropped")
    commit, leave = reader(kind, group, read)
    assert commit(read) == commit(dropped) == OK
    sim.clock.advance(59)
    assert len(group.offsets()) == 2
    sim.clock.advance(100)
    assert group.offsets() == {(read.name, 0): 7}
    leave(), sim.clock.advance(30), sim.fail_over(), sim.clock.advance(29)
    assert group.offsets() == {(read.name, 0): 7}
    sim.clock.advance(1)
    assert (group.offsets(), group.listed(), live_keys(sim.writer)) == ({}, None, [])


def test_each_offset_of_a_group_without_members_has_its_own_age(sim):
    group, topic = sim.group(), sim.create(2)
    group.commit(topic, {0: 1}), sim.clock.advance(30), group.commit(topic, {1: 2})
    sim.clock.advance(30)
    assert group.offsets() == {(topic.name, 1): 2}
    sim.clock.advance(30)
    assert (group.listed(), live_keys(sim.writer)) == (None, [])


@pytest.mark.parametrize("seconds", [5, 200])
def test_an_old_client_may_name_its_own_retention(sim, seconds):
    group, topic = sim.group(), sim.create()
    group.commit(topic, {0: 1}, 2, retention_time=seconds)
    sim.fail_over(), sim.clock.advance(seconds - 1)
    assert group.offsets()
    sim.clock.advance(1)
    assert not group.offsets()


def test_a_group_whose_topics_are_unknown_keeps_all_its_offsets(sim):
    group, topic = sim.group(), sim.create()
    (worker,) = group.stable(1, session=600, protocol_type="connect")
    worker.commit(topic, 1), sim.clock.advance(100)
    assert group.offsets()


def test_a_group_that_expects_a_member_is_kept(sim):
    member = sim.group().member()
    member.get_id(), sim.clock.advance(5)
    assert member.join().error_code == OK


def test_a_real_broker_expires_offsets(new_cluster, group_at):
    group = group_at(new_cluster(settings={"offsets.retention.check.interval.ms": 50}).bootstrap)
    assert group.commit(group.link.create(), {0: 1}, 2, retention_time=0.1) == [OK]
    wait_for(lambda: group.listed() is None)
