"""TxnOffsetCommit. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, Uuid, wire


class TxnOffsetCommitResponsePartition(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0


class TxnOffsetCommitResponseTopic(Struct):
    name: str = wire(until=5)
    topic_id: Uuid = wire(since=6)
    partitions: list[TxnOffsetCommitResponsePartition] = wire()


class TxnOffsetCommitResponse(Struct):
    throttle_time_ms: Int32 = 0
    topics: list[TxnOffsetCommitResponseTopic] = wire()


class TxnOffsetCommitRequestPartition(Struct):
    partition_index: Int32 = 0
    committed_offset: Int64 = 0
    committed_leader_epoch: Int32 = wire(-1, since=2)
    committed_metadata: str | None = ""


class TxnOffsetCommitRequestTopic(Struct):
    name: str = wire(until=5)
    topic_id: Uuid = wire(since=6)
    partitions: list[TxnOffsetCommitRequestPartition] = wire()


class TxnOffsetCommitRequest(
    Request[TxnOffsetCommitResponse], api=ApiKey.TXN_OFFSET_COMMIT, versions=(0, 6), flexible=3
):
    transactional_id: str = ""
    group_id: str = ""
    producer_id: Int64 = 0
    producer_epoch: Int16 = 0
    generation_id_or_member_epoch: Int32 = wire(-1, since=3)
    member_id: str = wire(since=3)
    group_instance_id: str | None = wire(None, since=3)
    topics: list[TxnOffsetCommitRequestTopic] = wire()
