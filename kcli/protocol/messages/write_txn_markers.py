"""WriteTxnMarkers. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Request, Struct, wire


class WritableTxnMarkerPartitionResult(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0


class WritableTxnMarkerTopicResult(Struct):
    name: str = ""
    partitions: list[WritableTxnMarkerPartitionResult] = wire()


class WritableTxnMarkerResult(Struct):
    producer_id: Int64 = 0
    topics: list[WritableTxnMarkerTopicResult] = wire()


class WriteTxnMarkersResponse(Struct):
    markers: list[WritableTxnMarkerResult] = wire()


class WritableTxnMarkerTopic(Struct):
    name: str = ""
    partition_indexes: list[Int32] = wire()


class WritableTxnMarker(Struct):
    producer_id: Int64 = 0
    producer_epoch: Int16 = 0
    transaction_result: bool = False
    topics: list[WritableTxnMarkerTopic] = wire()
    coordinator_epoch: Int32 = 0
    transaction_version: Int8 = wire(since=2)


class WriteTxnMarkersRequest(
    Request[WriteTxnMarkersResponse], api=ApiKey.WRITE_TXN_MARKERS, versions=(1, 2), flexible=1
):
    markers: list[WritableTxnMarker] = wire()
