"""ShareGroupHeartbeat. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uuid, wire


class ShareGroupHeartbeatTopicPartitions(Struct):
    topic_id: Uuid = wire()
    partitions: list[Int32] = wire()


class ShareGroupHeartbeatAssignment(Struct):
    topic_partitions: list[ShareGroupHeartbeatTopicPartitions] = wire()


class ShareGroupHeartbeatResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    member_id: str | None = None
    member_epoch: Int32 = 0
    heartbeat_interval_ms: Int32 = 0
    assignment: ShareGroupHeartbeatAssignment | None = None


class ShareGroupHeartbeatRequest(
    Request[ShareGroupHeartbeatResponse],
    api=ApiKey.SHARE_GROUP_HEARTBEAT,
    versions=(1, 1),
    flexible=0,
):
    group_id: str = ""
    member_id: str = ""
    member_epoch: Int32 = 0
    rack_id: str | None = None
    subscribed_topic_names: list[str] | None = None
