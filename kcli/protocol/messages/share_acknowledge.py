"""ShareAcknowledge. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Request, Struct, Uuid, wire


class ShareAcknowledgeLeaderIdAndEpoch(Struct):
    leader_id: Int32 = 0
    leader_epoch: Int32 = 0


class ShareAcknowledgePartitionData(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    current_leader: ShareAcknowledgeLeaderIdAndEpoch = wire()


class ShareAcknowledgeTopicResponse(Struct):
    topic_id: Uuid = wire()
    partitions: list[ShareAcknowledgePartitionData] = wire()


class ShareAcknowledgeNodeEndpoint(Struct):
    node_id: Int32 = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = None


class ShareAcknowledgeResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    acquisition_lock_timeout_ms: Int32 = wire(since=2)
    responses: list[ShareAcknowledgeTopicResponse] = wire()
    node_endpoints: list[ShareAcknowledgeNodeEndpoint] = wire()


class ShareAcknowledgeAcknowledgementBatch(Struct):
    first_offset: Int64 = 0
    last_offset: Int64 = 0
    acknowledge_types: list[Int8] = wire()


class AcknowledgePartition(Struct):
    partition_index: Int32 = 0
    acknowledgement_batches: list[ShareAcknowledgeAcknowledgementBatch] = wire()


class AcknowledgeTopic(Struct):
    topic_id: Uuid = wire()
    partitions: list[AcknowledgePartition] = wire()


class ShareAcknowledgeRequest(
    Request[ShareAcknowledgeResponse], api=ApiKey.SHARE_ACKNOWLEDGE, versions=(1, 2), flexible=0
):
    group_id: str | None = None
    member_id: str | None = ""
    share_session_epoch: Int32 = 0
    is_renew_ack: bool = wire(since=2)
    topics: list[AcknowledgeTopic] = wire()
