"""CreateDelegationToken. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class CreateDelegationTokenResponse(Struct):
    error_code: Int16 = 0
    principal_type: str = ""
    principal_name: str = ""
    token_requester_principal_type: str = wire(since=3)
    token_requester_principal_name: str = wire(since=3)
    issue_timestamp_ms: Int64 = 0
    expiry_timestamp_ms: Int64 = 0
    max_timestamp_ms: Int64 = 0
    token_id: str = ""
    hmac: bytes = b""
    throttle_time_ms: Int32 = 0


class CreatableRenewers(Struct):
    principal_type: str = ""
    principal_name: str = ""


class CreateDelegationTokenRequest(
    Request[CreateDelegationTokenResponse],
    api=ApiKey.CREATE_DELEGATION_TOKEN,
    versions=(1, 3),
    flexible=2,
):
    owner_principal_type: str | None = wire(since=3)
    owner_principal_name: str | None = wire(since=3)
    renewers: list[CreatableRenewers] = wire()
    max_lifetime_ms: Int64 = 0
