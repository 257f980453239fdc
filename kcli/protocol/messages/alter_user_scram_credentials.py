"""AlterUserScramCredentials. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class AlterUserScramCredentialsResult(Struct):
    user: str = ""
    error_code: Int16 = 0
    error_message: str | None = None


class AlterUserScramCredentialsResponse(Struct):
    throttle_time_ms: Int32 = 0
    results: list[AlterUserScramCredentialsResult] = wire()


class ScramCredentialDeletion(Struct):
    name: str = ""
    mechanism: Int8 = 0


class ScramCredentialUpsertion(Struct):
    name: str = ""
    mechanism: Int8 = 0
    iterations: Int32 = 0
    salt: bytes = b""
    salted_password: bytes = b""


class AlterUserScramCredentialsRequest(
    Request[AlterUserScramCredentialsResponse],
    api=ApiKey.ALTER_USER_SCRAM_CREDENTIALS,
    versions=(0, 0),
    flexible=0,
):
    deletions: list[ScramCredentialDeletion] = wire()
    upsertions: list[ScramCredentialUpsertion] = wire()
