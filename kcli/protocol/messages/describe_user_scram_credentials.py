"""DescribeUserScramCredentials. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class CredentialInfo(Struct):
    mechanism: Int8 = 0
    iterations: Int32 = 0


class DescribeUserScramCredentialsResult(Struct):
    user: str = ""
    error_code: Int16 = 0
    error_message: str | None = None
    credential_infos: list[CredentialInfo] = wire()


class DescribeUserScramCredentialsResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    results: list[DescribeUserScramCredentialsResult] = wire()


class UserName(Struct):
    name: str = ""


class DescribeUserScramCredentialsRequest(
    Request[DescribeUserScramCredentialsResponse],
    api=ApiKey.DESCRIBE_USER_SCRAM_CREDENTIALS,
    versions=(0, 0),
    flexible=0,
):
    users: list[UserName] | None = wire()
