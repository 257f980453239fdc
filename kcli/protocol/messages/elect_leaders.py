"""ElectLeaders. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class PartitionResult(Struct):
    partition_id: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class ReplicaElectionResult(Struct):
    topic: str = ""
    partition_result: list[PartitionResult] = wire()


class ElectLeadersResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = wire(since=1)
    replica_election_results: list[ReplicaElectionResult] = wire()


class ElectLeadersTopicPartitions(Struct):
    topic: str = ""
    partitions: list[Int32] = wire()


class ElectLeadersRequest(
    Request[ElectLeadersResponse], api=ApiKey.ELECT_LEADERS, versions=(0, 2), flexible=2
):
    election_type: Int8 = wire(since=1)
    topic_partitions: list[ElectLeadersTopicPartitions] | None = wire()
    timeout_ms: Int32 = 60000
