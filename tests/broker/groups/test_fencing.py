"""What keeps a partition from two owners, and an offset from a member that has lost it."""

from kio.schema.errors import ErrorCode as E

from kcli.protocol import consumer
from tests.broker.groups.consumers import Consumer, describe, partitions_in, settle
from tests.broker.groups.members import OK, subscription


def cooperative(group, topic, owned):
    """A classic member that says what it owns when it joins."""
    held = [consumer.TopicPartitions(topic=topic.name, partitions=owned)]
    blob = consumer.Subscription(topics=[topic.name], owned_partitions=held)
    return group.member(protocols={"cooperative-sticky": consumer.encode_blob(blob, 1)})


def test_an_assignment_that_replicates_late_is_not_given_to_the_next_generation(sim):
    group = sim.group()
    member = group.member()
    member.join()
    sim.writer.lagging = True
    member.start_sync({member.id: b"old"})
    member.protocols = {"range": subscription("another")}
    member.send_join()
    assert member.link.receive().error_code == E.rebalance_in_progress
    assert member.joined().generation_id == 2
    sim.writer.catch_up()
    assert member.sync({member.id: b"new"}).assignment == b"new"


def test_an_offset_that_may_not_be_deleted_stays(sim):
    group, topic = sim.group(), sim.create()
    (member,) = group.stable(1, protocols={"range": subscription(topic.name)})
    member.commit(topic, 5)
    assert group.delete_offsets(topic, 0) == (OK, {0: E.group_subscribed_to_topic})
    assert group.offsets() == {(topic.name, 0): 5}


def test_a_heartbeat_that_leaves_out_its_partitions_revokes_none(sim):
    group, topic = sim.group(), sim.create(2)
    (first,) = settle(Consumer(group, topic), total=2)
    second = Consumer(group, topic)
    for _ in range(3):
        second.beat()
        first.beat(topic_partitions=None)
    assert second.owned == set()


def test_an_earlier_epoch_does_not_commit_for_a_partition_that_has_moved(sim):
    group, topic = sim.group(), sim.create(2)
    (first,) = settle(Consumer(group, topic), total=2)
    old = first.epoch
    _, second = settle(first, Consumer(group, topic), total=2)
    assert first.commit(topic, *first.indexes(topic), epoch=old) == OK
    assert first.commit(topic, *second.indexes(topic), epoch=old) == E.stale_member_epoch


def test_a_classic_member_of_a_consumer_group_is_fenced_by_its_generation(sim):
    group, topic = sim.group(), sim.create(2)
    settle(Consumer(group, topic), total=2)
    classic = group.member()
    classic.join()
    classic.generation -= 1
    assert classic.heartbeat() == classic.sync().error_code == E.illegal_generation


def test_an_upgrade_in_a_rebalance_keeps_one_owner_for_what_cooperative_members_claim(sim):
    group, topic = sim.group(), sim.create(3)
    first, second = cooperative(group, topic, [0, 1]), cooperative(group, topic, [1, 2])
    first.join()
    second.start_join(), first.start_join()
    assert first.joined().error_code == second.joined().error_code == OK
    new = Consumer(group, topic)
    new.beat()
    held = {each.member_id: partitions_in(each.assignment) for each in describe(group).members}
    assert held == {
        first.id: {(topic.id, 0), (topic.id, 1)},
        second.id: {(topic.id, 2)},
        new.id: set(),
    }
