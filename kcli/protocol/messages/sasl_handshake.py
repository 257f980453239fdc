"""SaslHandshake. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Request, Struct, wire


class SaslHandshakeResponse(Struct):
    error_code: Int16 = 0
    mechanisms: list[str] = wire()


class SaslHandshakeRequest(
    Request[SaslHandshakeResponse], api=ApiKey.SASL_HANDSHAKE, versions=(0, 1)
):
    mechanism: str = ""
