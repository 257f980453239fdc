"""CreatePartitions. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class CreatePartitionsTopicResult(Struct):
    name: str = ""
    error_code: Int16 = 0
    error_message: str | None = None


class CreatePartitionsResponse(Struct):
    throttle_time_ms: Int32 = 0
    results: list[CreatePartitionsTopicResult] = wire()


class CreatePartitionsAssignment(Struct):
    broker_ids: list[Int32] = wire()


class CreatePartitionsTopic(Struct):
    name: str = ""
    count: Int32 = 0
    assignments: list[CreatePartitionsAssignment] | None = wire()


class CreatePartitionsRequest(
    Request[CreatePartitionsResponse], api=ApiKey.CREATE_PARTITIONS, versions=(0, 3), flexible=2
):
    topics: list[CreatePartitionsTopic] = wire()
    timeout_ms: Int32 = 0
    validate_only: bool = False
