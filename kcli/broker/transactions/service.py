"""A broker's parts for transactions, joined. Many brokers never need them, or import them."""

from functools import partial
from typing import TYPE_CHECKING

from kcli.broker.network import Connect
from kcli.broker.replication.partition import Partition
from kcli.broker.transactions.coordinator import TransactionCoordinator
from kcli.broker.transactions.marker_sender import MarkerSender
from kcli.broker.transactions.marker_writer import MarkerWriter
from kcli.broker.transactions.peers import Peers
from kcli.broker.transactions.verifier import TransactionVerifier
from kcli.protocol.group_records import OFFSETS_TOPIC
from kcli.protocol.messages.write_txn_markers import WritableTxnMarker
from kcli.protocol.transaction_records import TRANSACTIONS_TOPIC

if TYPE_CHECKING:
    from kcli.broker.broker import Broker


class TransactionService:
    def __init__(self, broker: "Broker", connect: Connect) -> None:
        config, clock, image = broker.config, broker.clock, broker.image
        self._groups = broker.groups
        self.markers = MarkerWriter(clock, broker.replicas, self._on_marker)
        # A check may wait for markers, so the two never share a link.
        sender = MarkerSender(broker.id, image, Peers(config, image, connect), self.markers)
        self.coordinator = TransactionCoordinator(
            config, clock, image, broker.new_producer_id, sender.send
        )
        self.coordinator.on_missing = partial(broker.replicas.open_now, TRANSACTIONS_TOPIC)
        self.gate = TransactionVerifier(
            broker.id, clock, image, Peers(config, image, connect), self.coordinator
        )

    def _on_marker(self, partition: Partition, marker: WritableTxnMarker) -> None:
        self.gate.marker_written(marker.producer_id)
        if partition.topic == OFFSETS_TOPIC:
            index = partition.state.index
            self._groups.transaction_ended(index, marker.producer_id, marker.transaction_result)
