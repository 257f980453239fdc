"""UpdateFeatures. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class UpdatableFeatureResult(Struct):
    feature: str = ""
    error_code: Int16 = 0
    error_message: str | None = None


class UpdateFeaturesResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    results: list[UpdatableFeatureResult] = wire(until=1)


class FeatureUpdateKey(Struct):
    feature: str = ""
    max_version_level: Int16 = 0
    allow_downgrade: bool = wire(until=0)
    upgrade_type: Int8 = wire(1, since=1)


class UpdateFeaturesRequest(
    Request[UpdateFeaturesResponse], api=ApiKey.UPDATE_FEATURES, versions=(0, 2), flexible=0
):
    timeout_ms: Int32 = 60000
    feature_updates: list[FeatureUpdateKey] = wire()
    validate_only: bool = wire(since=1)
