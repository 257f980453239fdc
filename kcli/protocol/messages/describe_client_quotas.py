"""DescribeClientQuotas. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Float64, Int8, Int16, Int32, Request, Struct, wire


class EntityData(Struct):
    entity_type: str = ""
    entity_name: str | None = ""


class ValueData(Struct):
    key: str = ""
    value: Float64 = 0


class EntryData(Struct):
    entity: list[EntityData] = wire()
    values: list[ValueData] = wire()


class DescribeClientQuotasResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    entries: list[EntryData] | None = wire()


class ComponentData(Struct):
    entity_type: str = ""
    match_type: Int8 = 0
    match: str | None = ""


class DescribeClientQuotasRequest(
    Request[DescribeClientQuotasResponse],
    api=ApiKey.DESCRIBE_CLIENT_QUOTAS,
    versions=(0, 1),
    flexible=1,
):
    components: list[ComponentData] = wire()
    strict: bool = False
