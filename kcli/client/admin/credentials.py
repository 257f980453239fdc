"""Users' SCRAM passwords (KIP-554). Apache Kafka keeps them; a kcli broker has no users."""

import os
from collections.abc import Collection

from kcli.client.admin.session import AdminSession, check
from kcli.client.types import listed
from kcli.common.errors import ConfigError
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages import alter_user_scram_credentials as alter
from kcli.protocol.messages import describe_user_scram_credentials as describe
from kcli.security.scram import MAX_ITERATIONS, MIN_ITERATIONS, salt_password

MECHANISMS = {"SCRAM-SHA-256": 1, "SCRAM-SHA-512": 2}
DEFAULT_ITERATIONS = MIN_ITERATIONS


class Credentials:
    def __init__(self, session: AdminSession) -> None:
        self._session = session

    def find(self, users: Collection[str] | None = None) -> dict[str, dict[str, int]]:
        """The iterations of each mechanism, for those users who have a password."""
        wanted = None if users is None else [describe.UserName(name=u) for u in listed(users)]
        request = describe.DescribeUserScramCredentialsRequest(users=wanted)
        response = self._session.retry(lambda: self._session.brokers.call_any(request))
        check(response.error_code, response.error_message, "read the credentials")
        names = {number: name for name, number in MECHANISMS.items()}
        found = {}
        for result in sorted(response.results, key=lambda result: result.user):
            if result.error_code != ErrorCode.RESOURCE_NOT_FOUND:
                action = f"read the credentials of {result.user!r}"
                check(result.error_code, result.error_message, action)
                found[result.user] = dict(
                    sorted(
                        (names.get(i.mechanism, "UNKNOWN"), i.iterations)
                        for i in result.credential_infos
                    )
                )
        return found

    def set(
        self, user: str, mechanism: str, password: str, *, iterations: int = DEFAULT_ITERATIONS
    ) -> None:
        """Only a salted hash of the password is sent."""
        if not MIN_ITERATIONS <= iterations <= MAX_ITERATIONS:
            raise ConfigError(f"{mechanism} takes {MIN_ITERATIONS} to {MAX_ITERATIONS} iterations.")
        salt = os.urandom(24)
        entry = alter.ScramCredentialUpsertion(
            name=user,
            mechanism=_number_of(mechanism),
            iterations=iterations,
            salt=salt,
            salted_password=salt_password(mechanism, password, salt, iterations),
        )
        self._alter(alter.AlterUserScramCredentialsRequest(upsertions=[entry]))
        self._session.settle(lambda: self.find([user]).get(user, {}).get(mechanism) == iterations)

    def delete(self, user: str, mechanism: str) -> None:
        entry = alter.ScramCredentialDeletion(name=user, mechanism=_number_of(mechanism))
        self._alter(alter.AlterUserScramCredentialsRequest(deletions=[entry]))
        self._session.settle(lambda: mechanism not in self.find([user]).get(user, {}))

    def _alter(self, request: alter.AlterUserScramCredentialsRequest) -> None:
        response = self._session.ask_controller(
            request, lambda r: [e.error_code for e in r.results]
        )
        for result in response.results:
            action = f"change the credentials of {result.user!r}"
            check(result.error_code, result.error_message, action)


def _number_of(mechanism: str) -> int:
    if mechanism not in MECHANISMS:
        raise ValueError(f"A mechanism is {' or '.join(MECHANISMS)}, not {mechanism!r}")
    return MECHANISMS[mechanism]
