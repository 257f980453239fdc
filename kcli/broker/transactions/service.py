"""A broker's parts for transactions, joined. Many brokers never need them, or import them."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from kcli.broker.network import Connect
from kcli.broker.replication.partition import Partition
from kcli.broker.replication.replicas import ReplicaManager
from kcli.broker.transactions import produce
from kcli.broker.transactions.coordinator import TransactionCoordinator
from kcli.broker.transactions.markers import MarkerSender, MarkerWriter
from kcli.broker.transactions.peers import Peers
from kcli.broker.transactions.rules import NewId
from kcli.broker.transactions.verifier import TransactionalProducer, TransactionVerifier
from kcli.common.clock import Clock
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import OFFSETS_TOPIC
from kcli.protocol.messages.produce import ProduceRequest
from kcli.protocol.messages.txn_offset_commit import TxnOffsetCommitRequest
from kcli.protocol.messages.write_txn_markers import WritableTxnMarker
from kcli.protocol.transaction_records import TRANSACTIONS_TOPIC


class TransactionService:
    """`on_offsets_marker` hears of each marker in a partition of `__consumer_offsets`."""

    def __init__(
        self,
        config: NodeConfig,
        clock: Clock,
        image: MetadataImage,
        connect: Connect,
        replicas: ReplicaManager,
        new_producer_id: NewId,
        on_offsets_marker: Callable[[int, int, bool], None],
    ) -> None:
        self._replicas, self._on_offsets_marker = replicas, on_offsets_marker
        own_id = replicas.broker_id
        self.markers = MarkerWriter(clock, replicas, self._on_marker)
        # A verification may wait for markers, so the two never share a link.
        sender = MarkerSender(own_id, image, Peers(config, image, connect), self.markers)
        self.coordinator = TransactionCoordinator(
            config, clock, image, new_producer_id, sender.send
        )
        self.coordinator.runtime.on_missing = partial(replicas.open_now, TRANSACTIONS_TOPIC)
        self._verifier = TransactionVerifier(
            own_id, clock, Peers(config, image, connect), self.coordinator
        )

    def verify_produce(
        self, request: ProduceRequest, version: int
    ) -> Coroutine[Any, Any, produce.BatchCheck]:
        return produce.verify(self._verifier, self._replicas, request, version)

    async def verify_offset_commit(
        self, request: TxnOffsetCommitRequest, version: int, partition: Partition
    ) -> ErrorCode:
        """`partition` is where the offsets are to go. They must be appended with no wait."""
        producer = TransactionalProducer(
            request.transactional_id, request.producer_id, request.producer_epoch, version >= 5
        )
        refusals = await self._verifier.verify(producer, [partition])
        return refusals.get(partition.key, ErrorCode.NONE)

    def _on_marker(self, partition: Partition, marker: WritableTxnMarker) -> None:
        self._verifier.marker_written(marker.producer_id)
        if partition.topic == OFFSETS_TOPIC:
            index = partition.state.index
            self._on_offsets_marker(index, marker.producer_id, marker.transaction_result)
