"""StreamsGroupTopologyDescriptionUpdate. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class StreamsGroupTopologyDescriptionUpdateResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class StreamsGroupTopologyDescriptionUpdateTopologyDescriptionNode(Struct):
    name: str = ""
    node_type: Int8 = 0
    source_topics: list[str] = wire()
    sink_topic: str | None = None
    stores: list[str] = wire()
    successors: list[str] = wire()


class StreamsGroupTopologyDescriptionUpdateTopologyDescriptionSubtopology(Struct):
    subtopology_id: str = ""
    nodes: list[StreamsGroupTopologyDescriptionUpdateTopologyDescriptionNode] = wire()


class StreamsGroupTopologyDescriptionUpdateTopologyDescriptionGlobalStore(Struct):
    source: StreamsGroupTopologyDescriptionUpdateTopologyDescriptionNode = wire()
    processor: StreamsGroupTopologyDescriptionUpdateTopologyDescriptionNode = wire()


class StreamsGroupTopologyDescriptionUpdateTopologyDescription(Struct):
    subtopologies: list[StreamsGroupTopologyDescriptionUpdateTopologyDescriptionSubtopology] = (
        wire()
    )
    global_stores: list[StreamsGroupTopologyDescriptionUpdateTopologyDescriptionGlobalStore] = (
        wire()
    )


class StreamsGroupTopologyDescriptionUpdateRequest(
    Request[StreamsGroupTopologyDescriptionUpdateResponse],
    api=ApiKey.STREAMS_GROUP_TOPOLOGY_DESCRIPTION_UPDATE,
    versions=(0, 0),
    flexible=0,
):
    group_id: str = ""
    member_id: str = ""
    topology_epoch: Int32 = 0
    topology_description: StreamsGroupTopologyDescriptionUpdateTopologyDescription = wire()
