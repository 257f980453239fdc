"""Metadata. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uuid, wire


class MetadataResponseBroker(Struct):
    node_id: Int32 = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = wire(None, since=1)


class MetadataResponsePartition(Struct):
    error_code: Int16 = 0
    partition_index: Int32 = 0
    leader_id: Int32 = 0
    leader_epoch: Int32 = wire(-1, since=7)
    replica_nodes: list[Int32] = wire()
    isr_nodes: list[Int32] = wire()
    offline_replicas: list[Int32] = wire(since=5)


class MetadataResponseTopic(Struct):
    error_code: Int16 = 0
    name: str | None = wire(null_since=12)
    topic_id: Uuid = wire(since=10)
    is_internal: bool = wire(since=1)
    partitions: list[MetadataResponsePartition] = wire()
    topic_authorized_operations: Int32 = wire(-2147483648, since=8)


class MetadataResponse(Struct):
    throttle_time_ms: Int32 = wire(since=3)
    brokers: list[MetadataResponseBroker] = wire()
    cluster_id: str | None = wire(None, since=2)
    controller_id: Int32 = wire(-1, since=1)
    topics: list[MetadataResponseTopic] = wire()
    cluster_authorized_operations: Int32 = wire(-2147483648, since=8, until=10)
    error_code: Int16 = wire(since=13)


class MetadataRequestTopic(Struct):
    topic_id: Uuid = wire(since=10)
    name: str | None = wire(null_since=10)


class MetadataRequest(Request[MetadataResponse], api=ApiKey.METADATA, versions=(0, 13), flexible=9):
    topics: list[MetadataRequestTopic] | None = wire(null_since=1)
    allow_auto_topic_creation: bool = wire(True, since=4)
    include_cluster_authorized_operations: bool = wire(since=8, until=10)
    include_topic_authorized_operations: bool = wire(since=8)
