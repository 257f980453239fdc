"""SaslAuthenticate. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int64, Request, Struct, wire


class SaslAuthenticateResponse(Struct):
    error_code: Int16 = 0
    error_message: str | None = None
    auth_bytes: bytes = b""
    session_lifetime_ms: Int64 = wire(since=1)


class SaslAuthenticateRequest(
    Request[SaslAuthenticateResponse], api=ApiKey.SASL_AUTHENTICATE, versions=(0, 2), flexible=2
):
    auth_bytes: bytes = b""
