"""The new consumer protocol on the wire, where kcli and Apache Kafka must agree."""

import struct

import pytest
from kio.schema.errors import ErrorCode as E

from tests.broker.groups.consumers import Consumer, describe, partitions_in, settle
from tests.broker.groups.members import OK, subscription
from tests.support.tools import wait_for
from tests.support.wire.broker import Topic, new_name


@pytest.fixture
def orders(broker):
    return broker.create(4)


def test_a_partition_moves_only_after_its_owner_gave_it_up(billing, orders):
    (first,) = settle(Consumer(billing, orders), total=4)
    second, everything, epoch = Consumer(billing, orders), first.owned, first.epoch
    wait_for(lambda: second.beat() and first.beat(owned=everything) and len(first.owned) == 2)
    first.beat(owned=everything), second.beat()
    assert (first.epoch, second.epoch, second.owned) == (epoch, epoch + 1, set())
    assert describe(billing).group_state == "Reconciling"
    first.beat(), second.beat()
    assert (first.epoch, second.owned) == (epoch + 1, everything - first.owned)
    assert second.leave() == OK
    assert describe(billing).group_state == "Assigning"
    settle(first, total=4)


@pytest.mark.parametrize("version", [0, 1])
def test_a_group_is_described_and_listed(billing, orders, version):
    member = Consumer(billing, orders, id="" if version == 0 else None, rack_id="r")
    assert member.beat(version).member_id
    settle(member, total=4)
    group = describe(billing, version)
    (described,) = group.members
    assert (group.group_epoch, group.assignment_epoch, group.assignor_name) == (2, 2, "uniform")
    assert (described.member_id, described.rack_id, described.client_id) == (member.id, "r", "wire")
    assert (described.subscribed_topic_names, described.subscribed_topic_regex) == (
        (orders.name,),
        "",
    )
    assert partitions_in(described.assignment) == partitions_in(described.target_assignment)
    assert described.assignment.topic_partitions[0].topic_name == orders.name
    listed = billing.listed(types_filter=["Consumer"], states_filter=["stable"])
    assert (listed.group_type, listed.protocol_type) == ("consumer", "consumer")
    assert billing.listed(types_filter=["classic"]) is None
    assert (billing.state(), billing.describe(6).error_code) == ("Dead", E.group_id_not_found)


def test_an_unchanged_assignment_is_sent_only_to_a_full_request(billing, orders):
    (member,) = settle(Consumer(billing, orders), total=4)
    brief = {"subscribed_topic_names": None, "rebalance_timeout": -0.001, "topic_partitions": None}
    assert member.beat(**brief).assignment is None
    assert partitions_in(member.beat().assignment) == member.owned


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"member_id": ""}, E.invalid_request),
        ({"group_id": " "}, E.invalid_request),
        ({"instance_id": ""}, E.invalid_request),
        ({"rack_id": ""}, E.invalid_request),
        ({"rebalance_timeout": -0.001}, E.invalid_request),
        ({"topic_partitions": None}, E.invalid_request),
        ({"subscribed_topic_names": None}, E.invalid_request),
        ({"member_epoch": -2}, E.invalid_request),
        ({"member_epoch": -3}, E.invalid_request),
        ({"member_epoch": 1}, E.group_id_not_found),
        ({"member_epoch": -1}, E.group_id_not_found),
        ({"server_assignor": "fair"}, E.unsupported_assignor),
        ({"subscribed_topic_regex": "("}, E.invalid_regular_expression),
        ({"subscribed_topic_regex": r"(a)\1"}, E.invalid_regular_expression),
    ],
    ids=str,
)
def test_a_bad_heartbeat_is_refused_with_its_cause(billing, fields, error):
    response = Consumer(billing).call(**fields)
    assert (response.error_code, bool(response.error_message)) == (error, True)
    assert describe(billing).error_code == E.group_id_not_found


def test_only_the_current_epoch_and_a_harmless_previous_one_pass(broker, billing, orders):
    (member,) = settle(Consumer(billing, orders), total=4)
    old = member.epoch
    assert member.call(member_epoch=old + 1).error_code == E.fenced_member_epoch
    assert member.call(member_id="stranger").error_code == E.unknown_member_id
    later = broker.create()
    member.profile["subscribed_topic_names"].append(later.name)
    settle(member, total=5)
    foreign = {(Topic.unknown().id, 0)}
    assert member.call(member_epoch=old, owned=foreign).error_code == E.fenced_member_epoch
    assert member.call(member_epoch=old).member_epoch == old + 1
    assert member.call(member_epoch=old - 1).error_code == E.fenced_member_epoch


def test_members_follow_topics_that_are_created_grown_and_deleted(broker, billing):
    name = new_name()
    (member,) = settle(Consumer(billing, subscribed_topic_names=[name]), total=0)
    topic = broker.create(2, name=name)
    settle(member, total=2)
    assert broker.grow(name, 3).error_code == OK
    settle(member, total=3)
    assert member.indexes(topic) == [0, 1, 2]
    broker.delete(name)
    settle(member, total=0)


def test_a_regex_must_match_a_whole_name(broker, billing):
    prefix = new_name()
    matched, _ = broker.create(2, name=f"{prefix}-1"), broker.create(name=f"{prefix}-1x")
    (member,) = settle(Consumer(billing, subscribed_topic_regex=rf"{prefix}-\d"), total=2)
    assert member.indexes(matched) == [0, 1]
    assert billing.delete_offsets(matched, 0) == (OK, {0: E.group_subscribed_to_topic})
    member.profile["subscribed_topic_regex"] = ""
    settle(member, total=0)


