"""DescribeDelegationToken. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class DescribedDelegationTokenRenewer(Struct):
    principal_type: str = ""
    principal_name: str = ""


class DescribedDelegationToken(Struct):
    principal_type: str = ""
    principal_name: str = ""
    token_requester_principal_type: str = wire(since=3)
    token_requester_principal_name: str = wire(since=3)
    issue_timestamp: Int64 = 0
    expiry_timestamp: Int64 = 0
    max_timestamp: Int64 = 0
    token_id: str = ""
    hmac: bytes = b""
    renewers: list[DescribedDelegationTokenRenewer] = wire()


class DescribeDelegationTokenResponse(Struct):
    error_code: Int16 = 0
    tokens: list[DescribedDelegationToken] = wire()
    throttle_time_ms: Int32 = 0


class DescribeDelegationTokenOwner(Struct):
    principal_type: str = ""
    principal_name: str = ""


class DescribeDelegationTokenRequest(
    Request[DescribeDelegationTokenResponse],
    api=ApiKey.DESCRIBE_DELEGATION_TOKEN,
    versions=(1, 3),
    flexible=2,
):
    owners: list[DescribeDelegationTokenOwner] | None = wire()
