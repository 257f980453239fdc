"""AlterPartitionReassignments. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class ReassignablePartitionResponse(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class ReassignableTopicResponse(Struct):
    name: str = ""
    partitions: list[ReassignablePartitionResponse] = wire()


class AlterPartitionReassignmentsResponse(Struct):
    throttle_time_ms: Int32 = 0
    allow_replication_factor_change: bool = wire(True, since=1)
    error_code: Int16 = 0
    error_message: str | None = None
    responses: list[ReassignableTopicResponse] = wire()


class ReassignablePartition(Struct):
    partition_index: Int32 = 0
    replicas: list[Int32] | None = None


class ReassignableTopic(Struct):
    name: str = ""
    partitions: list[ReassignablePartition] = wire()


class AlterPartitionReassignmentsRequest(
    Request[AlterPartitionReassignmentsResponse],
    api=ApiKey.ALTER_PARTITION_REASSIGNMENTS,
    versions=(0, 1),
    flexible=0,
):
    timeout_ms: Int32 = 60000
    allow_replication_factor_change: bool = wire(True, since=1)
    topics: list[ReassignableTopic] = wire()
