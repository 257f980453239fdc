"""DescribeProducers. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class DescribeProducersProducerState(Struct):
    producer_id: Int64 = 0
    producer_epoch: Int32 = 0
    last_sequence: Int32 = -1
    last_timestamp: Int64 = -1
    coordinator_epoch: Int32 = 0
    current_txn_start_offset: Int64 = -1


class PartitionResponse(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    active_producers: list[DescribeProducersProducerState] = wire()


class TopicResponse(Struct):
    name: str = ""
    partitions: list[PartitionResponse] = wire()


class DescribeProducersResponse(Struct):
    throttle_time_ms: Int32 = 0
    topics: list[TopicResponse] = wire()


class TopicRequest(Struct):
    name: str = ""
    partition_indexes: list[Int32] = wire()


class DescribeProducersRequest(
    Request[DescribeProducersResponse], api=ApiKey.DESCRIBE_PRODUCERS, versions=(0, 0), flexible=0
):
    topics: list[TopicRequest] = wire()
