"""DescribeGroups. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class DescribedGroupMember(Struct):
    member_id: str = ""
    group_instance_id: str | None = wire(None, since=4)
    client_id: str = ""
    client_host: str = ""
    member_metadata: bytes = b""
    member_assignment: bytes = b""


class DescribedGroup(Struct):
    error_code: Int16 = 0
    error_message: str | None = wire(None, since=6)
    group_id: str = ""
    group_state: str = ""
    protocol_type: str = ""
    protocol_data: str = ""
    members: list[DescribedGroupMember] = wire()
    authorized_operations: Int32 = wire(-2147483648, since=3)


class DescribeGroupsResponse(Struct):
    throttle_time_ms: Int32 = wire(since=1)
    groups: list[DescribedGroup] = wire()


class DescribeGroupsRequest(
    Request[DescribeGroupsResponse], api=ApiKey.DESCRIBE_GROUPS, versions=(0, 6), flexible=5
):
    groups: list[str] = wire()
    include_authorized_operations: bool = wire(since=3)
