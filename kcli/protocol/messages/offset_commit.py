"""OffsetCommit. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, Uuid, wire


class OffsetCommitResponsePartition(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0


class OffsetCommitResponseTopic(Struct):
    name: str = wire(until=9)
    topic_id: Uuid = wire(since=10)
    partitions: list[OffsetCommitResponsePartition] = wire()


class OffsetCommitResponse(Struct):
    throttle_time_ms: Int32 = wire(since=3)
    topics: list[OffsetCommitResponseTopic] = wire()


class OffsetCommitRequestPartition(Struct):
    partition_index: Int32 = 0
    committed_offset: Int64 = 0
    committed_leader_epoch: Int32 = wire(-1, since=6)
    committed_metadata: str | None = ""


class OffsetCommitRequestTopic(Struct):
    name: str = wire(until=9)
    topic_id: Uuid = wire(since=10)
    partitions: list[OffsetCommitRequestPartition] = wire()


class OffsetCommitRequest(
    Request[OffsetCommitResponse], api=ApiKey.OFFSET_COMMIT, versions=(2, 10), flexible=8
):
    group_id: str = ""
    generation_id_or_member_epoch: Int32 = -1
    member_id: str = ""
    group_instance_id: str | None = wire(None, since=7)
    retention_time_ms: Int64 = wire(-1, until=4)
    topics: list[OffsetCommitRequestTopic] = wire()
