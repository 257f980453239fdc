"""RenewDelegationToken. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct


class RenewDelegationTokenResponse(Struct):
    error_code: Int16 = 0
    expiry_timestamp_ms: Int64 = 0
    throttle_time_ms: Int32 = 0


class RenewDelegationTokenRequest(
    Request[RenewDelegationTokenResponse],
    api=ApiKey.RENEW_DELEGATION_TOKEN,
    versions=(1, 2),
    flexible=2,
):
    hmac: bytes = b""
    renew_period_ms: Int64 = 0
