"""DescribeConfigs. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class DescribeConfigsSynonym(Struct):
    name: str = ""
    value: str | None = ""
    source: Int8 = 0


class DescribeConfigsResourceResult(Struct):
    name: str = ""
    value: str | None = ""
    read_only: bool = False
    config_source: Int8 = -1
    is_sensitive: bool = False
    synonyms: list[DescribeConfigsSynonym] = wire()
    config_type: Int8 = wire(since=3)
    documentation: str | None = wire(since=3)


class DescribeConfigsResult(Struct):
    error_code: Int16 = 0
    error_message: str | None = None
    resource_type: Int8 = 0
    resource_name: str = ""
    configs: list[DescribeConfigsResourceResult] = wire()


class DescribeConfigsResponse(Struct):
    throttle_time_ms: Int32 = 0
    results: list[DescribeConfigsResult] = wire()


class DescribeConfigsResource(Struct):
    resource_type: Int8 = 0
    resource_name: str = ""
    configuration_keys: list[str] | None = wire()


class DescribeConfigsRequest(
    Request[DescribeConfigsResponse], api=ApiKey.DESCRIBE_CONFIGS, versions=(1, 4), flexible=4
):
    resources: list[DescribeConfigsResource] = wire()
    include_synonyms: bool = False
    include_documentation: bool = wire(since=3)
