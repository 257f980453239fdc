"""ReadShareGroupState. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Request, Struct, Uuid, wire


class StateBatch(Struct):
    first_offset: Int64 = 0
    last_offset: Int64 = 0
    delivery_state: Int8 = 0
    delivery_count: Int16 = 0


class ReadShareGroupStatePartitionResult(Struct):
    partition: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    state_epoch: Int32 = 0
    start_offset: Int64 = 0
    state_batches: list[StateBatch] = wire()


class ReadStateResult(Struct):
    topic_id: Uuid = wire()
    partitions: list[ReadShareGroupStatePartitionResult] = wire()


class ReadShareGroupStateResponse(Struct):
    results: list[ReadStateResult] = wire()


class ReadShareGroupStatePartitionData(Struct):
    partition: Int32 = 0
    leader_epoch: Int32 = 0


class ReadStateData(Struct):
    topic_id: Uuid = wire()
    partitions: list[ReadShareGroupStatePartitionData] = wire()


class ReadShareGroupStateRequest(
    Request[ReadShareGroupStateResponse],
    api=ApiKey.READ_SHARE_GROUP_STATE,
    versions=(0, 0),
    flexible=0,
):
    group_id: str = ""
    topics: list[ReadStateData] = wire()
