"""Describing, listing and deleting groups, over the wire."""

import pytest
from kio.schema.errors import ErrorCode as E

from kcli.protocol.group_records import OFFSETS_TOPIC
from tests.broker.groups.members import OK, Group
from tests.support.tools import wait_for
from tests.support.wire.broker import LATEST, Broker, Topic


@pytest.mark.parametrize("version", range(7))
def test_a_stable_group_is_described_in_full(billing, version):
    (member,) = billing.stable(1, instance="a", protocols={"range": b"wish"})
    group = billing.describe(version, include_authorized_operations=True)
    assert (group.error_code, group.group_state) == (OK, "Stable")
    assert (group.protocol_type, group.protocol_data) == ("consumer", "range")
    (one,) = group.members
    assert (one.member_id, one.client_id, one.client_host) == (member.id, "wire", "/127.0.0.1")
    assert (one.member_metadata, one.member_assignment) == (b"wish", member.id.encode())
    if version >= 4:
        assert (one.group_instance_id, group.authorized_operations) == ("a", 3400)


def test_a_rebalancing_group_shows_its_old_assignment_and_no_protocol(billing):
    (member,) = billing.stable(1)
    member.join()
    group = billing.describe()
    assert (group.group_state, group.protocol_data) == ("CompletingRebalance", "")
    (one,) = group.members
    assert (one.member_metadata, one.member_assignment) == (b"", member.id.encode())


def test_a_missing_group_is_dead(billing):
    old, new = billing.describe(5), billing.describe(6)
    assert (old.error_code, old.group_state) == (OK, "Dead")
    assert (new.error_code, new.group_state) == (E.group_id_not_found, "Dead")
    assert billing.id in new.error_message


def test_groups_are_listed_by_state_and_type(billing):
    assert billing.listed() is None
    billing.stable(1)
    listed = billing.listed()
    assert (listed.group_state, listed.group_type) == ("Stable", "classic")
    assert billing.listed(0).protocol_type == "consumer"
    assert billing.listed(states_filter=["empty", "STABLE"], types_filter=["Classic"])
    assert not billing.listed(states_filter=["Empty"])
    assert not billing.listed(types_filter=["consumer"])


def test_a_group_that_only_commits_has_no_protocol_type(broker, billing):
    billing.commit(broker.create(), {0: 1})
    assert (billing.listed().protocol_type, billing.listed().group_state) == ("", "Empty")


@pytest.mark.parametrize("version", range(3))
def test_only_an_empty_group_is_deleted_and_its_offsets_go_too(broker, billing, version):
    assert billing.delete(version) == E.group_id_not_found
    (member,) = billing.stable(1)
    member.commit(broker.create(), 5)
    assert billing.delete(version) == E.non_empty_group
    member.leave()
    assert billing.delete(version) == OK
    assert (billing.listed(), billing.state(), billing.offsets()) == (None, "Dead", {})
    assert billing.member().join().generation_id == 1


@pytest.mark.parametrize(
    "cluster", ["bootstrap3", pytest.param("apache3", marks=pytest.mark.oracle)]
)
def test_other_brokers_are_not_the_coordinator(request, cluster, group_at):
    with Broker(request.getfixturevalue(cluster).split(",")[0]) as broker:
        topic, right = broker.create(), group_at(broker.address)
        address = next(a for a in broker.addresses().values() if a != right.link.address)
    with Broker(address) as link:
        wait_for(lambda: link.describe(topic.name).error_code == OK)
        group = Group(right.id, lambda: link)
        member = group.member()
        assert {
            member.try_join().error_code,
            member.sync().error_code,
            member.heartbeat(),
            member.leave(),
            member.commit(topic, 1),
            group.fetch(topic, version=1).topics[0].partitions[0].error_code,
            group.fetch(topic, version=7).error_code,
            group.fetch(topic, version=10).error_code,
            group.delete_offsets(topic, 0)[0],
            group.describe().error_code,
            group.delete(),
        } == {E.not_coordinator}


def test_a_group_is_in_the_partition_that_javas_hash_gives(broker, group_at):
    # These ids hash to Integer.MIN_VALUE, to a negative number, and through a surrogate pair.
    topic = broker.create()
    for id, index in {"polygenelubricants": 0, "billing": 9, "\U0001f600": 49}.items():
        group = group_at(broker.address, id)
        offsets = Topic(OFFSETS_TOPIC, broker.describe(OFFSETS_TOPIC).topic_id)
        end = broker.list_offset(offsets, LATEST, index).offset
        assert group.commit(topic, {0: 1}) == [OK]
        assert topic.name.encode() in broker.fetch(offsets, end, index).records
