"""DescribeQuorum. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, Uint16, Uuid, wire


class DescribeQuorumReplicaState(Struct):
    replica_id: Int32 = 0
    replica_directory_id: Uuid = wire(since=2)
    log_end_offset: Int64 = 0
    last_fetch_timestamp: Int64 = wire(-1, since=1)
    last_caught_up_timestamp: Int64 = wire(-1, since=1)


class DescribeQuorumPartitionData(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = wire(None, since=2)
    leader_id: Int32 = 0
    leader_epoch: Int32 = 0
    high_watermark: Int64 = 0
    current_voters: list[DescribeQuorumReplicaState] = wire()
    observers: list[DescribeQuorumReplicaState] = wire()


class TopicData(Struct):
    topic_name: str = ""
    partitions: list[DescribeQuorumPartitionData] = wire()


class DescribeQuorumListener(Struct):
    name: str = ""
    host: str = ""
    port: Uint16 = 0


class DescribeQuorumNode(Struct):
    node_id: Int32 = 0
    listeners: list[DescribeQuorumListener] = wire()


class DescribeQuorumResponse(Struct):
    error_code: Int16 = 0
    error_message: str | None = wire(None, since=2)
    topics: list[TopicData] = wire()
    nodes: list[DescribeQuorumNode] = wire(since=2)


class DescribeQuorumRequestPartitionData(Struct):
    partition_index: Int32 = 0


class DescribeQuorumRequestTopicData(Struct):
    topic_name: str = ""
    partitions: list[DescribeQuorumRequestPartitionData] = wire()


class DescribeQuorumRequest(
    Request[DescribeQuorumResponse], api=ApiKey.DESCRIBE_QUORUM, versions=(0, 2), flexible=0
):
    topics: list[DescribeQuorumRequestTopicData] = wire()
