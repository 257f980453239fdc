"""Serves the ids in the partitions of `__transaction_state` that this broker leads."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

from kcli.broker.coordinator.partition_writer import PartitionJournal
from kcli.broker.refusals import refusal_for
from kcli.broker.transactions import records, rules
from kcli.broker.transactions.metadata import NO_PRODUCER, ProducerIdAndEpoch, Txn
from kcli.broker.transactions.rules import Decision, NewId
from kcli.broker.transactions.shard import Rule, SendMarkers, TransactionCoordinatorShard
from kcli.common.clock import Clock, sleep
from kcli.common.pending import start
from kcli.common.topic_partition import TopicPartition
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.metadata.records import PartitionRecord
from kcli.protocol.errors import ErrorCode, ProtocolError
from kcli.protocol.group_records import offsets_partition
from kcli.protocol.transaction_records import TRANSACTIONS_TOPIC
from kcli_storage.errors import DiskError, StorageError

logger = logging.getLogger(__name__)

LOAD_SLICE_MS = 2
LOAD_RETRY_MS = 1000
MAX_NAME_BYTES = 2**15 - 1  # What a record's key can hold.

Errors = dict[TopicPartition, ErrorCode]


def home_of(image: MetadataImage, name: str) -> PartitionRecord | None:
    """The partition whose leader coordinates a transactional id."""
    topic = image.topics.get(TRANSACTIONS_TOPIC)
    return topic.partitions[offsets_partition(name, len(topic.partitions))] if topic else None


class TransactionCoordinator:
    """Producers come and go as (id, epoch)."""

    def __init__(
        self,
        config: NodeConfig,
        clock: Clock,
        image: MetadataImage,
        new_id: NewId,
        send_markers: SendMarkers,
    ) -> None:
        self._config, self._clock, self._image = config, clock, image
        self._new_id, self._send_markers = new_id, send_markers
        # Called with a partition that is asked for and not served, which it may `elect`.
        self.on_missing: Callable[[int], object] = lambda index: None
        self._owners: dict[int, TransactionCoordinatorShard] = {}
        self._unready: dict[int, ErrorCode] = {}

    def elect(self, index: int, journal: PartitionJournal) -> None:
        """With no `resign` in between, the log is taken to be unchanged."""
        if index in self._owners:
            self._owners[index].journal = journal
            return
        expiration_ms = self._config.transactional_id_expiration_ms
        owner = TransactionCoordinatorShard(
            journal, self._clock, expiration_ms, self._new_id, self._send_markers
        )
        self._owners[index] = owner
        self._unready[index] = ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
        start(self._load(index, owner))

    def resign(self, index: int) -> None:
        self._unready.pop(index, None)
        if owner := self._owners.pop(index, None):
            owner.close()

    async def init(
        self, name: str, claimed: tuple[int, int], timeout_ms: int
    ) -> tuple[ErrorCode, ProducerIdAndEpoch]:
        if name and not 0 < timeout_ms <= self._config.transaction_max_timeout_ms:
            return ErrorCode.INVALID_TRANSACTION_TIMEOUT, NO_PRODUCER
        rule = partial(
            rules.init,
            claimed=ProducerIdAndEpoch(*claimed),
            timeout_ms=timeout_ms,
            new_id=self._new_id,
        )
        decision = await self._decide(name, rule)
        if decision.error is ErrorCode.CONCURRENT_TRANSACTIONS:
            # It has most likely just aborted its predecessor's transaction.
            decision = await self._decide(name, rule)
        return _granted(decision)

    async def add(
        self, name: str, producer: tuple[int, int], partitions: Sequence[TopicPartition]
    ) -> Errors:
        if refusals := self._refuse_unknown(partitions):
            return refusals
        rule = partial(rules.add, producer=ProducerIdAndEpoch(*producer), partitions=partitions)
        return dict.fromkeys(partitions, (await self._decide(name, rule)).error)

    async def verify(
        self, name: str, producer: tuple[int, int], partitions: Sequence[TopicPartition]
    ) -> Errors:
        """Say which partitions are in the producer's ongoing transaction."""
        if refusals := self._refuse_unknown(partitions):
            return refusals
        error, txn = await self._decide(
            name, partial(rules.check, producer=ProducerIdAndEpoch(*producer))
        )
        if error or txn is None:
            return dict.fromkeys(partitions, error)
        enlisted = frozenset(txn.partitions)
        return {
            each: ErrorCode.NONE if each in enlisted else ErrorCode.TRANSACTION_ABORTABLE
            for each in partitions
        }

    async def end(
        self, name: str, producer: tuple[int, int], *, commit: bool, bump: bool
    ) -> tuple[ErrorCode, ProducerIdAndEpoch]:
        """Returns who may begin the next transaction."""
        owner = self._owner_of(name)
        if isinstance(owner, ErrorCode):
            return owner, NO_PRODUCER
        ending = partial(rules.end_and_bump, new_id=self._new_id) if bump else partial(rules.end)
        decision = await owner.decide(
            name, partial(ending, producer=ProducerIdAndEpoch(*producer), commit=commit)
        )
        if not decision.error:
            await owner.ended(name)  # So that whoever commits and then reads sees the records.
        return _granted(decision)

    def find(self, name: str) -> Txn | ErrorCode:
        owner = self._owner_of(name)
        if isinstance(owner, ErrorCode):
            return owner
        return owner.txns.get(name, ErrorCode.TRANSACTIONAL_ID_NOT_FOUND)

    def all_txns(self) -> dict[str, Txn] | ErrorCode:
        for error in self._unready.values():
            return error
        return {name: txn for owner in self._owners.values() for name, txn in owner.txns.items()}

    def _owner_of(self, name: str) -> TransactionCoordinatorShard | ErrorCode:
        if not 0 < len(name.encode(errors="replace")) <= MAX_NAME_BYTES:
            return ErrorCode.INVALID_REQUEST
        home = home_of(self._image, name)
        if home and home.index not in self._owners:
            self.on_missing(home.index)
        if home is None or home.index not in self._owners:
            return ErrorCode.NOT_COORDINATOR
        return self._unready.get(home.index) or self._owners[home.index]

    async def _decide(self, name: str, rule: Rule) -> Decision:
        owner = self._owner_of(name)
        if isinstance(owner, ErrorCode):
            return Decision(owner, None)
        return await owner.decide(name, rule)

    def _refuse_unknown(self, partitions: Sequence[TopicPartition]) -> Errors:
        unknown = [each for each in partitions if self._image.topics.partition(*each) is None]
        untried = dict.fromkeys(partitions if unknown else (), ErrorCode.OPERATION_NOT_ATTEMPTED)
        return untried | dict.fromkeys(unknown, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)

    async def _load(self, index: int, owner: TransactionCoordinatorShard) -> None:
        progress = records.load(owner.journal, owner.txns)
        is_loading = True
        while is_loading:
            await sleep(self._clock, 0)
            if owner.is_closed:
                return
            ends_ms = self._clock.now_ms() + LOAD_SLICE_MS
            try:
                is_loading = any(self._clock.now_ms() >= ends_ms for _ in progress)
            except DiskError as error:
                refusal_for(error)  # It is logged, but not at each try.
                await sleep(self._clock, LOAD_RETRY_MS)
                owner.txns.clear()
                progress = records.load(owner.journal, owner.txns)
            except (StorageError, ProtocolError) as error:
                # Serving what was read so far could bring a fenced producer back.
                logger.error(
                    "The ids in %s-%d are not served: %s", TRANSACTIONS_TOPIC, index, error
                )
                self._unready[index] = ErrorCode.COORDINATOR_NOT_AVAILABLE
                return
        del self._unready[index]
        owner.open()


def _granted(decision: Decision) -> tuple[ErrorCode, ProducerIdAndEpoch]:
    error, txn = decision
    return error, NO_PRODUCER if error or txn is None else txn.successor
