"""ReadShareGroupStateSummary. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, Uuid, wire


class ReadShareGroupStateSummaryPartitionResult(Struct):
    partition: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    state_epoch: Int32 = 0
    leader_epoch: Int32 = 0
    start_offset: Int64 = 0
    delivery_complete_count: Int32 = wire(-1, since=1)


class ReadStateSummaryResult(Struct):
    topic_id: Uuid = wire()
    partitions: list[ReadShareGroupStateSummaryPartitionResult] = wire()


class ReadShareGroupStateSummaryResponse(Struct):
    results: list[ReadStateSummaryResult] = wire()


class ReadShareGroupStateSummaryPartitionData(Struct):
    partition: Int32 = 0
    leader_epoch: Int32 = 0


class ReadStateSummaryData(Struct):
    topic_id: Uuid = wire()
    partitions: list[ReadShareGroupStateSummaryPartitionData] = wire()


class ReadShareGroupStateSummaryRequest(
    Request[ReadShareGroupStateSummaryResponse],
    api=ApiKey.READ_SHARE_GROUP_STATE_SUMMARY,
    versions=(0, 1),
    flexible=0,
):
    group_id: str = ""
    topics: list[ReadStateSummaryData] = wire()
