"""DeleteShareGroupOffsets. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uuid, wire


class DeleteShareGroupOffsetsResponseTopic(Struct):
    topic_name: str = ""
    topic_id: Uuid = wire()
    error_code: Int16 = 0
    error_message: str | None = None


class DeleteShareGroupOffsetsResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    responses: list[DeleteShareGroupOffsetsResponseTopic] = wire()


class DeleteShareGroupOffsetsRequestTopic(Struct):
    topic_name: str = ""


class DeleteShareGroupOffsetsRequest(
    Request[DeleteShareGroupOffsetsResponse],
    api=ApiKey.DELETE_SHARE_GROUP_OFFSETS,
    versions=(0, 0),
    flexible=0,
):
    group_id: str = ""
    topics: list[DeleteShareGroupOffsetsRequestTopic] = wire()
