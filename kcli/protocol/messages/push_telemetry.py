"""PushTelemetry. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, Uuid, wire


class PushTelemetryResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0


class PushTelemetryRequest(
    Request[PushTelemetryResponse], api=ApiKey.PUSH_TELEMETRY, versions=(0, 0), flexible=0
):
    client_instance_id: Uuid = wire()
    subscription_id: Int32 = 0
    terminating: bool = False
    compression_type: Int8 = 0
    metrics: bytes = b""
