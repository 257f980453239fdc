"""InitializeShareGroupState. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, Uuid, wire


class InitializeShareGroupStatePartitionResult(Struct):
    partition: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class InitializeStateResult(Struct):
    topic_id: Uuid = wire()
    partitions: list[InitializeShareGroupStatePartitionResult] = wire()


class InitializeShareGroupStateResponse(Struct):
    results: list[InitializeStateResult] = wire()


class InitializeShareGroupStatePartitionData(Struct):
    partition: Int32 = 0
    state_epoch: Int32 = 0
    start_offset: Int64 = 0


class InitializeStateData(Struct):
    topic_id: Uuid = wire()
    partitions: list[InitializeShareGroupStatePartitionData] = wire()


class InitializeShareGroupStateRequest(
    Request[InitializeShareGroupStateResponse],
    api=ApiKey.INITIALIZE_SHARE_GROUP_STATE,
    versions=(0, 0),
    flexible=0,
):
    group_id: str = ""
    topics: list[InitializeStateData] = wire()
