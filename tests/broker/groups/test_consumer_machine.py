"""Consumer groups under a clock and a log that the test controls."""

import random
import uuid

import pytest
from kio.schema.errors import ErrorCode as E

from kcli.broker.groups.consumer.assignors import SubscribedTopic, assign_ranges, assign_uniformly
from kcli.broker.groups.consumer.group import ConsumerGroupMember
from kcli.protocol.consumer_group_records import MemberValue
from kcli.protocol.errors import ErrorCode
from tests.broker.groups.consumers import Consumer, describe, settle
from tests.broker.groups.members import OK, subscription
from tests.broker.groups.simulation import Simulation


def ids(group):
    return {member.member_id for member in describe(group).members}


def test_a_silent_member_is_dropped_when_its_session_ends(sim):
    group, topic = sim.group(), sim.create(2)
    silent, alive = settle(Consumer(group, topic), Consumer(group, topic), total=2)
    sim.clock.advance(44.9), alive.beat()
    assert ids(group) == {silent.id, alive.id}
    sim.clock.advance(0.1)
    assert silent.call().error_code == E.unknown_member_id
    settle(alive, total=2)


@pytest.mark.parametrize("fail_over", [False, True])
def test_a_member_that_will_not_revoke_is_dropped(sim, fail_over):
    group, topic = sim.group(), sim.create(2)
    (stubborn,) = settle(Consumer(group, topic, rebalance=5), total=2)
    patient, everything = Consumer(group, topic), stubborn.owned
    patient.beat(), stubborn.beat()
    if fail_over:
        sim.clock.advance(3), sim.fail_over()
    sim.clock.advance(4.9), stubborn.beat(owned=everything)
    sim.clock.advance(0.1)
    assert ids(group) == {patient.id}


def test_a_static_member_that_stays_away_loses_its_place(sim):
    group, topic = sim.group(), sim.create(2)
    away, other = settle(Consumer(group, topic, instance_id="a"), Consumer(group, topic), total=2)
    away.leave(-2), sim.clock.advance(44)
    assert (other.beat().heartbeat_interval.total_seconds(), len(other.owned)) == (1, 1)
    sim.clock.advance(1)
    settle(other, total=2)


def test_members_call_often_only_during_a_rebalance(sim):
    group, topic = sim.group(), sim.create(2)
    first, second = Consumer(group, topic), Consumer(group, topic)
    order = (first, second, first, first, second, first)
    intervals = [member.beat().heartbeat_interval.total_seconds() for member in order]
    assert intervals == [1, 0.1, 0.1, 0.1, 1, 1]


def test_a_steady_heartbeat_writes_nothing(sim):
    (member,) = settle(Consumer(sim.group(), sim.create(2)), total=2)
    size = len(sim.writer.log)
    sim.create(name="other"), member.beat()
    assert len(sim.writer.log) == size


def test_a_regex_takes_in_new_topics_and_cannot_stall_the_broker(sim):
    member = Consumer(sim.group(), subscribed_topic_regex="(a+)+b")
    settle(member, total=0)
    sim.create(name="a" * 249), sim.create(3, name="aab")
    settle(member, total=3)


def test_an_answer_waits_for_replication(sim):
    member = Consumer(sim.group(), sim.create())
    sim.writer.lagging = True
    member.send(), member.send()
    assert member.link.is_silent()
    sim.fail_over()
    assert [member.link.receive().error_code for _ in range(2)] == [E.not_coordinator] * 2
    assert member.group.listed() is None


def test_a_refused_write_changes_nothing_and_a_due_eviction_is_retried(sim):
    group, topic = sim.group(), sim.create(2)
    settle(Consumer(group, topic), total=2)
    before, sim.writer.refusal = describe(group), ErrorCode.NOT_ENOUGH_REPLICAS
    assert Consumer(group, topic).call().error_code == E.coordinator_not_available
    sim.clock.advance(50)
    assert describe(group) == before
    sim.writer.refusal = ErrorCode.NONE
    sim.clock.advance(1)
    assert (describe(group).group_state, sim.clock.is_idle()) == ("Empty", True)


