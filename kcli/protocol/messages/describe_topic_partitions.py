"""DescribeTopicPartitions. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uuid, wire


class DescribeTopicPartitionsResponsePartition(Struct):
    error_code: Int16 = 0
    partition_index: Int32 = 0
    leader_id: Int32 = 0
    leader_epoch: Int32 = -1
    replica_nodes: list[Int32] = wire()
    isr_nodes: list[Int32] = wire()
    eligible_leader_replicas: list[Int32] | None = None
    last_known_elr: list[Int32] | None = None
    offline_replicas: list[Int32] = wire()


class DescribeTopicPartitionsResponseTopic(Struct):
    error_code: Int16 = 0
    name: str | None = ""
    topic_id: Uuid = wire()
    is_internal: bool = False
    partitions: list[DescribeTopicPartitionsResponsePartition] = wire()
    topic_authorized_operations: Int32 = -2147483648


class DescribeTopicPartitionsCursor(Struct):
    topic_name: str = ""
    partition_index: Int32 = 0


class DescribeTopicPartitionsResponse(Struct):
    throttle_time_ms: Int32 = 0
    topics: list[DescribeTopicPartitionsResponseTopic] = wire()
    next_cursor: DescribeTopicPartitionsCursor | None = None


class DescribeTopicPartitionsTopicRequest(Struct):
    name: str = ""


class DescribeTopicPartitionsRequest(
    Request[DescribeTopicPartitionsResponse],
    api=ApiKey.DESCRIBE_TOPIC_PARTITIONS,
    versions=(0, 0),
    flexible=0,
):
    topics: list[DescribeTopicPartitionsTopicRequest] = wire()
    response_partition_limit: Int32 = 2000
    cursor: DescribeTopicPartitionsCursor | None = None
