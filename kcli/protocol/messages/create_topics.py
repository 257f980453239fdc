"""CreateTopics. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, Uuid, wire


class CreatableTopicConfigs(Struct):
    name: str = ""
    value: str | None = ""
    read_only: bool = False
    config_source: Int8 = -1
    is_sensitive: bool = False


class CreatableTopicResult(Struct):
    name: str = ""
    topic_id: Uuid = wire(since=7)
    error_code: Int16 = 0
    error_message: str | None = None
    topic_config_error_code: Int16 = wire(since=5, tag=0)
    num_partitions: Int32 = wire(-1, since=5)
    replication_factor: Int16 = wire(-1, since=5)
    configs: list[CreatableTopicConfigs] | None = wire(since=5)


class CreateTopicsResponse(Struct):
    throttle_time_ms: Int32 = 0
    topics: list[CreatableTopicResult] = wire()


class CreatableReplicaAssignment(Struct):
    partition_index: Int32 = 0
    broker_ids: list[Int32] = wire()


class CreatableTopicConfig(Struct):
    name: str = ""
    value: str | None = ""


class CreatableTopic(Struct):
    name: str = ""
    num_partitions: Int32 = 0
    replication_factor: Int16 = 0
    assignments: list[CreatableReplicaAssignment] = wire()
    configs: list[CreatableTopicConfig] = wire()


class CreateTopicsRequest(
    Request[CreateTopicsResponse], api=ApiKey.CREATE_TOPICS, versions=(2, 7), flexible=5
):
    topics: list[CreatableTopic] = wire()
    timeout_ms: Int32 = 60000
    validate_only: bool = False