def test_the_settings_limit_size_and_assignors():
    sim = Simulation({"group.consumer.max.size": 1, "group.consumer.assignors": "range"})
    group, topic = sim.group(), sim.create()
    (member,) = settle(Consumer(group, topic, instance_id="a"), total=1)
    assert describe(group).assignor_name == "range"
    assert member.call(server_assignor="uniform").error_code == E.unsupported_assignor
    assert Consumer(group, topic).call().error_code == E.group_max_size_reached
    member.leave(-2)
    settle(Consumer(group, topic, instance_id="a"), total=1)


@pytest.mark.parametrize(
    ("policy", "upgrades", "downgrades"),
    [
        ("bidirectional", True, True),
        ("upgrade", True, False),
        ("downgrade", False, True),
        ("disabled", False, False),
    ],
)
def test_the_migration_policy(policy, upgrades, downgrades):
    sim = Simulation({"group.consumer.migration.policy": policy})
    old, new, topic = sim.group("old"), sim.group("new"), sim.create()
    classic = old.member()
    classic.join(), classic.sync()
    response = Consumer(old, topic).call()
    assert (response.error_code == OK) is upgrades
    assert upgrades or policy in response.error_message
    (member,) = settle(Consumer(new, topic), total=1)
    joined = new.member(version=3).join().error_code
    assert joined == (E.inconsistent_group_protocol if policy == "disabled" else OK)
    member.leave(), sim.fail_over()
    assert new.listed().group_type == ("classic" if downgrades else "consumer")


def test_an_upgrade_answers_the_joins_that_were_parked(sim):
    group, topic = sim.group(), sim.create(3)
    first, second = (group.member(protocols={"range": subscription("orders")}) for _ in range(2))
    first.join(), first.sync(), second.start_join()
    new = Consumer(group, topic)
    new.beat()
    assert second.joined().error_code == E.rebalance_in_progress
    for classic in (first, second):
        assert classic.join().error_code == classic.sync().error_code == OK
    settle(new, total=1)


@pytest.mark.parametrize("step", ["join", "sync"])
def test_a_classic_member_that_does_not_follow_is_dropped(sim, step):
    group, topic = sim.group(), sim.create(2)
    (new,) = settle(Consumer(group, topic), total=2)
    classic = group.member(rebalance=5)
    classic.join()
    if step == "join":
        classic.sync(), sim.grow(topic.name, 3)
        assert classic.heartbeat() == E.rebalance_in_progress
    sim.clock.advance(5)
    assert ids(group) == {new.id}


@pytest.mark.parametrize("field", ["member_id", "group_id", "subscribed_topic_regex"])
def test_a_name_as_long_as_a_key_allows_survives_a_failover(sim, field):
    assert Consumer(sim.group()).call(**{field: "a" * 32767}).error_code == OK
    sim.fail_over()
    assert len(sim.groups.all_groups()[0].members) == 1


