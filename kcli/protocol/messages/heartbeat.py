"""Heartbeat. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class HeartbeatResponse(Struct):
    throttle_time_ms: Int32 = wire(since=1)
    error_code: Int16 = 0


class HeartbeatRequest(
    Request[HeartbeatResponse], api=ApiKey.HEARTBEAT, versions=(0, 4), flexible=4
):
    group_id: str = ""
    generation_id: Int32 = 0
    member_id: str = ""
    group_instance_id: str | None = wire(None, since=3)
