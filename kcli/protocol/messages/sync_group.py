"""SyncGroup. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class SyncGroupResponse(Struct):
    throttle_time_ms: Int32 = wire(since=1)
    error_code: Int16 = 0
    protocol_type: str | None = wire(None, since=5)
    protocol_name: str | None = wire(None, since=5)
    assignment: bytes = b""


class SyncGroupRequestAssignment(Struct):
    member_id: str = ""
    assignment: bytes = b""


class SyncGroupRequest(
    Request[SyncGroupResponse], api=ApiKey.SYNC_GROUP, versions=(0, 5), flexible=4
):
    group_id: str = ""
    generation_id: Int32 = 0
    member_id: str = ""
    group_instance_id: str | None = wire(None, since=3)
    protocol_type: str | None = wire(None, since=5)
    protocol_name: str | None = wire(None, since=5)
    assignments: list[SyncGroupRequestAssignment] = wire()
