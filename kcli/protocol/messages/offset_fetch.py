"""OffsetFetch. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, Uuid, wire


class OffsetFetchResponsePartition(Struct):
    partition_index: Int32 = 0
    committed_offset: Int64 = 0
    committed_leader_epoch: Int32 = wire(-1, since=5)
    metadata: str | None = ""
    error_code: Int16 = 0


class OffsetFetchResponseTopic(Struct):
    name: str = ""
    partitions: list[OffsetFetchResponsePartition] = wire()


class OffsetFetchResponsePartitions(Struct):
    partition_index: Int32 = 0
    committed_offset: Int64 = 0
    committed_leader_epoch: Int32 = -1
    metadata: str | None = ""
    error_code: Int16 = 0


class OffsetFetchResponseTopics(Struct):
    name: str = wire(until=9)
    topic_id: Uuid = wire(since=10)
    partitions: list[OffsetFetchResponsePartitions] = wire()


class OffsetFetchResponseGroup(Struct):
    group_id: str = ""
    topics: list[OffsetFetchResponseTopics] = wire()
    error_code: Int16 = 0


class OffsetFetchResponse(Struct):
    throttle_time_ms: Int32 = wire(since=3)
    topics: list[OffsetFetchResponseTopic] = wire(until=7)
    error_code: Int16 = wire(since=2, until=7)
    groups: list[OffsetFetchResponseGroup] = wire(since=8)


class OffsetFetchRequestTopic(Struct):
    name: str = ""
    partition_indexes: list[Int32] = wire()


class OffsetFetchRequestTopics(Struct):
    name: str = wire(until=9)
    topic_id: Uuid = wire(since=10)
    partition_indexes: list[Int32] = wire()


class OffsetFetchRequestGroup(Struct):
    group_id: str = ""
    member_id: str | None = wire(None, since=9)
    member_epoch: Int32 = wire(-1, since=9)
    topics: list[OffsetFetchRequestTopics] | None = wire()


class OffsetFetchRequest(
    Request[OffsetFetchResponse], api=ApiKey.OFFSET_FETCH, versions=(1, 10), flexible=6
):
    group_id: str = wire(until=7)
    topics: list[OffsetFetchRequestTopic] | None = wire(until=7, null_since=2)
    groups: list[OffsetFetchRequestGroup] = wire(since=8)
    require_stable: bool = wire(since=7)
