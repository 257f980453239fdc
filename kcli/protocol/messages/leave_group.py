"""LeaveGroup. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class MemberResponse(Struct):
    member_id: str = ""
    group_instance_id: str | None = ""
    error_code: Int16 = 0


class LeaveGroupResponse(Struct):
    throttle_time_ms: Int32 = wire(since=1)
    error_code: Int16 = 0
    members: list[MemberResponse] = wire(since=3)


class MemberIdentity(Struct):
    member_id: str = ""
    group_instance_id: str | None = None
    reason: str | None = wire(None, since=5)


class LeaveGroupRequest(
    Request[LeaveGroupResponse], api=ApiKey.LEAVE_GROUP, versions=(0, 5), flexible=4
):
    group_id: str = ""
    member_id: str = wire(until=2)
    members: list[MemberIdentity] = wire(since=3)