def test_the_range_assignor_gives_like_topics_the_same_numbers(broker, billing):
    left, right = broker.create(3), broker.create(3)
    a, b = (Consumer(billing, left, right, id=id, server_assignor="range") for id in "ab")
    settle(a, b, total=6)
    assert (a.indexes(left), b.indexes(left)) == (a.indexes(right), b.indexes(right))
    assert sorted([len(a.owned), len(b.owned)]) == [2, 4]
    assert describe(billing).assignor_name == "range"


def test_a_static_member_restarts_without_a_rebalance(billing, orders):
    old, other = settle(
        Consumer(billing, orders, instance_id="a"), Consumer(billing, orders), total=4
    )
    new = Consumer(billing, orders, instance_id="a")
    assert new.call().error_code == E.unreleased_instance_id
    assert old.leave(-2) == OK
    other.beat(), new.beat()
    assert (new.owned, new.epoch, other.epoch) == (old.owned, old.epoch, old.epoch)
    assert old.call().error_code == E.fenced_instance_id
    assert billing.remove(("", "a"), ("", "b")) == [OK, E.unknown_member_id]
    settle(other, total=4)


def test_an_earlier_epoch_commits_only_what_the_member_has_had_since(broker, billing, orders):
    (member,) = settle(Consumer(billing, orders), total=4)
    old, later = member.epoch, broker.create()
    member.profile["subscribed_topic_names"].append(later.name)
    settle(member, total=5)
    assert member.commit(later, 0) == member.commit(orders, 0, epoch=old) == OK
    assert member.commit(later, 0, epoch=old) == E.stale_member_epoch
    assert member.commit(orders, 0, epoch=old - 1) == E.stale_member_epoch
    assert member.commit(orders, 0, epoch=old + 2) == E.stale_member_epoch
    assert member.commit(orders, 0, version=8) == E.unsupported_version
    assert (member.fetch(member.epoch), member.fetch(old)) == (OK, E.stale_member_epoch)
    stranger = Consumer(billing)
    assert stranger.commit(orders, 0, epoch=old) == stranger.fetch(old) == E.unknown_member_id


def test_only_an_empty_group_is_reset_or_deleted(billing, orders):
    (member,) = settle(Consumer(billing, orders), total=4)
    member.commit(orders, 0)
    assert billing.commit(orders, {0: 1}) == [E.unknown_member_id]
    assert billing.delete() == E.non_empty_group
    member.leave()
    assert describe(billing).group_state == "Empty"
    assert billing.commit(orders, {0: 1, 1: 2}) == [OK, OK]
    assert billing.delete_offsets(orders, 1) == (OK, {1: OK})
    assert billing.offsets() == {(orders.name, 0): 1}
    assert billing.delete() == OK
    assert (billing.listed(), billing.offsets()) == (None, {})


def test_an_empty_group_changes_its_kind_and_keeps_its_offsets(billing, orders):
    billing.commit(orders, {0: 5})
    assert describe(billing).error_code == E.group_id_not_found
    for _ in range(2):
        (member,) = settle(Consumer(billing, orders), total=4)
        assert billing.listed().group_type == "consumer"
        member.leave()
        (classic,) = billing.stable(1)
        assert billing.listed().group_type == "classic"
        classic.leave()
    assert billing.offsets() == {(orders.name, 0): 5}


def assignment(topic, *indexes):
    name = struct.pack(">h", len(topic.name)) + topic.name.encode()
    listed = struct.pack(f">{len(indexes) + 1}i", len(indexes), *indexes)
    return struct.pack(">hi", 0, 1) + name + listed + struct.pack(">i", -1)


def test_a_group_migrates_and_returns_while_a_classic_member_stays(billing, orders):
    classic = billing.member(protocols={"range": subscription(orders.name)})
    classic.join(), classic.sync({classic.id: assignment(orders, 0, 1, 2, 3)})
    new = Consumer(billing, orders)
    wait_for(lambda: new.beat() and classic.heartbeat() == E.rebalance_in_progress)
    assert (new.owned, classic.commit(orders, 1, version=8)) == (set(), OK)
    assert classic.join().leader == ""
    given = classic.sync().assignment
    settle(new, total=2)
    others = sorted({0, 1, 2, 3} - set(new.indexes(orders)))
    assert given in (assignment(orders, *others), assignment(orders, *others[::-1]))
    assert {m.member_id: m.member_type for m in describe(billing).members} == {
        classic.id: 0,
        new.id: 1,
    }
    assert classic.heartbeat() == OK
    assert (
        billing.member(protocols={"other": subscription()}).try_join().error_code
        == E.inconsistent_group_protocol
    )
    new.leave()
    assert (billing.listed().group_type, classic.heartbeat()) == (
        "classic",
        E.rebalance_in_progress,
    )
    assert classic.join().leader == classic.id


def test_a_group_that_is_not_of_consumers_does_not_migrate(billing, orders):
    (worker,) = billing.stable(1, protocol_type="connect")
    assert Consumer(billing, orders).call().error_code == E.group_id_not_found
    assert worker.heartbeat() == OK
