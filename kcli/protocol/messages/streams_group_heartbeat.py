"""StreamsGroupHeartbeat. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Request, Struct, Uint16, wire


class StreamsGroupHeartbeatStatus(Struct):
    status_code: Int8 = 0
    status_detail: str = ""


class TaskIds(Struct):
    subtopology_id: str = ""
    partitions: list[Int32] = wire()


class StreamsGroupHeartbeatEndpoint(Struct):
    host: str = ""
    port: Uint16 = 0


class StreamsGroupHeartbeatTopicPartition(Struct):
    topic: str = ""
    partitions: list[Int32] = wire()


class EndpointToPartitions(Struct):
    user_endpoint: StreamsGroupHeartbeatEndpoint = wire()
    active_partitions: list[StreamsGroupHeartbeatTopicPartition] = wire()
    standby_partitions: list[StreamsGroupHeartbeatTopicPartition] = wire()


class StreamsGroupHeartbeatResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    member_id: str = ""
    member_epoch: Int32 = 0
    heartbeat_interval_ms: Int32 = 0
    acceptable_recovery_lag_legacy: Int32 = wire(until=0)
    task_offset_interval_ms: Int32 = 0
    acceptable_recovery_lag: Int64 = wire(-1, since=1)
    status: list[StreamsGroupHeartbeatStatus] | None = wire()
    active_tasks: list[TaskIds] | None = None
    standby_tasks: list[TaskIds] | None = None
    warmup_tasks: list[TaskIds] | None = None
    topology_description_required: bool = wire(since=1)
    endpoint_information_epoch: Int32 = 0
    partitions_by_user_endpoint: list[EndpointToPartitions] | None = None


class StreamsGroupHeartbeatKeyValue(Struct):
    key: str = ""
    value: str = ""


class TopicInfo(Struct):
    name: str = ""
    partitions: Int32 = 0
    replication_factor: Int16 = 0
    topic_configs: list[StreamsGroupHeartbeatKeyValue] = wire()


class CopartitionGroup(Struct):
    source_topics: list[Int16] = wire()
    source_topic_regex: list[Int16] = wire()
    repartition_source_topics: list[Int16] = wire()


class StreamsGroupHeartbeatSubtopology(Struct):
    subtopology_id: str = ""
    source_topics: list[str] = wire()
    source_topic_regex: list[str] = wire()
    state_changelog_topics: list[TopicInfo] = wire()
    repartition_sink_topics: list[str] = wire()
    repartition_source_topics: list[TopicInfo] = wire()
    copartition_groups: list[CopartitionGroup] = wire()


class StreamsGroupHeartbeatTopology(Struct):
    epoch: Int32 = 0
    subtopologies: list[StreamsGroupHeartbeatSubtopology] = wire()


class TaskOffset(Struct):
    subtopology_id: str = ""
    partition: Int32 = 0
    offset: Int64 = 0


class StreamsGroupHeartbeatRequest(
    Request[StreamsGroupHeartbeatResponse],
    api=ApiKey.STREAMS_GROUP_HEARTBEAT,
    versions=(0, 1),
    flexible=0,
):
    group_id: str = ""
    member_id: str = ""
    member_epoch: Int32 = 0
    endpoint_information_epoch: Int32 = 0
    instance_id: str | None = None
    rack_id: str | None = None
    rebalance_timeout_ms: Int32 = -1
    topology: StreamsGroupHeartbeatTopology | None = None
    active_tasks: list[TaskIds] | None = None
    standby_tasks: list[TaskIds] | None = None
    warmup_tasks: list[TaskIds] | None = None
    process_id: str | None = None
    user_endpoint: StreamsGroupHeartbeatEndpoint | None = None
    client_tags: list[StreamsGroupHeartbeatKeyValue] | None = None
    task_offsets: list[TaskOffset] | None = None
    task_end_offsets: list[TaskOffset] | None = None
    shutdown_application: bool = False
