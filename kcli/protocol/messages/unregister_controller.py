"""UnregisterController. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct


class UnregisterControllerResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None


class UnregisterControllerRequest(
    Request[UnregisterControllerResponse],
    api=ApiKey.UNREGISTER_CONTROLLER,
    versions=(0, 0),
    flexible=0,
):
    controller_id: Int32 = 0
