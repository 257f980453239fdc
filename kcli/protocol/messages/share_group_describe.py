"""ShareGroupDescribe. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, Uuid, wire


class ShareGroupDescribeTopicPartitions(Struct):
    topic_id: Uuid = wire()
    topic_name: str = ""
    partitions: list[Int32] = wire()


class ShareGroupDescribeAssignment(Struct):
    topic_partitions: list[ShareGroupDescribeTopicPartitions] = wire()


class ShareGroupDescribeMember(Struct):
    member_id: str = ""
    rack_id: str | None = None
    member_epoch: Int32 = 0
    client_id: str = ""
    client_host: str = ""
    subscribed_topic_names: list[str] = wire()
    assignment: ShareGroupDescribeAssignment = wire()


class ShareGroupDescribeDescribedGroup(Struct):
    error_code: Int16 = 0
    error_message: str | None = None
    group_id: str = ""
    group_state: str = ""
    group_epoch: Int32 = 0
    assignment_epoch: Int32 = 0
    assignor_name: str = ""
    members: list[ShareGroupDescribeMember] = wire()
    authorized_operations: Int32 = -2147483648


class ShareGroupDescribeResponse(Struct):
    throttle_time_ms: Int32 = 0
    groups: list[ShareGroupDescribeDescribedGroup] = wire()


class ShareGroupDescribeRequest(
    Request[ShareGroupDescribeResponse],
    api=ApiKey.SHARE_GROUP_DESCRIBE,
    versions=(1, 1),
    flexible=0,
):
    group_ids: list[str] = wire()
    include_authorized_operations: bool = False
