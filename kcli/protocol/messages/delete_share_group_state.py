"""DeleteShareGroupState. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uuid, wire


class DeleteShareGroupStatePartitionResult(Struct):
    partition: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class DeleteStateResult(Struct):
    topic_id: Uuid = wire()
    partitions: list[DeleteShareGroupStatePartitionResult] = wire()


class DeleteShareGroupStateResponse(Struct):
    results: list[DeleteStateResult] = wire()


class DeleteShareGroupStatePartitionData(Struct):
    partition: Int32 = 0


class DeleteStateData(Struct):
    topic_id: Uuid = wire()
    partitions: list[DeleteShareGroupStatePartitionData] = wire()


class DeleteShareGroupStateRequest(
    Request[DeleteShareGroupStateResponse],
    api=ApiKey.DELETE_SHARE_GROUP_STATE,
    versions=(0, 0),
    flexible=0,
):
    group_id: str = ""
    topics: list[DeleteStateData] = wire()
