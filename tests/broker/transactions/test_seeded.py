"""The real coordinator under seeded faults: lagging replicas, failovers and lost markers."""

import collections
import itertools
import random

import pytest

from kcli.broker.transactions import records
from kcli.broker.transactions.coordinator import TransactionCoordinator
from kcli.broker.transactions.metadata import (
    NO_PRODUCER,
    ProducerIdAndEpoch,
    TransactionMetadata,
    TxnState,
)
from kcli.broker.transactions.rules import LAST_EPOCH
from kcli.common.clock import sleep
from kcli.common.pending import Pending, start
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import PartitionRecord, TopicRecord, encode_records
from kcli.protocol.errors import ErrorCode
from kcli.protocol.transaction_records import TRANSACTIONS_TOPIC, encode_value
from kcli_storage.records.batch import read_header
from kcli_storage.records.codec import Record, encode_batch
from tests.broker.groups.simulation import Clock, unreadable

PARTITIONS = [("t", index) for index in range(3)]
TIMEOUT_MS, EXPIRATION_MS = 2000, 60_000
PASSING = (
    ErrorCode.CONCURRENT_TRANSACTIONS,
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_COORDINATOR,
)


def image_of(**partition_counts):
    image, changes = MetadataImage(), []
    for name, count in partition_counts.items():
        topic_id = name.encode().ljust(16)[:16]
        changes.append(TopicRecord(name=name, id=topic_id))
        changes += [
            PartitionRecord(topic_id=topic_id, index=index, replicas=[1], isr=[1], leader=1)
            for index in range(count)
        ]
    image.replay(encode_records(changes), MetadataDelta())
    return image


class FakePartitionWriter:
    """A failover may lose whatever is not yet committed."""

    def __init__(self, world, log, leader_epoch):
        self.world, self.log, self.leader_epoch = world, log, leader_epoch
        self.committed, self.is_deposed = 0, False

    def batches(self):
        return ((read_header(batch), batch) for batch in self.log)

    def append(self, batch):
        assert not self.is_deposed
        if self.world.is_unlucky():
            return ErrorCode.NOT_ENOUGH_REPLICAS
        self.log.append(batch)
        return ErrorCode.NONE

    def when_committed(self, done):
        end = len(self.log)

        def replicated():
            if self.is_deposed:
                done(ErrorCode.NOT_LEADER_OR_FOLLOWER)
            elif self.world.is_unlucky():
                done(ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)
            else:
                self.committed = max(self.committed, end)
                done(ErrorCode.NONE)

        if self.committed == len(self.log):
            done(ErrorCode.NONE)
        else:
            self.world.clock.call_later(self.world.random.randrange(30), replicated)


class World:
    def __init__(self, seed):
        self.random, self.clock, self.is_stormy = random.Random(seed), Clock(), False
        config = NodeConfig({"transactional.id.expiration.ms": EXPIRATION_MS})
        image, new_id = image_of(t=3, **{TRANSACTIONS_TOPIC: 1}), itertools.count(1).__next__
        self.coordinator = TransactionCoordinator(config, self.clock, image, new_id, self.mark)
        self.writer = FakePartitionWriter(self, [], 0)
        self.open = collections.defaultdict(list)  # Values, by partition and producer id.
        self.outcomes = collections.defaultdict(list)  # Of each value, in each of its partitions.
        self.promised = {}
        self.values = itertools.count()

    def inherit(self, name, txn):
        """Put a record in the log, as an earlier coordinator would have."""
        self.writer.append(encode_batch([Record(0, 0, *records.encode(name, txn))]))

    def is_unlucky(self):
        return self.is_stormy and self.random.random() < 0.1

    def pause(self, longest_ms):
        return sleep(self.clock, self.random.randrange(longest_ms))

    def fail_over(self):
        old = self.writer
        old.is_deposed = True
        self.coordinator.runtime.resign(0)
        kept = old.log[: self.random.randint(old.committed, len(old.log))]
        self.writer = FakePartitionWriter(self, kept, old.leader_epoch + 1)
        self.writer.committed = old.committed
        self.coordinator.runtime.elect(0, self.writer)

    async def mark(self, txn, partitions, coordinator_epoch):
        assert coordinator_epoch == self.writer.leader_epoch
        decision, committed = encode_value(records.to_record(txn)), self.writer.committed
        assert any(decision in batch for batch in reversed(self.writer.log[:committed]))
        unmarked = [each for each in partitions if self.is_unlucky()]
        for partition in (each for each in partitions if each not in unmarked):
            for value in self.open.pop((partition, txn.producer.id), ()):
                self.outcomes[value].append(txn.state is TxnState.PREPARE_COMMIT)
        await self.pause(30)
        return unmarked

    async def insist(self, attempt, error_of):
        while error_of(result := await attempt()) in PASSING or self.is_unlucky():  # A lost reply.
            await self.pause(20)
        return result

    async def produce(self, name, bump):
        """Run transactions. After an error, recover or start anew, and fence a namesake."""
        producer = NO_PRODUCER
        while self.is_stormy:
            error, producer = await self.insist(
                lambda claimed=producer: self.coordinator.init(name, claimed, TIMEOUT_MS),
                lambda result: result[0],
            )
            while self.is_stormy and not error:
                assert 0 <= producer.epoch < LAST_EPOCH
                error, producer = await self.transact(name, producer, bump)
            await self.pause(1000)

    async def transact(self, name, producer, bump):
        value, commit = next(self.values), self.random.random() < 0.7
        chosen = self.random.sample(PARTITIONS, self.random.randint(1, 3))
        for partition in chosen:
            errors = await self.insist(
                lambda partition=partition: self.coordinator.add(name, producer, [partition]),
                lambda result: max(result.values()),
            )
            txn = self.coordinator.find(name)  # As a leader would, write only if not overtaken.
            if errors[partition] or getattr(txn, "producer", None) != producer:
                return ErrorCode.PRODUCER_FENCED, producer
            self.open[partition, producer.id].append(value)
            await self.pause(2 * TIMEOUT_MS if self.random.random() < 0.03 else 20)
        error, successor = await self.insist(
            lambda: self.coordinator.end(name, producer, commit=commit, bump=bump),
            lambda result: result[0],
        )
        if not error:
            self.promised[value] = [commit] * len(chosen)
        return error, producer if error else successor


