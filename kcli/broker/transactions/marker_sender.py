"""Carries a coordinator's markers to the leaders of a transaction's partitions."""

from collections.abc import Sequence

from kcli.broker.transactions.marker_writer import MarkerWriter
from kcli.broker.transactions.metadata import Txn, TxnState
from kcli.broker.transactions.peers import Peers
from kcli.common.pending import Pending, start
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.metadata.image import MetadataImage
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.write_txn_markers import (
    WritableTxnMarker,
    WritableTxnMarkerTopic,
    WriteTxnMarkersRequest,
)

# A partition that has seen a later epoch has nothing of this transaction left open.
_MARKED = (ErrorCode.NONE, ErrorCode.INVALID_PRODUCER_EPOCH)


class MarkerSender:
    def __init__(
        self, own_id: int, image: MetadataImage, peers: Peers, local: MarkerWriter
    ) -> None:
        self._own_id, self._image, self._peers, self._local = own_id, image, peers, local

    async def send(
        self, txn: Txn, partitions: Sequence[TopicPartition], coordinator_epoch: int
    ) -> list[TopicPartition]:
        """Try once, and return the partitions that still need a marker. Deleted ones do not."""
        by_leader: dict[int, list[TopicPartition]] = {}
        for each in partitions:
            if state := self._image.topics.partition(*each):
                by_leader.setdefault(state.leader, []).append(each)
        attempts = [
            start(self._send_to(leader, _request(txn, led, coordinator_epoch)))
            for leader, led in by_leader.items()
        ]
        marked = {each for some in await Pending.gather(attempts) for each in some}
        return [each for led in by_leader.values() for each in led if each not in marked]

    async def _send_to(self, leader: int, request: WriteTxnMarkersRequest) -> list[TopicPartition]:
        is_here = leader == self._own_id
        response = await (
            self._local.write(request) if is_here else self._peers.call(leader, request)
        )
        return [
            TopicPartition(topic.name, result.partition_index)
            for marker in (response.markers if response else ())
            for topic in marker.topics
            for result in topic.partitions
            if result.error_code in _MARKED
        ]


def _request(
    txn: Txn, partitions: list[TopicPartition], coordinator_epoch: int
) -> WriteTxnMarkersRequest:
    marker = WritableTxnMarker(
        producer_id=txn.producer.id,
        producer_epoch=txn.producer.epoch,
        transaction_result=txn.state is TxnState.PREPARE_COMMIT,
        coordinator_epoch=coordinator_epoch,
        transaction_version=txn.version,
        topics=[
            WritableTxnMarkerTopic(name=topic, partition_indexes=indexes)
            for topic, indexes in by_topic(partitions).items()
        ],
    )
    return WriteTxnMarkersRequest(markers=[marker])
