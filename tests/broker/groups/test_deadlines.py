"""Each timeout, to the millisecond, on a fake clock."""

import pytest
from kio.schema.errors import ErrorCode as E

from tests.broker.groups.members import OK
from tests.broker.groups.simulation import Simulation

TICK = 0.001


def holds_for(sim, seconds, condition):
    sim.clock.advance(seconds - TICK)
    assert condition()
    sim.clock.advance(TICK)
    assert not condition()


@pytest.mark.parametrize("instance", [None, "a"])
def test_a_silent_member_goes_when_its_session_ends_and_no_timer_is_left(sim, instance):
    group = sim.group()
    group.stable(1, session=10, instance=instance)
    holds_for(sim, 10, group.member_ids)
    assert group.state() == "Empty"
    assert sim.clock.is_idle()


def test_heartbeats_and_commits_both_renew_a_session(sim):
    group, topic = sim.group(), sim.create()
    (member,) = group.stable(1, session=10)
    for renew in (member.heartbeat, lambda: member.commit(topic, 1)):
        sim.clock.advance(9)
        assert renew() == OK
    sim.clock.advance(5)
    assert member.heartbeat(generation_id=0) == E.illegal_generation
    holds_for(sim, 5, group.member_ids)


def test_a_parked_member_outlives_its_session_until_the_longest_rebalance_timeout(sim):
    group = sim.group()
    waiting, slow = group.form(group.member(session=6, rebalance=1), group.member(session=99))
    waiting.start_join()
    holds_for(sim, 30, waiting.link.is_silent)
    assert len(waiting.joined().members) == 1
    assert slow.heartbeat() == E.unknown_member_id
    waiting.sync()
    holds_for(sim, 6, group.member_ids)


def test_version_0_uses_its_session_timeout_for_rebalances(sim):
    group = sim.group()
    first, second = group.stable(2, version=0, session=20)
    first.start_join()
    sim.clock.advance(15)
    assert second.heartbeat() == E.rebalance_in_progress
    holds_for(sim, 5, first.link.is_silent)


def test_a_dead_member_ends_the_wait_before_the_rebalance_timeout(sim):
    first, _ = sim.group().stable(2, session=10, rebalance=300)
    first.start_join()
    holds_for(sim, 10, first.link.is_silent)


def test_a_leader_that_never_syncs_is_replaced(sim):
    group = sim.group()
    leader, follower = group.stable(2, session=99, rebalance=20)
    leader.start_join()
    follower.join(), leader.joined()
    follower.start_sync()
    holds_for(sim, 20, follower.link.is_silent)
    assert follower.link.receive().error_code == E.rebalance_in_progress
    assert follower.join().leader == follower.id


def test_a_new_member_waits_five_minutes_at_most(sim):
    group = sim.group()
    group.stable(1, session=1000, rebalance=1000)
    newcomer = group.member()
    newcomer.start_join()
    holds_for(sim, 300, newcomer.link.is_silent)
    assert newcomer.joined().error_code == E.unknown_member_id


def test_an_unused_id_lapses_with_its_session(sim):
    group = sim.group()
    (member,) = group.stable(1)
    group.member(session=7).get_id()
    member.start_join()
    holds_for(sim, 7, member.link.is_silent)


@pytest.mark.parametrize(
    ("arrivals", "ends"), [([], 3), ([1], 6), ([1, 2], 6), ([2, 5], 9), ([2, 5, 8], 10)]
)
def test_an_empty_group_waits_again_while_members_keep_coming(arrivals, ends):
    sim = Simulation({"group.initial.rebalance.delay.ms": 3000})
    group = sim.group()
    first = group.member(rebalance=10)
    first.start_join()
    for second in arrivals:
        sim.clock.advance(second - sim.clock.ms / 1000)
        group.member(rebalance=10).start_join()
    holds_for(sim, ends - sim.clock.ms / 1000, first.link.is_silent)
    assert len(first.joined().members) == 1 + len(arrivals)


def test_silent_static_members_hold_a_rebalance_until_their_sessions_end(sim):
    group = sim.group()
    _, leaver = group.form(group.member(instance="a", session=100), group.member())
    leaver.leave()
    holds_for(sim, 100, lambda: group.state() == "PreparingRebalance")
    assert group.state() == "Empty"


def test_a_suspended_coordinator_gives_its_members_a_new_session(sim):
    group = sim.group()
    group.stable(2, session=10)
    sim.clock.ms += 3_600_000
    holds_for(sim, 10, group.member_ids)


def test_a_repeated_join_or_sync_frees_the_earlier_one(sim):
    leader, follower = sim.group().stable(2)
    leader.start_join(), leader.start_join()
    assert leader.joined().error_code == E.rebalance_in_progress
    follower.join(), leader.joined()
    follower.start_sync(), follower.start_sync()
    assert follower.link.receive().error_code == E.rebalance_in_progress
    leader.sync()
    assert follower.link.receive().error_code == OK


def test_a_full_group_refuses_members_and_a_lowered_limit_sheds_them():
    sim = Simulation({"group.max.size": 2})
    group = sim.group()
    first, second = group.stable(2)
    assert group.member().try_join().error_code == E.group_max_size_reached
    assert group.state() == "Stable"
    sim.groups.config.group_max_size = 1
    sim.fail_over()
    second.start_join()
    assert first.try_join().error_code == E.group_max_size_reached
    assert [each.member_id for each in second.joined().members] == [second.id]
