"""GetTelemetrySubscriptions. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, Uuid, wire


class GetTelemetrySubscriptionsResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    client_instance_id: Uuid = wire()
    subscription_id: Int32 = 0
    accepted_compression_types: list[Int8] = wire()
    push_interval_ms: Int32 = 0
    telemetry_max_bytes: Int32 = 0
    delta_temporality: bool = False
    requested_metrics: list[str] = wire()


class GetTelemetrySubscriptionsRequest(
    Request[GetTelemetrySubscriptionsResponse],
    api=ApiKey.GET_TELEMETRY_SUBSCRIPTIONS,
    versions=(0, 0),
    flexible=0,
):
    client_instance_id: Uuid = wire()
