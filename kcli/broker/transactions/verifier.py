"""Checks a transactional write with its coordinator, before a leader appends it (KIP-890).

A write that slipped in after its transaction's marker would open one that nobody ever ends.
"""

from collections.abc import Sequence
from typing import NamedTuple

from kcli.broker.replication.partition import Partition
from kcli.broker.transactions.coordinator import Errors, TransactionCoordinator
from kcli.broker.transactions.peers import Peers
from kcli.common.clock import Clock, sleep
from kcli.common.topic_partition import TopicIdPartition, TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.add_partitions_to_txn import (
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnTopic,
    AddPartitionsToTxnTransaction,
)
from kcli_storage.records.batch import BatchHeader

# The connection's other requests queue behind a verification, so it soon gives up.
PATIENCE_MS = 1000
FIRST_PAUSE_MS = 5
MAX_NEWCOMERS = 10_000

_PASSING = (
    ErrorCode.NOT_COORDINATOR,
    ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode.CONCURRENT_TRANSACTIONS,
    # The coordinator is behind us in the metadata log.
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode.OPERATION_NOT_ATTEMPTED,
)


class TransactionalProducer(NamedTuple):
    transactional_id: str
    producer_id: int
    producer_epoch: int
    adds_partitions: bool  # In version 2, a write itself adds its partition to the transaction.

    def is_open_in(self, partition: Partition) -> bool:
        """Whether an earlier write was checked, and its transaction's marker has yet to come."""
        known = partition.log.producer(self.producer_id)
        return bool(
            known and known.transaction_start >= 0 and known.producer_epoch == self.producer_epoch
        )


class VerificationGuard:
    """A question to the coordinator that is under way."""

    def __init__(self, producer_id: int) -> None:
        self.producer_id, self.is_overtaken = producer_id, False


class TransactionVerifier:
    def __init__(
        self, own_id: int, clock: Clock, peers: Peers, local: TransactionCoordinator
    ) -> None:
        self._own_id, self._clock = own_id, clock
        self._peers, self._local = peers, local
        self._guards: dict[VerificationGuard, None] = {}
        self._first_sequences: dict[tuple[TopicIdPartition, int, int], int] = {}

    async def verify(
        self, producer: TransactionalProducer, partitions: Sequence[Partition]
    ) -> dict[TopicIdPartition, ErrorCode]:
        """Return the refusals. The rest may be appended, but only before the caller next waits.

        COORDINATOR_NOT_AVAILABLE stands for all that a retry may cure.
        """
        deadline_ms, pause_ms = self._clock.now_ms() + PATIENCE_MS, FIRST_PAUSE_MS
        while unproven := [each for each in partitions if not producer.is_open_in(each)]:
            errors = await self._ask_in_time(producer, unproven, partitions)
            if ErrorCode.COORDINATOR_NOT_AVAILABLE not in errors.values():
                return errors
            if self._clock.now_ms() + pause_ms > deadline_ms:
                unproven = [each for each in partitions if not producer.is_open_in(each)]
                return {each.key: ErrorCode.COORDINATOR_NOT_AVAILABLE for each in unproven}
            await sleep(self._clock, pause_ms)
            pause_ms *= 2
        return {}

    def marker_written(self, producer_id: int) -> None:
        for guard in self._guards:
            guard.is_overtaken |= guard.producer_id == producer_id

    def is_in_order(self, partition: Partition, header: BatchHeader, adds_partitions: bool) -> bool:
        """Ask it of each batch, verified or not.

        A log takes any sequence from a producer that is new to it, so if the first batch was
        refused, the second must not take its place.
        """
        firsts, sequence = self._first_sequences, header.base_sequence
        key = partition.key, header.producer_id, header.producer_epoch
        if partition.log.producer(header.producer_id):
            firsts.pop(key, None)
            return True
        if adds_partitions:
            return sequence == 0
        if len(firsts) >= MAX_NEWCOMERS:
            del firsts[next(iter(firsts))]
        firsts[key] = min(firsts.get(key, sequence), sequence)
        return firsts[key] == sequence

    async def _ask_in_time(
        self,
        producer: TransactionalProducer,
        unproven: list[Partition],
        written: Sequence[Partition],
    ) -> dict[TopicIdPartition, ErrorCode]:
        """An answer is void if a marker may have been written while it was on its way."""
        guard = VerificationGuard(producer.producer_id)
        epochs = [each.state.leader_epoch for each in written]
        self._guards[guard] = None
        names = [TopicPartition(each.topic, each.state.index) for each in unproven]
        answers = await self._ask(producer, names)
        del self._guards[guard]
        if guard.is_overtaken or epochs != [each.state.leader_epoch for each in written]:
            answers = {}
        errors = {}
        for each, name in zip(unproven, names, strict=True):
            error = answers.get(name, ErrorCode.NOT_COORDINATOR)
            if error in _PASSING:
                errors[each.key] = ErrorCode.COORDINATOR_NOT_AVAILABLE
            elif error is ErrorCode.PRODUCER_FENCED:
                errors[each.key] = ErrorCode.INVALID_PRODUCER_EPOCH
            elif error:
                errors[each.key] = error
        return errors

    async def _ask(
        self, producer: TransactionalProducer, partitions: list[TopicPartition]
    ) -> Errors:
        name, identity = producer.transactional_id, (producer.producer_id, producer.producer_epoch)
        if (leader := self._local.leader_for(name)) is None:
            return {}
        if leader == self._own_id:
            ask = self._local.add if producer.adds_partitions else self._local.verify
            return await ask(name, identity, partitions)
        response = await self._peers.call(leader, _request(producer, partitions))
        return {
            TopicPartition(topic.name, result.partition_index): ErrorCode(
                result.partition_error_code
            )
            for txn in (response.results_by_transaction if response else ())
            for topic in txn.topic_results
            for result in topic.results_by_partition
        }


def _request(
    producer: TransactionalProducer, partitions: list[TopicPartition]
) -> AddPartitionsToTxnRequest:
    txn = AddPartitionsToTxnTransaction(
        transactional_id=producer.transactional_id,
        producer_id=producer.producer_id,
        producer_epoch=producer.producer_epoch,
        verify_only=not producer.adds_partitions,
        topics=[
            AddPartitionsToTxnTopic(name=topic, partitions=indexes)
            for topic, indexes in by_topic(partitions).items()
        ],
    )
    return AddPartitionsToTxnRequest(transactions=[txn])
