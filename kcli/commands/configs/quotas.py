"""`kafka-configs` for users, clients and addresses: quotas, and users' SCRAM credentials."""

import contextlib
import math
import re
from collections.abc import Iterator

import click

from kcli.client.admin import AdminClient
from kcli.client.admin.configs import Changes
from kcli.client.admin.credentials import DEFAULT_ITERATIONS, MECHANISMS
from kcli.client.admin.quotas import Quota
from kcli.client.errors import UnsupportedError
from kcli.commands.configs.entities import DEFAULT, Entity
from kcli.commands.output.render import Renderer
from kcli.commands.output.terminal import Table
from kcli.common.errors import KcliError, did_you_mean
from kcli.formats.formatters.numbers import double_text
from kcli.security.scram import MAX_ITERATIONS, MIN_ITERATIONS

_ON_THE_WIRE = {"users": "user", "clients": "client-id", "ips": "ip"}
_NOUNS = {"user": "user-principal", "client-id": "client-id", "ip": "ip"}
_IP_QUOTAS = ("connection_creation_rate",)
# In the order in which Kafka prints them.
_QUOTAS = (
    "producer_byte_rate",
    "consumer_byte_rate",
    "controller_mutation_rate",
    "request_percentage",
)


def describe(admin: AdminClient, out: Renderer, chosen: list[Entity]) -> None:
    quotas = admin.quotas.find(_entity(chosen))
    users: dict[str, dict[str, int]] = {}
    if [entity.type for entity in chosen] == ["users"] and (name := chosen[0].name) != DEFAULT:
        with contextlib.suppress(UnsupportedError):  # Then no user has any.
            users = admin.credentials.find(None if name is None else [name])
    secrets = {
        user: {m: f"iterations={n}" for m, n in found.items()} for user, found in users.items()
    }
    rows: list[tuple[str, str, object]] = [
        (_label(quota), key, f"{value:.15g}") for quota in quotas for key, value in _values(quota)
    ]
    rows += [(f"user-principal '{u}'", *pair) for u in secrets for pair in secrets[u].items()]
    types = {wire: kind for kind, wire in _ON_THE_WIRE.items()}
    out.show(
        plain=_lines(quotas, secrets),
        tables=[Table(["FOR", "SETTING", "VALUE"], rows, empty="No quotas.")],
        data=[
            *(
                {"entity": {types.get(k, k): v for k, v in q.entity.items()}, "quotas": q.values}
                for q in quotas
            ),
            *({"entity": {"users": user}, "scram_iterations": users[user]} for user in users),
        ],
    )


def alter(admin: AdminClient, chosen: list[Entity], wanted: Changes) -> None:
    types = [entity.type for entity in chosen]
    quotas = _IP_QUOTAS if types == ["ips"] else _QUOTAS
    known = (*quotas, *(MECHANISMS if types == ["users"] else ()))
    for key in wanted:
        if key not in known:
            hint = did_you_mean(key, known) or f"They have {', '.join(known)}."
            raise KcliError(
                f"{' with '.join(types).capitalize()} have no setting {key!r}.", hint=hint
            )
    if wanted.keys() <= set(quotas):
        _alter_quotas(admin, chosen, wanted)
    elif not wanted.keys() <= MECHANISMS.keys():
        raise click.UsageError("quotas and SCRAM credentials cannot be changed in one command.")
    elif not (user := chosen[0].name):
        raise click.UsageError("the default user cannot have SCRAM credentials.")
    else:
        passwords = {
            key: None if text is None else _credential(key, text) for key, text in wanted.items()
        }
        _alter_credentials(admin, user, passwords)


def _alter_credentials(
    admin: AdminClient, user: str, passwords: dict[str, tuple[str, int] | None]
) -> None:
    """Each mechanism is a request of its own, so all that can be checked is checked first."""
    if deleted := {mechanism for mechanism, password in passwords.items() if password is None}:
        current = admin.credentials.find([user]).get(user, {})
        if unset := sorted(deleted - current.keys()):
            raise KcliError(f"Cannot delete {', '.join(unset)}: it is not set there.")
    for mechanism, credential in passwords.items():
        if credential is None:
            admin.credentials.delete(user, mechanism)
        else:
            admin.credentials.set(user, mechanism, credential[0], iterations=credential[1])


def _entity(chosen: list[Entity]) -> dict[str, str | None]:
    return {_ON_THE_WIRE[kind]: name for kind, name in chosen}


def _alter_quotas(admin: AdminClient, chosen: list[Entity], wanted: Changes) -> None:
    values = {key: None if text is None else _number(key, text) for key, text in wanted.items()}
    entity = {kind: name or DEFAULT for kind, name in _entity(chosen).items()}
    if deleted := {key for key, value in values.items() if value is None}:
        current = {key for quota in admin.quotas.find(entity) for key in quota.values}
        if unset := sorted(deleted - current):
            raise KcliError(f"Cannot delete {', '.join(unset)}: it is not set there.")
    admin.quotas.alter(entity, values)


def _number(key: str, text: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(text)) and number > 0:
            return number
    raise KcliError(f"{key} must be a number above 0, not {text!r}.")


def _credential(mechanism: str, text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:iterations=(-1|[0-9]{1,9}),)?password=(.+)", text, re.DOTALL)
    if not found:
        raise click.UsageError(f"{mechanism} takes [password=...] or [iterations=N,password=...].")
    iterations = DEFAULT_ITERATIONS if found[1] in (None, "-1") else int(found[1])
    if not MIN_ITERATIONS <= iterations <= MAX_ITERATIONS:
        raise KcliError(f"{mechanism} takes {MIN_ITERATIONS} to {MAX_ITERATIONS} iterations.")
    return found[2], iterations


def _label(quota: Quota) -> str:
    parts = [(noun, quota.entity[kind]) for kind, noun in _NOUNS.items() if kind in quota.entity]
    return ", ".join(f"{noun} '{name}'" if name else f"the default {noun}" for noun, name in parts)


def _values(quota: Quota) -> list[tuple[str, float]]:
    order = {key: place for place, key in enumerate(_QUOTAS)}
    return sorted(quota.values.items(), key=lambda item: order.get(item[0], len(order)))


def _lines(quotas: list[Quota], secrets: dict[str, dict[str, str]]) -> Iterator[str]:
    for quota in quotas:
        values = ", ".join(f"{key}={double_text(value)}" for key, value in _values(quota))
        yield f"Quota configs for {_label(quota)} are {values}"
    for user, found in secrets.items():
        values = ", ".join(f"{mechanism}={text}" for mechanism, text in found.items())
        yield f"SCRAM credential configs for user-principal '{user}' are {values}"
