"""WriteShareGroupState. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Request, Struct, Uuid, wire


class WriteShareGroupStatePartitionResult(Struct):
    partition: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class WriteStateResult(Struct):
    topic_id: Uuid = wire()
    partitions: list[WriteShareGroupStatePartitionResult] = wire()


class WriteShareGroupStateResponse(Struct):
    results: list[WriteStateResult] = wire()


class WriteShareGroupStateBatch(Struct):
    first_offset: Int64 = 0
    last_offset: Int64 = 0
    delivery_state: Int8 = 0
    delivery_count: Int16 = 0


class WriteShareGroupStatePartitionData(Struct):
    partition: Int32 = 0
    state_epoch: Int32 = 0
    leader_epoch: Int32 = 0
    start_offset: Int64 = 0
    delivery_complete_count: Int32 = wire(-1, since=1)
    state_batches: list[WriteShareGroupStateBatch] = wire()


class WriteStateData(Struct):
    topic_id: Uuid = wire()
    partitions: list[WriteShareGroupStatePartitionData] = wire()


class WriteShareGroupStateRequest(
    Request[WriteShareGroupStateResponse],
    api=ApiKey.WRITE_SHARE_GROUP_STATE,
    versions=(0, 1),
    flexible=0,
):
    group_id: str = ""
    topics: list[WriteStateData] = wire()