class World:
    """Members that join, leave, fall silent and lose answers, while topics and leaders change."""

    def __init__(self, seed):
        self.random, self.sim = random.Random(seed), Simulation()
        self.group, self.members, self.joined = self.sim.group(), [], 0
        self.sizes = {"a": 5, "b": 3, "c": 1}
        for name, size in self.sizes.items():
            self.sim.create(size, name=name)

    def subscription(self):
        names = self.random.sample("abc", self.random.randint(1, 3))
        regex = self.random.choice(["", "", "[ab]"])
        return {"subscribed_topic_names": names, "subscribed_topic_regex": regex}

    def join(self):
        self.joined += 1
        choices = {
            "server_assignor": self.random.choice([None, None, "range"]),
            "instance_id": self.random.choice([None, f"i{self.joined}"]),
        }
        self.members.append(
            Consumer(self.group, id=f"m{self.joined}", **choices, **self.subscription())
        )

    def beat(self, member, *, is_lost=False):
        response = member.call()
        if response.error_code in (E.fenced_member_epoch, E.unknown_member_id):
            member.epoch, member.owned = 0, set()
        elif not is_lost:
            member.obey(response)
            known = ids(self.group)
            held = [each for other in self.members if other.id in known for each in other.owned]
            assert len(held) == len(set(held)), "a partition has two owners"

    def leave(self, member):
        restarts = member.profile["instance_id"] and self.random.random() < 0.7
        self.members.remove(member)
        member.leave(-2 if restarts else -1)
        if restarts:
            self.members.append(Consumer(self.group, id=f"{member.id}+", **member.profile))

    def change_topic(self):
        name = self.random.choice("abc")
        self.sizes[name] += 1
        if self.random.random() < 0.5:
            self.sim.grow(name, self.sizes[name])
        else:
            self.sim.delete(name), self.sim.create(self.sizes[name], name=name)

    def fail_over(self):
        def state():
            groups = self.sim.groups.all_groups()
            return [
                (g.epoch, g.assignment_epoch, g.metadata_hash, g.resolved_regexes, g.members)
                for g in groups
            ]

        before = state()
        self.sim.fail_over()
        assert state() == before

    def step(self):
        member = self.random.choice(self.members)
        moves = {
            (lambda: self.beat(member)): 30,
            (lambda: self.beat(member, is_lost=True)): 4,
            (lambda: member.profile.update(self.subscription())): 1,
            (lambda: self.leave(member)): 2,
            (lambda: self.sim.clock.advance(self.random.choice([1, 20]))): 2,
            self.join: 2,
            self.change_topic: 1,
            self.fail_over: 2,
        }
        self.random.choices(list(moves), moves.values())[0]()


@pytest.mark.parametrize("seed", range(12))
def test_no_partition_has_two_owners_the_log_has_everything_and_the_group_settles(seed):
    world = World(seed)
    for _ in range(200):
        world.step() if world.members else world.join()
    world.join()
    for member in world.members:
        member.profile["subscribed_topic_names"] = list("abc")
    for _ in range(8):
        world.sim.clock.advance(8)
        for member in world.members:
            world.beat(member)
    settle(*world.members, total=sum(world.sizes.values()))


def targets(assign, current, demands):
    members = {
        id: ConsumerGroupMember(id, MemberValue(), target=tuple(held))
        for id, held in current.items()
    }
    result = assign(members, demands)
    for topic_id, size, subscribers in demands:
        owners = [(index, id) for id, held in result.items() for t, index in held if t == topic_id]
        assert sorted(index for index, _ in owners) == list(range(size))
        assert {id for _, id in owners} <= set(subscribers)
    return result


@pytest.mark.parametrize("seed", range(30))
def test_the_uniform_assignor_is_even_and_moves_the_fewest_partitions(seed):
    rng, current = random.Random(seed), {}
    sizes = {uuid.UUID(int=n).bytes: rng.randint(1, 12) for n in range(rng.randint(1, 5))}
    for _ in range(10):
        names = sorted(rng.sample("abcdefgh", rng.randint(1, 8)))
        before = {id: current.get(id, []) for id in names}
        demands = [SubscribedTopic(id, size, tuple(names)) for id, size in sizes.items()]
        current = targets(assign_uniformly, before, demands)
        share, extra = divmod(sum(sizes.values()), len(names))
        assert {len(held) for held in current.values()} <= {share, share + 1}
        loads = sorted(map(len, before.values()), reverse=True)
        most = sum(min(load, share + (rank < extra)) for rank, load in enumerate(loads))
        assert sum(len(set(before[id]) & set(current[id])) for id in names) == most


@pytest.mark.parametrize("seed", range(30))
def test_unlike_subscriptions_leave_no_move_that_would_even_the_load(seed):
    rng, current = random.Random(seed), {id: [] for id in "abcde"}
    for _ in range(5):
        demands = [
            SubscribedTopic(
                bytes([n]), rng.randint(1, 9), tuple(sorted(rng.sample("abcde", rng.randint(1, 5))))
            )
            for n in range(4)
        ]
        targets(assign_ranges, current, demands)
        current = targets(assign_uniformly, current, demands)
        for held in current.values():
            for topic_id, _ in held:
                assert len(held) <= 1 + min(
                    len(current[id]) for id in demands[topic_id[0]].subscribers
                )
