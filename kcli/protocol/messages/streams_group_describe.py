"""StreamsGroupDescribe. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Request, Struct, Uint16, wire


class StreamsGroupDescribeKeyValue(Struct):
    key: str = ""
    value: str = ""


class StreamsGroupDescribeTopicInfo(Struct):
    name: str = ""
    partitions: Int32 = 0
    replication_factor: Int16 = 0
    topic_configs: list[StreamsGroupDescribeKeyValue] = wire()


class StreamsGroupDescribeSubtopology(Struct):
    subtopology_id: str = ""
    source_topics: list[str] = wire()
    repartition_sink_topics: list[str] = wire()
    state_changelog_topics: list[StreamsGroupDescribeTopicInfo] = wire()
    repartition_source_topics: list[StreamsGroupDescribeTopicInfo] = wire()


class StreamsGroupDescribeTopology(Struct):
    epoch: Int32 = 0
    subtopologies: list[StreamsGroupDescribeSubtopology] | None = None


class StreamsGroupDescribeEndpoint(Struct):
    host: str = ""
    port: Uint16 = 0


class StreamsGroupDescribeTaskOffset(Struct):
    subtopology_id: str = ""
    partition: Int32 = 0
    offset: Int64 = 0


class StreamsGroupDescribeTaskIds(Struct):
    subtopology_id: str = ""
    partitions: list[Int32] = wire()


class StreamsGroupDescribeAssignment(Struct):
    active_tasks: list[StreamsGroupDescribeTaskIds] = wire()
    standby_tasks: list[StreamsGroupDescribeTaskIds] = wire()
    warmup_tasks: list[StreamsGroupDescribeTaskIds] = wire()


class StreamsGroupDescribeMember(Struct):
    member_id: str = ""
    member_epoch: Int32 = 0
    instance_id: str | None = None
    rack_id: str | None = None
    client_id: str = ""
    client_host: str = ""
    topology_epoch: Int32 = 0
    process_id: str = ""
    user_endpoint: StreamsGroupDescribeEndpoint | None = None
    client_tags: list[StreamsGroupDescribeKeyValue] = wire()
    task_offsets: list[StreamsGroupDescribeTaskOffset] = wire()
    task_end_offsets: list[StreamsGroupDescribeTaskOffset] = wire()
    assignment: StreamsGroupDescribeAssignment = wire()
    target_assignment: StreamsGroupDescribeAssignment = wire()
    is_classic: bool = False


class TopologyDescriptionNode(Struct):
    name: str = wire(since=1)
    node_type: Int8 = wire(since=1)
    source_topics: list[str] = wire(since=1)
    sink_topic: str | None = wire(None, since=1)
    stores: list[str] = wire(since=1)
    successors: list[str] = wire(since=1)


class TopologyDescriptionSubtopology(Struct):
    subtopology_id: str = wire(since=1)
    nodes: list[TopologyDescriptionNode] = wire(since=1)


class TopologyDescriptionGlobalStore(Struct):
    source: TopologyDescriptionNode = wire(since=1)
    processor: TopologyDescriptionNode = wire(since=1)


class TopologyDescription(Struct):
    subtopologies: list[TopologyDescriptionSubtopology] = wire(since=1)
    global_stores: list[TopologyDescriptionGlobalStore] = wire(since=1)


class StreamsGroupDescribeDescribedGroup(Struct):
    error_code: Int16 = 0
    error_message: str | None = None
    group_id: str = ""
    group_state: str = ""
    group_epoch: Int32 = 0
    assignment_epoch: Int32 = 0
    topology: StreamsGroupDescribeTopology | None = None
    members: list[StreamsGroupDescribeMember] = wire()
    authorized_operations: Int32 = -2147483648
    topology_description: TopologyDescription | None = wire(None, since=1)
    topology_description_status: Int8 = wire(since=1)
    assignor_name: str | None = wire(None, since=1)


class StreamsGroupDescribeResponse(Struct):
    throttle_time_ms: Int32 = 0
    groups: list[StreamsGroupDescribeDescribedGroup] = wire()


class StreamsGroupDescribeRequest(
    Request[StreamsGroupDescribeResponse],
    api=ApiKey.STREAMS_GROUP_DESCRIBE,
    versions=(0, 1),
    flexible=0,
):
    group_ids: list[str] = wire()
    include_authorized_operations: bool = False
    include_topology_description: bool = wire(since=1)