@pytest.mark.parametrize("seed", range(40))
def test_every_transaction_ends_whole_and_as_promised(seed):
    world = World(seed)
    for name in ("a", "b"):
        worn = TransactionMetadata(
            ProducerIdAndEpoch(ord(name) * 1000, LAST_EPOCH - 9), TIMEOUT_MS, world.clock.wall_ms()
        )
        world.inherit(name, worn)
    world.coordinator.runtime.elect(0, world.writer)
    world.is_stormy = True
    producers = [start(world.produce(name, world.random.random() < 0.5)) for name in "aabc"]
    for _ in range(30):
        world.clock.advance(world.random.choice([0.01, 0.1, 1]))
        world.fail_over()
    world.is_stormy = False
    world.clock.advance(3 * TIMEOUT_MS / 1000)

    assert all(each.done for each in producers)
    assert world.promised
    assert not world.open
    assert all(len(set(outcomes)) == 1 for outcomes in world.outcomes.values())
    assert {value: world.outcomes[value] for value in world.promised} == world.promised

    assert len(world.coordinator.all_txns()) == 3
    world.clock.advance(EXPIRATION_MS / 1000)
    assert (world.coordinator.all_txns(), world.clock.is_idle()) == ({}, True)


def test_a_log_that_cannot_be_read_for_a_while_is_loaded_later(monkeypatch):
    world = World(0)
    txn = TransactionMetadata(ProducerIdAndEpoch(1, 0), TIMEOUT_MS, world.clock.wall_ms())
    world.inherit("a", txn)
    with monkeypatch.context() as patch:
        patch.setattr(FakePartitionWriter, "batches", unreadable)
        world.coordinator.runtime.elect(0, world.writer)
        world.clock.advance(3)
        assert world.coordinator.find("a") is ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
    world.clock.advance(2)
    assert world.coordinator.find("a").producer == txn.producer


def test_a_damaged_log_is_not_served_in_part(caplog):
    world = World(0)
    world.inherit("a", TransactionMetadata(ProducerIdAndEpoch(1, 0), TIMEOUT_MS, 0))
    world.writer.log.append(world.writer.log[0][:-9])
    world.clock.ms_per_reading = 20  # So that loading pauses after the sound batch.
    world.coordinator.runtime.elect(0, world.writer)
    assert world.coordinator.find("a") is ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
    world.clock.advance(1)
    assert world.coordinator.find("a") is ErrorCode.COORDINATOR_NOT_AVAILABLE
    assert "__transaction_state-0" in caplog.text


def test_an_ending_is_answered_once_its_markers_are_written(monkeypatch):
    async def mark(*_):
        return await unmarked

    unmarked, producer = Pending(), ProducerIdAndEpoch(1, 0)
    monkeypatch.setattr(World, "mark", mark)
    world = World(0)
    now_ms = world.clock.wall_ms()
    txn = TransactionMetadata(producer, TIMEOUT_MS, now_ms, TxnState.ONGOING)
    world.inherit("a", txn._replace(started_ms=now_ms))
    world.coordinator.runtime.elect(0, world.writer)
    ended = start(world.coordinator.end("a", producer, commit=True, bump=False))
    world.clock.advance(0.1)
    assert not ended.done
    unmarked.resolve([])
    assert ended.value == (ErrorCode.NONE, producer)
