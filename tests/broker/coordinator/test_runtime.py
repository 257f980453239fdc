"""The runtime under a coordinator of the test's own, which is only a shard."""

import pytest

from kcli.broker.coordinator.runtime import CoordinatorRuntime
from kcli.broker.coordinator.shard import CoordinatorShard
from kcli.broker.coordinator.timer import CoordinatorTimer
from kcli.protocol.errors import ErrorCode
from tests.broker.groups.simulation import Clock, FakePartitionWriter
from tests.broker.transactions.test_seeded import image_of

LEASE_MS, COMMIT_TIMEOUT_MS = 10_000, 2000


class LeaseShard(CoordinatorShard):
    """Keeps each value for a while."""

    def __init__(self, context):
        self.context, self.values = context, {}

    def replay(self, key, value):
        self.values[key.decode()] = value

    def on_loaded(self):
        for key in self.values:
            self.renew(key)

    def put(self, key, value):
        if not (error := self.context.append([(key.encode(), value)])):
            self.values[key] = value
            self.renew(key)
        return self.context.committed(error)

    def renew(self, key):
        self.context.timer.schedule(key, self.context.clock.now_ms() + LEASE_MS, self.expire)

    def expire(self, key, late_ms):
        if not self.context.append([(key.encode(), None)]):
            del self.values[key]


class World:
    """Of the two partitions, "b" is in the first and "a" in the second."""

    def __init__(self):
        self.clock, self.writers = Clock(), [FakePartitionWriter(), FakePartitionWriter()]
        image = image_of(leases=2)
        self.runtime = CoordinatorRuntime(
            "leases", self.clock, image, LeaseShard, COMMIT_TIMEOUT_MS
        )
        for index, writer in enumerate(self.writers):
            self.runtime.elect(index, writer)

    def put(self, key, value):
        return self.runtime.shard_for(key).put(key, value)

    def fail_over(self, index):
        self.runtime.resign(index)
        old = self.writers[index]
        self.writers[index] = FakePartitionWriter(old.log[: old.committed])
        self.runtime.elect(index, self.writers[index])


@pytest.fixture
def world():
    return World()


def test_the_next_shard_has_the_last_value_of_each_key_and_its_timers(world):
    world.put("b", b"expires")
    world.clock.advance(9)
    world.put("d", b"old"), world.put("d", b"new")
    world.clock.advance(1)
    world.fail_over(0)
    shard = world.runtime.shard_for("d")
    assert shard.values == {"d": b"new"}
    world.clock.advance(10)
    assert shard.values == {}


def test_a_reply_waits_for_the_commit_of_its_own_partition_only(world):
    world.writers[0].lagging = True
    slow, quick = world.put("b", b"1"), world.put("a", b"1")
    assert (slow.done, quick.value) == (False, ErrorCode.NONE)
    world.writers[0].catch_up()
    assert slow.value is ErrorCode.NONE


def test_a_reply_waits_no_longer_than_the_commit_timeout(world):
    world.writers[0].lagging = True
    reply = world.put("b", b"1")
    world.clock.advance(1.999)
    assert not reply.done
    world.clock.advance(0.001)
    assert reply.value is ErrorCode.COORDINATOR_NOT_AVAILABLE


def test_an_unloaded_shard_has_no_replies_or_timers_left(world):
    world.writers[0].lagging = True
    shard, reply = world.runtime.shard_for("b"), world.put("b", b"1")
    world.runtime.resign(0)
    assert reply.value is world.runtime.shard_for("b") is ErrorCode.NOT_COORDINATOR
    assert world.clock.is_idle()
    world.writers[0].catch_up()
    assert shard.context.committed().value is ErrorCode.NOT_COORDINATOR


def test_a_damaged_partition_spoils_a_listing_but_not_the_other_partitions(world):
    world.put("b", b"1"), world.put("a", b"2")
    sound = world.writers[0].log[0]
    world.writers[0].log[0] = sound[:-1]
    world.fail_over(0)
    unavailable = ErrorCode.COORDINATOR_NOT_AVAILABLE
    assert world.runtime.shard_for("b") is world.runtime.all_shards() is unavailable
    assert world.runtime.shard_for("a").values == {"a": b"2"}
    world.runtime.elect(0, FakePartitionWriter([sound]))
    assert world.runtime.shard_for("b").values == {"b": b"1"}


@pytest.mark.parametrize("failure", [OSError("Too many open files"), ImportError("no module")])
def test_a_shard_that_cannot_import_its_code_is_loaded_later(world, monkeypatch, failure):
    def replay(*_):
        raise failure

    world.put("b", b"1")
    with monkeypatch.context() as patch:
        patch.setattr(LeaseShard, "replay", replay)
        world.fail_over(0)
    assert world.runtime.shard_for("b") is ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
    world.clock.advance(1)
    assert world.runtime.shard_for("b").values == {"b": b"1"}


@pytest.mark.parametrize("deadlines", [(100, 300), (500, 300), (100, None, 300), (300, 300)])
def test_only_the_last_deadline_of_a_key_counts(deadlines):
    clock, rings = Clock(), []
    timer = CoordinatorTimer(clock)
    for turn, due_ms in enumerate(deadlines):
        timer.schedule("key", due_ms, lambda *_, turn=turn: rings.append((turn, clock.ms)))
    clock.advance(1)
    assert rings == [(len(deadlines) - 1, 300)]


def test_a_timer_is_late_by_as_long_as_the_node_stood_still_after_its_deadline():
    clock, late = Clock(), {}
    timer = CoordinatorTimer(clock)
    timer.schedule("missed", 100, late.__setitem__)
    clock.ms = 5000
    timer.schedule("missed", 100, late.__setitem__)
    timer.schedule("set in the past", 100, late.__setitem__)
    clock.advance(0)
    assert late == {"missed": 4900, "set in the past": 0}
