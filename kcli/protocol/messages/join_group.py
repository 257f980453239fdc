"""JoinGroup. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class JoinGroupResponseMember(Struct):
    member_id: str = ""
    group_instance_id: str | None = wire(None, since=5)
    metadata: bytes = b""


class JoinGroupResponse(Struct):
    throttle_time_ms: Int32 = wire(since=2)
    error_code: Int16 = 0
    generation_id: Int32 = -1
    protocol_type: str | None = wire(None, since=7)
    protocol_name: str | None = wire(null_since=7)
    leader: str = ""
    skip_assignment: bool = wire(since=9)
    member_id: str = ""
    members: list[JoinGroupResponseMember] = wire()


class JoinGroupRequestProtocol(Struct):
    name: str = ""
    metadata: bytes = b""


class JoinGroupRequest(
    Request[JoinGroupResponse], api=ApiKey.JOIN_GROUP, versions=(0, 9), flexible=6
):
    group_id: str = ""
    session_timeout_ms: Int32 = 0
    rebalance_timeout_ms: Int32 = wire(-1, since=1)
    member_id: str = ""
    group_instance_id: str | None = wire(None, since=5)
    protocol_type: str = ""
    protocols: list[JoinGroupRequestProtocol] = wire()
    reason: str | None = wire(None, since=8)
