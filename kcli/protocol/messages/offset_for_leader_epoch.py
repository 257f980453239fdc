"""OffsetForLeaderEpoch. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class OffsetForLeaderEpochEndOffset(Struct):
    error_code: Int16 = 0
    partition: Int32 = 0
    leader_epoch: Int32 = -1
    end_offset: Int64 = -1


class OffsetForLeaderTopicResult(Struct):
    topic: str = ""
    partitions: list[OffsetForLeaderEpochEndOffset] = wire()


class OffsetForLeaderEpochResponse(Struct):
    throttle_time_ms: Int32 = 0
    topics: list[OffsetForLeaderTopicResult] = wire()


class OffsetForLeaderPartition(Struct):
    partition: Int32 = 0
    current_leader_epoch: Int32 = -1
    leader_epoch: Int32 = 0


class OffsetForLeaderTopic(Struct):
    topic: str = ""
    partitions: list[OffsetForLeaderPartition] = wire()


class OffsetForLeaderEpochRequest(
    Request[OffsetForLeaderEpochResponse],
    api=ApiKey.OFFSET_FOR_LEADER_EPOCH,
    versions=(2, 4),
    flexible=4,
):
    replica_id: Int32 = wire(-2, since=3)
    topics: list[OffsetForLeaderTopic] = wire()
