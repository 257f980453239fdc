"""AlterShareGroupOffsets. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, Uuid, wire


class AlterShareGroupOffsetsResponsePartition(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class AlterShareGroupOffsetsResponseTopic(Struct):
    topic_name: str = ""
    topic_id: Uuid = wire()
    partitions: list[AlterShareGroupOffsetsResponsePartition] = wire()


class AlterShareGroupOffsetsResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    responses: list[AlterShareGroupOffsetsResponseTopic] = wire()


class AlterShareGroupOffsetsRequestPartition(Struct):
    partition_index: Int32 = 0
    start_offset: Int64 = 0


class AlterShareGroupOffsetsRequestTopic(Struct):
    topic_name: str = ""
    partitions: list[AlterShareGroupOffsetsRequestPartition] = wire()


class AlterShareGroupOffsetsRequest(
    Request[AlterShareGroupOffsetsResponse],
    api=ApiKey.ALTER_SHARE_GROUP_OFFSETS,
    versions=(0, 0),
    flexible=0,
):
    group_id: str = ""
    topics: list[AlterShareGroupOffsetsRequestTopic] = wire()
