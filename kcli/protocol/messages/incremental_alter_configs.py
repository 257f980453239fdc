"""IncrementalAlterConfigs. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class IncrementalAlterConfigsResourceResponse(Struct):
    error_code: Int16 = 0
    error_message: str | None = None
    resource_type: Int8 = 0
    resource_name: str = ""


class IncrementalAlterConfigsResponse(Struct):
    throttle_time_ms: Int32 = 0
    responses: list[IncrementalAlterConfigsResourceResponse] = wire()


class IncrementalAlterConfigsAlterableConfig(Struct):
    name: str = ""
    config_operation: Int8 = 0
    value: str | None = ""


class IncrementalAlterConfigsResource(Struct):
    resource_type: Int8 = 0
    resource_name: str = ""
    configs: list[IncrementalAlterConfigsAlterableConfig] = wire()


class IncrementalAlterConfigsRequest(
    Request[IncrementalAlterConfigsResponse],
    api=ApiKey.INCREMENTAL_ALTER_CONFIGS,
    versions=(0, 1),
    flexible=1,
):
    resources: list[IncrementalAlterConfigsResource] = wire()
    validate_only: bool = False
