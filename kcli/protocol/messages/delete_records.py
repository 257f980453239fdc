"""DeleteRecords. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class DeleteRecordsPartitionResult(Struct):
    partition_index: Int32 = 0
    low_watermark: Int64 = 0
    error_code: Int16 = 0


class DeleteRecordsTopicResult(Struct):
    name: str = ""
    partitions: list[DeleteRecordsPartitionResult] = wire()


class DeleteRecordsResponse(Struct):
    throttle_time_ms: Int32 = 0
    topics: list[DeleteRecordsTopicResult] = wire()


class DeleteRecordsPartition(Struct):
    partition_index: Int32 = 0
    offset: Int64 = 0


class DeleteRecordsTopic(Struct):
    name: str = ""
    partitions: list[DeleteRecordsPartition] = wire()


class DeleteRecordsRequest(
    Request[DeleteRecordsResponse], api=ApiKey.DELETE_RECORDS, versions=(0, 2), flexible=2
):
    topics: list[DeleteRecordsTopic] = wire()
    timeout_ms: Int32 = 0
