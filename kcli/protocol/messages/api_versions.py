"""ApiVersions. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class ApiVersion(Struct):
    api_key: Int16 = 0
    min_version: Int16 = 0
    max_version: Int16 = 0


class SupportedFeatureKey(Struct):
    name: str = ""
    min_version: Int16 = 0
    max_version: Int16 = 0


class FinalizedFeatureKey(Struct):
    name: str = ""
    max_version_level: Int16 = 0
    min_version_level: Int16 = 0


class ApiVersionsResponse(Struct):
    error_code: Int16 = 0
    api_keys: list[ApiVersion] = wire()
    throttle_time_ms: Int32 = wire(since=1)
    supported_features: list[SupportedFeatureKey] = wire(since=3, tag=0)
    finalized_features_epoch: Int64 = wire(-1, since=3, tag=1)
    finalized_features: list[FinalizedFeatureKey] = wire(since=3, tag=2)
    zk_migration_ready: bool = wire(since=3, tag=3)


class ApiVersionsRequest(
    Request[ApiVersionsResponse], api=ApiKey.API_VERSIONS, versions=(0, 5), flexible=3
):
    client_software_name: str = wire(since=3)
    client_software_version: str = wire(since=3)
    cluster_id: str | None = wire(None, since=5)
    node_id: Int32 = wire(-1, since=5)
