"""Limits on users, client ids and addresses (KIP-546)."""

from collections.abc import Mapping
from typing import NamedTuple

from kcli.client.admin.session import AdminSession, check
from kcli.protocol.messages import alter_client_quotas as alter
from kcli.protocol.messages import describe_client_quotas as describe

_EXACT, _DEFAULT, _ANY = 0, 1, 2


class Quota(NamedTuple):
    """An entity has a name for "user", "client-id", both, or "ip". The name "" is the default."""

    entity: dict[str, str]
    values: dict[str, float]


class Quotas:
    def __init__(self, session: AdminSession) -> None:
        self._session = session

    def find(self, entity: Mapping[str, str | None]) -> list[Quota]:
        """The quotas of entities with exactly these parts. The name None matches any."""
        components = [
            describe.ComponentData(
                entity_type=kind,
                match_type=_ANY if name is None else _EXACT if name else _DEFAULT,
                match=name or None,
            )
            for kind, name in entity.items()
        ]
        request = describe.DescribeClientQuotasRequest(components=components, strict=True)
        response = self._session.retry(lambda: self._session.brokers.call_any(request))
        check(response.error_code, response.error_message, "read the quotas")
        found = [
            Quota(
                {part.entity_type: part.entity_name or "" for part in entry.entity},
                dict(sorted((value.key, value.value) for value in entry.values)),
            )
            for entry in response.entries or ()
        ]
        return sorted(found, key=lambda quota: sorted(quota.entity.items(), reverse=True))

    def alter(self, entity: Mapping[str, str], changes: Mapping[str, float | None]) -> None:
        """Set quotas, or with None take them away. It returns once the change can be seen."""
        entry = alter.AlterClientQuotasRequestEntryData(
            entity=[
                alter.AlterClientQuotasEntityData(entity_type=kind, entity_name=name or None)
                for kind, name in entity.items()
            ],
            ops=[
                alter.OpData(key=key, value=value or 0.0, remove=value is None)
                for key, value in changes.items()
            ],
        )
        request = alter.AlterClientQuotasRequest(entries=[entry])
        response = self._session.ask_controller(
            request, lambda r: [e.error_code for e in r.entries]
        )
        for result in response.entries:
            check(result.error_code, result.error_message, "change the quotas")

        def is_visible() -> bool:
            now = {key: value for quota in self.find(entity) for key, value in quota.values.items()}
            return all(now.get(key) == value for key, value in changes.items())

        self._session.settle(is_visible)
