"""ConsumerGroupHeartbeat. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uuid, wire


class ConsumerGroupHeartbeatTopicPartitions(Struct):
    topic_id: Uuid = wire()
    partitions: list[Int32] = wire()


class ConsumerGroupHeartbeatAssignment(Struct):
    topic_partitions: list[ConsumerGroupHeartbeatTopicPartitions] = wire()


class ConsumerGroupHeartbeatResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    member_id: str | None = None
    member_epoch: Int32 = 0
    heartbeat_interval_ms: Int32 = 0
    assignment: ConsumerGroupHeartbeatAssignment | None = None


class ConsumerGroupHeartbeatRequest(
    Request[ConsumerGroupHeartbeatResponse],
    api=ApiKey.CONSUMER_GROUP_HEARTBEAT,
    versions=(0, 1),
    flexible=0,
):
    group_id: str = ""
    member_id: str = ""
    member_epoch: Int32 = 0
    instance_id: str | None = None
    rack_id: str | None = None
    rebalance_timeout_ms: Int32 = -1
    subscribed_topic_names: list[str] | None = None
    subscribed_topic_regex: str | None = wire(None, since=1)
    server_assignor: str | None = None
    topic_partitions: list[ConsumerGroupHeartbeatTopicPartitions] | None = None
