"""ListPartitionReassignments. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class OngoingPartitionReassignment(Struct):
    partition_index: Int32 = 0
    replicas: list[Int32] = wire()
    adding_replicas: list[Int32] = wire()
    removing_replicas: list[Int32] = wire()


class OngoingTopicReassignment(Struct):
    name: str = ""
    partitions: list[OngoingPartitionReassignment] = wire()


class ListPartitionReassignmentsResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    topics: list[OngoingTopicReassignment] = wire()


class ListPartitionReassignmentsTopics(Struct):
    name: str = ""
    partition_indexes: list[Int32] = wire()


class ListPartitionReassignmentsRequest(
    Request[ListPartitionReassignmentsResponse],
    api=ApiKey.LIST_PARTITION_REASSIGNMENTS,
    versions=(0, 0),
    flexible=0,
):
    timeout_ms: Int32 = 60000
    topics: list[ListPartitionReassignmentsTopics] | None = None
