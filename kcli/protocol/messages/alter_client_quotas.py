"""AlterClientQuotas. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Float64, Int16, Int32, Request, Struct, wire


class AlterClientQuotasEntityData(Struct):
    entity_type: str = ""
    entity_name: str | None = ""


class AlterClientQuotasEntryData(Struct):
    error_code: Int16 = 0
    error_message: str | None = None
    entity: list[AlterClientQuotasEntityData] = wire()


class AlterClientQuotasResponse(Struct):
    throttle_time_ms: Int32 = 0
    entries: list[AlterClientQuotasEntryData] = wire()


class OpData(Struct):
    key: str = ""
    value: Float64 = 0
    remove: bool = False


class AlterClientQuotasRequestEntryData(Struct):
    entity: list[AlterClientQuotasEntityData] = wire()
    ops: list[OpData] = wire()


class AlterClientQuotasRequest(
    Request[AlterClientQuotasResponse], api=ApiKey.ALTER_CLIENT_QUOTAS, versions=(0, 1), flexible=1
):
    entries: list[AlterClientQuotasRequestEntryData] = wire()
    validate_only: bool = False
