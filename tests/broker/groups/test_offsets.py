"""Committed offsets, over the wire."""

import pytest
from kio.schema.errors import ErrorCode as E

from tests.broker.groups.members import OK, subscription
from tests.support.tools import wait_for
from tests.support.wire.broker import Topic


@pytest.mark.parametrize("version", range(1, 11))
def test_nothing_committed_is_minus_one_with_no_error(broker, billing, version):
    (one,) = billing.fetch(broker.create(), version=version).topics[0].partitions
    assert (one.committed_offset, one.metadata, one.error_code) == (-1, "", OK)
    assert billing.state() == "Dead"


@pytest.mark.parametrize("version", range(2, 11))
def test_a_commit_comes_back_as_it_was(broker, billing, version):
    topic = broker.create(3)
    assert billing.commit(topic, {0: 7, 2: 0}, version, metadata=" é\0\n", epoch=4) == [OK, OK]
    first, second = billing.fetch(topic, [0, 1], version).topics[0].partitions
    assert (first.committed_offset, first.metadata, second.committed_offset) == (7, " é\0\n", -1)
    if version >= 6:
        assert (first.committed_leader_epoch, second.committed_leader_epoch) == (4, -1)
    (everything,) = billing.fetch(version=version).topics
    assert (everything.topic_id if version >= 10 else everything.name) in topic
    assert sorted(each.committed_offset for each in everything.partitions) == [0, 7]


def test_null_metadata_is_empty_and_long_metadata_is_refused(broker, billing):
    topic = broker.create()
    assert billing.commit(topic, {0: 1}, metadata="x" * 4096) == [OK]
    assert billing.commit(topic, {0: 2}, metadata=None) == [OK]
    assert billing.commit(topic, {0: 3}, metadata="x" * 4097) == [E.offset_metadata_too_large]
    (one,) = billing.fetch(topic).topics[0].partitions
    assert (one.committed_offset, one.metadata) == (2, "")


def test_an_unknown_partition_fails_alone(broker, billing):
    topic, unknown = broker.create(), E.unknown_topic_or_partition
    assert billing.commit(topic, {1: 5, 0: 5, -1: 5}) == [unknown, OK, unknown]
    assert billing.commit(Topic.unknown(), {0: 5}) == [unknown]
    assert billing.commit(Topic.unknown(), {0: 5}, 10) == [E.unknown_topic_id]
    assert billing.offsets() == {(topic.name, 0): 5}
    for version, error in {9: OK, 10: E.unknown_topic_id}.items():
        (one,) = billing.fetch(Topic.unknown(), version=version).topics[0].partitions
        assert (one.committed_offset, one.error_code) == (-1, error)


def test_several_groups_are_fetched_at_once(broker, billing, group_at):
    topic, other = broker.create(), group_at(broker.address)
    billing.commit(topic, {0: 1}), other.commit(topic, {0: 2})
    asked = [{"group_id": group.id, "topics": None} for group in (billing, other)]
    groups = broker.call("offset_fetch", 8, groups=asked).groups
    found = {each.group_id: each.topics[0].partitions[0].committed_offset for each in groups}
    assert found == {billing.id: 1, other.id: 2}


@pytest.mark.parametrize("id", ["", "grüße-\U0001f600"])
def test_any_group_id_can_commit(broker, group_at, id):
    topic, group = broker.create(), group_at(broker.address, id)
    assert group.commit(topic, {0: 3}) == [OK]
    assert group.offsets()[topic.name, 0] == 3
    assert (group.state(), group.delete()) == ("Empty", OK)


def test_only_the_current_generation_commits_to_a_live_group(broker, billing):
    topic, member = broker.create(), billing.member()
    member.generation = 1
    assert member.commit(topic, 1, version=8) == E.illegal_generation
    assert member.commit(topic, 1, version=9) == E.group_id_not_found
    member.join()
    assert member.commit(topic, 1) == E.rebalance_in_progress
    member.sync()
    assert member.commit(topic, 2) == OK
    assert member.commit(topic, 3, generation_id_or_member_epoch=2) == E.illegal_generation
    assert member.commit(topic, 3, generation_id_or_member_epoch=-1) == E.illegal_generation
    assert member.commit(topic, 3, member_id="stranger") == E.unknown_member_id
    assert billing.commit(topic, {0: 3}) == [E.unknown_member_id]
    assert billing.offsets() == {(topic.name, 0): 2}
    billing.member().start_join()
    billing.wait_for_size(2)
    assert member.commit(topic, 4) == OK


def test_a_recreated_topic_has_no_old_offsets(broker, billing):
    topic, kept = broker.create(), broker.create()
    billing.commit(topic, {0: 9}), billing.commit(kept, {0: 1})
    broker.delete(topic.name)
    wait_for(lambda: broker.describe(topic.name).error_code == E.unknown_topic_or_partition)
    again = broker.create(name=topic.name)
    assert billing.fetch(again, version=10).topics[0].partitions[0].committed_offset == -1
    assert billing.offsets() == {(kept.name, 0): 1}


def test_offsets_are_deleted_unless_the_group_reads_their_topic(broker, billing):
    read, unread = broker.create(), broker.create(2)
    assert billing.delete_offsets(read, 0) == (E.group_id_not_found, {})
    billing.commit(read, {0: 1}), billing.commit(unread, {0: 2, 1: 3})
    (member,) = billing.stable(1, protocols={"range": subscription(read.name)})
    assert billing.delete_offsets(read, 0) == (OK, {0: E.group_subscribed_to_topic})
    assert billing.delete_offsets(unread, 0, 2) == (OK, {0: OK, 2: E.unknown_topic_or_partition})
    member.leave()
    assert billing.delete_offsets(read, 0) == billing.delete_offsets(read, 0) == (OK, {0: OK})
    assert billing.offsets() == {(unread.name, 1): 3}


@pytest.mark.parametrize(
    ("protocol_type", "outcome"),
    [("connect", (E.non_empty_group, {})), ("consumer", (OK, {0: E.group_subscribed_to_topic}))],
)
def test_a_group_whose_topics_cannot_be_told_keeps_its_offsets(
    broker, billing, protocol_type, outcome
):
    billing.stable(1, protocol_type=protocol_type, protocols={"range": b"?"})
    assert billing.delete_offsets(broker.create(), 0) == outcome
