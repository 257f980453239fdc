"""Joining, syncing and leaving, over the wire."""

import pytest
from kio.schema.errors import ErrorCode as E

from tests.broker.groups.members import OK, subscription
from tests.support.tools import wait_for


@pytest.mark.parametrize("version", range(10))
def test_a_member_lives_through_every_version(billing, version):
    member = billing.member(version=version, protocols={"range": b"mine"})
    joined = member.join()
    assert (joined.error_code, joined.generation_id, joined.protocol_name) == (OK, 1, "range")
    assert joined.leader == member.id
    assert member.id.startswith("wire-")
    assert [(each.member_id, each.metadata) for each in joined.members] == [(member.id, b"mine")]
    names = {"protocol_type": "consumer", "protocol_name": "range"}
    synced = member.sync({member.id: b"share"}, min(version, 5), **names)
    assert (synced.error_code, synced.assignment) == (OK, b"share")
    assert member.heartbeat(min(version, 4)) == OK
    assert member.leave(min(version, 5)) == OK
    assert member.leave(min(version, 5)) == E.unknown_member_id
    assert billing.state() == "Empty"
    assert billing.member().join().generation_id == 3


@pytest.mark.parametrize(("version", "protocol_name"), [(4, ""), (6, ""), (7, None)])
def test_a_new_member_must_come_back_with_its_id(billing, version, protocol_name):
    first = billing.member(version=version).try_join()
    assert (first.error_code, first.generation_id) == (E.member_id_required, -1)
    assert (first.protocol_name, first.leader, first.members) == (protocol_name, "", ())
    assert (billing.state(), billing.member_ids()) == ("Empty", set())


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"session": 5.999}, E.invalid_session_timeout),
        ({"session": 1800.001}, E.invalid_session_timeout),
        ({"protocols": {}}, E.inconsistent_group_protocol),
        ({"protocol_type": ""}, E.inconsistent_group_protocol),
    ],
)
def test_a_bad_join_is_refused(billing, options, error):
    assert billing.member(**options).try_join().error_code == error


def test_a_group_needs_a_name(broker, group_at):
    member = group_at(broker.address, "").member()
    errors = member.try_join().error_code, member.sync().error_code, member.heartbeat()
    assert {*errors, member.leave()} == {E.invalid_group_id}


@pytest.mark.parametrize("exists", [False, True])
def test_a_stranger_is_unknown(billing, exists):
    members = billing.stable(1) if exists else ()
    stranger = billing.member()
    stranger.id, stranger.generation = "stranger", 1
    errors = stranger.try_join().error_code, stranger.sync().error_code, stranger.heartbeat()
    assert {*errors, stranger.leave(2), stranger.leave(5)} == {E.unknown_member_id}
    assert billing.member_ids() == {member.id for member in members}


def test_a_second_member_starts_a_rebalance(billing):
    (first,) = billing.stable(1)
    second = billing.member()
    second.start_join()
    wait_for(lambda: first.heartbeat() == E.rebalance_in_progress)
    assert first.sync().error_code == E.rebalance_in_progress
    assert billing.state() == "PreparingRebalance"
    leading, following = first.join(), second.joined()
    assert leading.generation_id == following.generation_id == 2
    assert leading.leader == following.leader == first.id
    assert {each.member_id for each in leading.members} == {first.id, second.id}
    assert following.members == ()
    assert (billing.state(), first.heartbeat()) == ("CompletingRebalance", OK)
    second.start_sync()
    assert second.link.is_silent()
    assert first.sync({second.id: b"all", "stranger": b"?"}).assignment == b""
    assert second.link.receive().assignment == b"all"
    assert second.sync().assignment == b"all"
    assert second.heartbeat(generation_id=1) == E.illegal_generation
    assert second.sync(generation_id=3).error_code == E.illegal_generation


def test_a_parked_sync_hears_of_the_next_rebalance(billing):
    leader, follower = billing.stable(2)
    leader.start_join()
    wait_for(lambda: billing.state() == "PreparingRebalance")
    follower.join(), leader.joined()
    follower.start_sync()
    assert leader.leave() == OK
    assert follower.link.receive().error_code == E.rebalance_in_progress
    assert follower.join().leader == follower.id


def test_only_a_change_or_the_leader_makes_a_rejoin_rebalance(billing):
    leader, follower = billing.stable(2)
    again = follower.join()
    assert (again.generation_id, again.leader, billing.state()) == (2, leader.id, "Stable")
    follower.protocols = {"range": subscription("more")}
    follower.start_join()
    wait_for(lambda: leader.heartbeat() == E.rebalance_in_progress)
    assert leader.join().generation_id == follower.joined().generation_id == 3
    repeated = leader.join()
    assert (repeated.generation_id, len(repeated.members)) == (3, 2)


def test_the_protocol_is_the_favourite_of_those_that_all_support(billing):
    def member(*names):
        return billing.member(protocols={name: name.encode() for name in names})

    billing.form(member("a", "b", "c"), member("d", "c", "b"), member("c", "a", "b"))
    described = billing.describe()
    assert described.protocol_data == "c"
    assert {each.member_metadata for each in described.members} == {b"c"}
    assert member("a", "d").try_join().error_code == E.inconsistent_group_protocol
    other_type = billing.member(protocol_type="connect", protocols={"c": b""})
    assert other_type.try_join().error_code == E.inconsistent_group_protocol
    assert billing.state() == "Stable"


