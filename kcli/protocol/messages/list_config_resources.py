"""ListConfigResources. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class ConfigResource(Struct):
    resource_name: str = ""
    resource_type: Int8 = wire(16, since=1)


class ListConfigResourcesResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    config_resources: list[ConfigResource] = wire()


class ListConfigResourcesRequest(
    Request[ListConfigResourcesResponse],
    api=ApiKey.LIST_CONFIG_RESOURCES,
    versions=(0, 1),
    flexible=0,
):
    resource_types: list[Int8] = wire(since=1)
