"""CreateAcls. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class AclCreationResult(Struct):
    error_code: Int16 = 0
    error_message: str | None = None


class CreateAclsResponse(Struct):
    throttle_time_ms: Int32 = 0
    results: list[AclCreationResult] = wire()


class AclCreation(Struct):
    resource_type: Int8 = 0
    resource_name: str = ""
    resource_pattern_type: Int8 = 3
    principal: str = ""
    host: str = ""
    operation: Int8 = 0
    permission_type: Int8 = 0


class CreateAclsRequest(
    Request[CreateAclsResponse], api=ApiKey.CREATE_ACLS, versions=(1, 3), flexible=2
):
    creations: list[AclCreation] = wire()
