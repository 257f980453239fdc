"""ShareFetch. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Records, Request, Struct, Uuid, wire


class ShareFetchLeaderIdAndEpoch(Struct):
    leader_id: Int32 = 0
    leader_epoch: Int32 = 0


class AcquiredRecords(Struct):
    first_offset: Int64 = 0
    last_offset: Int64 = 0
    delivery_count: Int16 = 0


class ShareFetchPartitionData(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    acknowledge_error_code: Int16 = 0
    acknowledge_error_message: str | None = None
    current_leader: ShareFetchLeaderIdAndEpoch = wire()
    records: Records = b""
    acquired_records: list[AcquiredRecords] = wire()


class ShareFetchableTopicResponse(Struct):
    topic_id: Uuid = wire()
    partitions: list[ShareFetchPartitionData] = wire()


class ShareFetchNodeEndpoint(Struct):
    node_id: Int32 = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = None


class ShareFetchResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    acquisition_lock_timeout_ms: Int32 = 0
    responses: list[ShareFetchableTopicResponse] = wire()
    node_endpoints: list[ShareFetchNodeEndpoint] = wire()


class AcknowledgementBatch(Struct):
    first_offset: Int64 = 0
    last_offset: Int64 = 0
    acknowledge_types: list[Int8] = wire()


class ShareFetchPartition(Struct):
    partition_index: Int32 = 0
    acknowledgement_batches: list[AcknowledgementBatch] = wire()


class ShareFetchTopic(Struct):
    topic_id: Uuid = wire()
    partitions: list[ShareFetchPartition] = wire()


class ShareFetchForgottenTopic(Struct):
    topic_id: Uuid = wire()
    partitions: list[Int32] = wire()


class ShareFetchRequest(
    Request[ShareFetchResponse], api=ApiKey.SHARE_FETCH, versions=(1, 2), flexible=0
):
    group_id: str | None = None
    member_id: str | None = ""
    share_session_epoch: Int32 = 0
    max_wait_ms: Int32 = 0
    min_bytes: Int32 = 0
    max_bytes: Int32 = 2147483647
    max_records: Int32 = 0
    batch_size: Int32 = 0
    share_acquire_mode: Int8 = wire(since=2)
    is_renew_ack: bool = wire(since=2)
    topics: list[ShareFetchTopic] = wire()
    forgotten_topics_data: list[ShareFetchForgottenTopic] = wire()
