"""ConsumerGroupDescribe. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, Uuid, wire


class ConsumerGroupDescribeTopicPartitions(Struct):
    topic_id: Uuid = wire()
    topic_name: str = ""
    partitions: list[Int32] = wire()


class ConsumerGroupDescribeAssignment(Struct):
    topic_partitions: list[ConsumerGroupDescribeTopicPartitions] = wire()


class ConsumerGroupDescribeMember(Struct):
    member_id: str = ""
    instance_id: str | None = None
    rack_id: str | None = None
    member_epoch: Int32 = 0
    client_id: str = ""
    client_host: str = ""
    subscribed_topic_names: list[str] = wire()
    subscribed_topic_regex: str | None = None
    assignment: ConsumerGroupDescribeAssignment = wire()
    target_assignment: ConsumerGroupDescribeAssignment = wire()
    member_type: Int8 = wire(-1, since=1)


class ConsumerGroupDescribeDescribedGroup(Struct):
    error_code: Int16 = 0
    error_message: str | None = None
    group_id: str = ""
    group_state: str = ""
    group_epoch: Int32 = 0
    assignment_epoch: Int32 = 0
    assignor_name: str = ""
    members: list[ConsumerGroupDescribeMember] = wire()
    authorized_operations: Int32 = -2147483648


class ConsumerGroupDescribeResponse(Struct):
    throttle_time_ms: Int32 = 0
    groups: list[ConsumerGroupDescribeDescribedGroup] = wire()


class ConsumerGroupDescribeRequest(
    Request[ConsumerGroupDescribeResponse],
    api=ApiKey.CONSUMER_GROUP_DESCRIBE,
    versions=(0, 1),
    flexible=0,
):
    group_ids: list[str] = wire()
    include_authorized_operations: bool = False