def test_an_emptied_group_takes_another_protocol_type(billing):
    billing.stable(1)[0].leave()
    assert billing.describe().protocol_type == "consumer"
    assert billing.member(protocol_type="connect").join().protocol_type == "connect"


@pytest.mark.parametrize("names", [("other", "range"), ("consumer", "other"), (None, None)])
def test_a_sync_for_another_protocol_is_refused(billing, names):
    (member,) = billing.stable(1)
    synced = member.sync(version=5, protocol_type=names[0], protocol_name=names[1])
    assert synced.error_code == E.inconsistent_group_protocol


def test_a_member_that_does_not_rejoin_is_removed(billing):
    (gone,) = billing.stable(1, rebalance=2)
    newcomer = billing.member(rebalance=2)
    assert [each.member_id for each in newcomer.join().members] == [newcomer.id]
    assert gone.heartbeat() == E.unknown_member_id


def test_a_member_that_never_syncs_is_removed(billing):
    (leader,) = billing.stable(1, rebalance=2)
    idle = billing.member(rebalance=2)
    idle.start_join()
    billing.wait_for_size(2)
    leader.join(), idle.joined()
    assert leader.sync().error_code == OK
    wait_for(lambda: idle.heartbeat() == E.unknown_member_id)
    assert leader.heartbeat() == E.rebalance_in_progress
    assert len(leader.join().members) == 1


def test_an_id_that_is_never_used_lapses_and_the_group_goes_on(billing):
    (member,) = billing.stable(1)
    absent = billing.member(session=6)
    absent.get_id()
    member.start_join()
    assert member.link.is_silent()
    assert len(member.joined().members) == 1
    assert absent.try_join().error_code == E.unknown_member_id


def test_version_0_waits_as_long_as_its_session_for_the_others(billing):
    (first,) = billing.stable(1, version=0)
    second = billing.member(version=0)
    second.start_join()
    billing.wait_for_size(2)
    assert second.link.is_silent(0.5)
    assert len(first.join().members) == 2


@pytest.mark.parametrize("version", [5, 9])
@pytest.mark.parametrize("leads", [False, True])
def test_a_static_members_restart_causes_no_rebalance(billing, leads, version):
    members = billing.form(billing.member(instance="a"), billing.member(instance="b"))
    old, other = members if leads else members[::-1]
    new = billing.member(instance=old.instance, version=version)
    joined = new.try_join()
    assert (joined.error_code, joined.generation_id) == (OK, other.generation)
    assert new.id.startswith(f"{old.instance}-")
    if leads and version == 9:
        assert (joined.leader, joined.skip_assignment, len(joined.members)) == (new.id, True, 2)
    else:
        assert (joined.leader, joined.members) == (members[0].id, ())
    assert new.sync().assignment == old.id.encode()
    assert (other.heartbeat(), billing.member_ids()) == (OK, {new.id, other.id})


def test_a_restarted_static_member_is_described_as_it_now_is(billing):
    billing.stable(1, instance="a")
    new = billing.member(instance="a", protocols={"range": b"changed"})
    new.link.client_id = "renamed"
    assert new.try_join().generation_id == 1
    (described,) = billing.describe().members
    assert (described.client_id, described.member_metadata) == ("wire", b"changed")


def test_the_old_self_of_a_static_member_is_fenced(broker, billing):
    topic = broker.create()
    old, other = billing.form(billing.member(instance="a"), billing.member())
    old.start_join()
    wait_for(lambda: billing.state() == "PreparingRebalance")
    new = billing.member(instance="a")
    new.start_join()
    errors = old.joined().error_code, old.try_join().error_code, old.sync().error_code
    assert {*errors, old.heartbeat(), old.commit(topic, 1), old.leave(5)} == {E.fenced_instance_id}
    assert other.join().leader == new.joined().member_id


def test_a_static_member_that_prefers_another_protocol_rebalances(billing):
    billing.stable(1, instance="a", protocols={"x": b"", "y": b""})
    joined = billing.member(instance="a", protocols={"y": b""}).try_join()
    assert (joined.generation_id, joined.protocol_name) == (2, "y")


def test_a_silent_static_member_keeps_its_place_but_not_the_lead(billing):
    (silent,) = billing.stable(1, instance="a", rebalance=2)
    newcomer = billing.member(rebalance=2)
    joined = newcomer.join()
    assert joined.leader == newcomer.id
    assert {each.member_id for each in joined.members} == {silent.id, newcomer.id}


def test_members_are_removed_by_either_id_in_one_request(billing):
    a, _, c = billing.form(*(billing.member(instance=name) for name in ("a", "b", None)))
    invited = billing.member()
    invited.get_id()
    leavers = ("", "b"), (c.id, "a"), (c.id, None), ("", "z"), ("", None), (invited.id, None)
    unknown = E.unknown_member_id
    assert billing.remove(*leavers) == [OK, E.fenced_instance_id, OK, unknown, unknown, OK]
    assert len(a.join().members) == 1


@pytest.mark.parametrize(("size", "state"), [(0, "Empty"), (1, "PreparingRebalance")])
def test_giving_an_unused_id_back_counts_as_leaving(billing, size, state):
    for _ in range(size):
        billing.stable(1)
    invited = billing.member()
    invited.get_id()
    assert (invited.leave(), billing.state()) == (OK, state)
