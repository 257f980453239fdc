"""FindCoordinator. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class FindCoordinatorCoordinator(Struct):
    key: str = ""
    node_id: Int32 = 0
    host: str = ""
    port: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class FindCoordinatorResponse(Struct):
    throttle_time_ms: Int32 = wire(since=1)
    error_code: Int16 = wire(until=3)
    error_message: str | None = wire(None, since=1, until=3)
    node_id: Int32 = wire(until=3)
    host: str = wire(until=3)
    port: Int32 = wire(until=3)
    coordinators: list[FindCoordinatorCoordinator] = wire(since=4)


class FindCoordinatorRequest(
    Request[FindCoordinatorResponse], api=ApiKey.FIND_COORDINATOR, versions=(0, 6), flexible=3
):
    key: str = wire(until=3)
    key_type: Int8 = wire(since=1)
    coordinator_keys: list[str] = wire(since=4)
