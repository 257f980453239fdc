"""ListOffsets. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Request, Struct, wire


class ListOffsetsPartitionResponse(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    timestamp: Int64 = -1
    offset: Int64 = -1
    leader_epoch: Int32 = wire(-1, since=4)


class ListOffsetsTopicResponse(Struct):
    name: str = ""
    partitions: list[ListOffsetsPartitionResponse] = wire()


class ListOffsetsResponse(Struct):
    throttle_time_ms: Int32 = wire(since=2)
    topics: list[ListOffsetsTopicResponse] = wire()


class ListOffsetsPartition(Struct):
    partition_index: Int32 = 0
    current_leader_epoch: Int32 = wire(-1, since=4)
    timestamp: Int64 = 0


class ListOffsetsTopic(Struct):
    name: str = ""
    partitions: list[ListOffsetsPartition] = wire()


class ListOffsetsRequest(
    Request[ListOffsetsResponse], api=ApiKey.LIST_OFFSETS, versions=(1, 11), flexible=6
):
    replica_id: Int32 = 0
    isolation_level: Int8 = wire(since=2)
    topics: list[ListOffsetsTopic] = wire()
    timeout_ms: Int32 = wire(since=10)
