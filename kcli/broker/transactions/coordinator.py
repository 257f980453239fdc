"""Serves the ids in the partitions of `__transaction_state` that this broker leads (KIP-98)."""

from collections.abc import Sequence
from functools import partial

from kcli.broker.coordinator.runtime import CoordinatorRuntime
from kcli.broker.transactions import rules
from kcli.broker.transactions.metadata import (
    NO_PRODUCER,
    ProducerIdAndEpoch,
    TransactionMetadata,
    TxnState,
)
from kcli.broker.transactions.rules import Decision, NewId
from kcli.broker.transactions.shard import Rule, SendMarkers, TransactionCoordinatorShard
from kcli.common.clock import Clock
from kcli.common.topic_partition import TopicPartition
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.protocol.errors import ErrorCode
from kcli.protocol.transaction_records import TRANSACTIONS_TOPIC

COMMIT_TIMEOUT_MS = 5000
MAX_ID_BYTES = 2**15 - 1  # What a record's key can hold.

# Kafka passes through these in memory, so a filter may name them.
_FLEETING_STATES = ("Dead", "PrepareEpochFence")

Errors = dict[TopicPartition, ErrorCode]


class TransactionCoordinator:
    """Producers come and go as (id, epoch)."""

    state_names = frozenset({*(state.label for state in TxnState), *_FLEETING_STATES})

    def __init__(
        self,
        config: NodeConfig,
        clock: Clock,
        image: MetadataImage,
        new_id: NewId,
        send_markers: SendMarkers,
    ) -> None:
        self._config, self._image, self._new_id = config, image, new_id
        new_shard = partial(
            TransactionCoordinatorShard,
            expiration_ms=config.transactional_id_expiration_ms,
            new_id=new_id,
            send_markers=send_markers,
        )
        self.runtime = CoordinatorRuntime(
            TRANSACTIONS_TOPIC, clock, image, new_shard, COMMIT_TIMEOUT_MS
        )

    def leader_for(self, txn_id: str) -> int | None:
        """The broker that coordinates a transactional id, or None until the topic exists."""
        if (index := self.runtime.partition_for(txn_id)) is None:
            return None
        return self._image.topics[TRANSACTIONS_TOPIC].partitions[index].leader

    async def init(
        self, txn_id: str, claimed: tuple[int, int], timeout_ms: int
    ) -> tuple[ErrorCode, ProducerIdAndEpoch]:
        if txn_id and not 0 < timeout_ms <= self._config.transaction_max_timeout_ms:
            return ErrorCode.INVALID_TRANSACTION_TIMEOUT, NO_PRODUCER
        rule = partial(
            rules.init,
            claimed=ProducerIdAndEpoch(*claimed),
            timeout_ms=timeout_ms,
            new_id=self._new_id,
        )
        decision = await self._decide(txn_id, rule)
        if decision.error is ErrorCode.CONCURRENT_TRANSACTIONS:
            # It has most likely just aborted its predecessor's transaction.
            decision = await self._decide(txn_id, rule)
        return _granted(decision)

    async def add(
        self, txn_id: str, producer: tuple[int, int], partitions: Sequence[TopicPartition]
    ) -> Errors:
        if refusals := self._refuse_unknown(partitions):
            return refusals
        rule = partial(rules.add, producer=ProducerIdAndEpoch(*producer), partitions=partitions)
        return dict.fromkeys(partitions, (await self._decide(txn_id, rule)).error)

    async def verify(
        self, txn_id: str, producer: tuple[int, int], partitions: Sequence[TopicPartition]
    ) -> Errors:
        """Say which partitions are in the producer's ongoing transaction."""
        if refusals := self._refuse_unknown(partitions):
            return refusals
        error, txn = await self._decide(
            txn_id, partial(rules.check, producer=ProducerIdAndEpoch(*producer))
        )
        if error or txn is None:
            return dict.fromkeys(partitions, error)
        enlisted = frozenset(txn.partitions)
        return {
            each: ErrorCode.NONE if each in enlisted else ErrorCode.TRANSACTION_ABORTABLE
            for each in partitions
        }

    async def end(
        self, txn_id: str, producer: tuple[int, int], *, commit: bool, bump: bool
    ) -> tuple[ErrorCode, ProducerIdAndEpoch]:
        """Returns who may begin the next transaction."""
        shard = self._shard_for(txn_id)
        if isinstance(shard, ErrorCode):
            return shard, NO_PRODUCER
        ending = partial(rules.end_and_bump, new_id=self._new_id) if bump else partial(rules.end)
        decision = await shard.decide(
            txn_id, partial(ending, producer=ProducerIdAndEpoch(*producer), commit=commit)
        )
        if not decision.error:
            await shard.ended(txn_id)  # So that whoever commits and then reads sees the records.
        return _granted(decision)

    def find(self, txn_id: str) -> TransactionMetadata | ErrorCode:
        shard = self._shard_for(txn_id)
        if isinstance(shard, ErrorCode):
            return shard
        return shard.txns.get(txn_id, ErrorCode.TRANSACTIONAL_ID_NOT_FOUND)

    def all_txns(self) -> dict[str, TransactionMetadata] | ErrorCode:
        if isinstance(shards := self.runtime.all_shards(), ErrorCode):
            return shards
        return {txn_id: txn for shard in shards for txn_id, txn in shard.txns.items()}

    def _shard_for(self, txn_id: str) -> TransactionCoordinatorShard | ErrorCode:
        if not 0 < len(txn_id.encode(errors="replace")) <= MAX_ID_BYTES:
            return ErrorCode.INVALID_REQUEST
        return self.runtime.shard_for(txn_id)

    async def _decide(self, txn_id: str, rule: Rule) -> Decision:
        shard = self._shard_for(txn_id)
        if isinstance(shard, ErrorCode):
            return Decision(shard, None)
        return await shard.decide(txn_id, rule)

    def _refuse_unknown(self, partitions: Sequence[TopicPartition]) -> Errors:
        unknown = [each for each in partitions if self._image.topics.partition(*each) is None]
        untried = dict.fromkeys(partitions if unknown else (), ErrorCode.OPERATION_NOT_ATTEMPTED)
        return untried | dict.fromkeys(unknown, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)


def _granted(decision: Decision) -> tuple[ErrorCode, ProducerIdAndEpoch]:
    error, txn = decision
    return error, NO_PRODUCER if error or txn is None else txn.successor
