"""kafka-configs."""

from collections.abc import Iterator
from typing import Any

import click

from kcli.client.admin import AdminClient
from kcli.client.admin.configs import Changes, Config, ConfigResourceType
from kcli.client.admin.session import no_such_broker
from kcli.client.errors import UnsupportedError
from kcli.commands.configs.entities import DEFAULT, Entity, changes, entities, entity_options
from kcli.commands.connecting.admin_connection import connect_admin, controller_option
from kcli.commands.connecting.cluster_choice import connection_options
from kcli.commands.framework.checks import at_most_one, exactly_one, given, only_with
from kcli.commands.framework.options import output_option, retired
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.output.render import Renderer, warn
from kcli.commands.output.terminal import Styled, Table
from kcli.common.errors import KcliError, did_you_mean
from kcli.operations.selection import resolve

# The other types have quotas, not settings.
_KINDS = {
    "topics": ConfigResourceType.TOPIC,
    "brokers": ConfigResourceType.BROKER,
    "broker-loggers": ConfigResourceType.BROKER_LOGGER,
    "client-metrics": ConfigResourceType.CLIENT_METRICS,
    "groups": ConfigResourceType.GROUP,
}
_SOURCES = {
    "DYNAMIC_BROKER_CONFIG": "broker",
    "DYNAMIC_DEFAULT_BROKER_CONFIG": "cluster",
    "STATIC_BROKER_CONFIG": "file",
    "DEFAULT_CONFIG": "default",
}


@tool(
    examples=[
        "kafka-configs --describe --topic orders --all",
        "kafka-configs --alter --topic orders \\\n"
        "    --add-config 'retention.ms=3600000,cleanup.policy=[compact,delete]'",
        "kafka-configs --alter --topic orders --delete-config retention.ms",
        "kafka-configs --alter --broker-defaults --add-config log.retention.ms=86400000",
        "kafka-configs --alter --client billing --add-config producer_byte_rate=1048576",
    ]
)
@flag("--describe", is_flag=True, help="Show the settings that an entity has of its own.")
@flag("--all", "all_", is_flag=True, help="With --describe, those that it inherits too.")
@flag("--alter", is_flag=True, help="Change an entity's settings.")
@flag("--add-config", metavar="KEY=VALUE,...", help="Settings to set. Put a list in [brackets].")
@flag("--add-config-file", metavar="FILE", help="A properties file of settings to set.")
@flag("--delete-config", multiple=True, metavar="KEY,...", help="Settings to take away.")
@entity_options
@retired("--force")
@connection_options()
@controller_option()
@output_option
def command(out: Renderer, **flags: Any) -> None:
    """Show and change the settings of topics, brokers and groups, and clients' quotas."""
    action = exactly_one("--describe", "--alter")
    only_with("--all", "--describe")
    for name in ("--add-config", "--add-config-file", "--delete-config"):
        only_with(name, "--alter")
    at_most_one("--add-config", "--add-config-file")
    chosen = entities(flags)
    if action == "--alter":
        if any(entity.name is None for entity in chosen):
            raise click.UsageError(
                "--alter requires --entity-name or --entity-default for each type."
            )
        _alter(out, chosen, changes(flags))
        return
    with connect_admin() as admin:
        if chosen[0].type in _KINDS:
            _describe(admin, out, chosen[0], flags["all_"])
        else:
            from kcli.commands.configs import quotas

            quotas.describe(admin, out, chosen)


def _alter(out: Renderer, chosen: list[Entity], wanted: Changes) -> None:
    kind, name = chosen[0]
    unset: list[str] = []
    with connect_admin() as admin:
        if kind in _KINDS:
            unset = _alter_settings(admin, chosen[0], wanted)
        else:
            from kcli.commands.configs import quotas

            quotas.alter(admin, chosen, wanted)
    what = f"config for {kind[:-1]} {name}" if name else f"default config for {kind} in the cluster"
    out.show(
        plain=[f"Completed updating {what}."],
        data={
            "entity": dict(chosen),
            "set": [key for key, value in wanted.items() if value is not None],
            "deleted": [key for key, value in wanted.items() if value is None and key not in unset],
        },
    )


def _alter_settings(admin: AdminClient, entity: Entity, wanted: Changes) -> list[str]:
    """Return the settings to delete that were not set."""
    kind, name = _KINDS[entity.type], entity.name or DEFAULT
    _require(admin, kind, name)
    unset = []
    if kind == ConfigResourceType.BROKER_LOGGER or None in wanted.values():
        current = admin.configs.describe(kind, [name]).get(name, {})
        for key, value in wanted.items():
            if kind == ConfigResourceType.BROKER_LOGGER and key not in current:
                raise KcliError(
                    f"Broker {name} has no logger {key!r}.", hint=did_you_mean(key, current)
                )
            if value is None and not (key in current and current[key].is_own):
                _require_setting(kind, key, current)
                unset.append(key)
    admin.configs.alter(kind, name, wanted)
    for key in unset:
        warn(f"{key} was not set there.")
    return unset


def _require_setting(kind: ConfigResourceType, key: str, current: dict[str, Config]) -> None:
    """Brokers agree to delete any name, which would leave the setting that was meant in force."""
    from kcli.config.kafka_names import slip_for

    if key in current:
        return
    if kind != ConfigResourceType.BROKER:
        raise KcliError(f"There is no setting {key!r} to delete.", hint=did_you_mean(key, current))
    # A broker does not list every setting that it takes.
    if not key.startswith("listener.name.") and (meant := slip_for(key)) not in (None, key):
        raise KcliError(f"There is no setting {key!r} to delete.", hint=f"Did you mean {meant}?")


def _require(admin: AdminClient, kind: ConfigResourceType, name: str) -> None:
    if not name or given("--bootstrap-controller"):
        return
    if kind == ConfigResourceType.TOPIC:
        resolve(admin, {name: None})
    elif kind in (ConfigResourceType.BROKER, ConfigResourceType.BROKER_LOGGER):
        live = [node.id for node in admin.cluster.describe().nodes]
        if int(name) not in live:
            raise no_such_broker(int(name), live)


def _all_names(admin: AdminClient, kind: ConfigResourceType) -> list[str]:
    if kind == ConfigResourceType.TOPIC:
        return list(admin.topics.find())
    if kind == ConfigResourceType.BROKER:
        return [*(str(node.id) for node in admin.cluster.describe().nodes), DEFAULT]
    if kind == ConfigResourceType.CLIENT_METRICS:
        return admin.configs.names(kind)
    groups = {group.group for group in admin.groups.find_all()} - {""}
    try:
        return sorted(groups.union(admin.configs.names(kind)))
    except UnsupportedError:
        return sorted(groups)  # Before Kafka 4.1, only groups that exist can be listed.


def _describe(admin: AdminClient, out: Renderer, entity: Entity, everything: bool) -> None:
    kind, noun = _KINDS[entity.type], entity.type[:-1]
    names = _all_names(admin, kind) if entity.name is None else [entity.name]
    _require(admin, kind, entity.name or DEFAULT)
    found = {
        name: {key: config for key, config in configs.items() if everything or config.is_own}
        for name, configs in admin.configs.describe(kind, names, synonyms=True).items()
    }
    may_be_absent = (
        entity.name
        and not everything
        and kind in (ConfigResourceType.GROUP, ConfigResourceType.CLIENT_METRICS)
    )
    if may_be_absent and not found[names[0]] and names[0] not in _all_names(admin, kind):
        line = f"The {noun} '{entity.name}' doesn't exist and doesn't have dynamic config."
        out.show(plain=[line], data=[])
        return
    out.show(
        plain=(line for name in found for line in _lines(noun, name, found[name], everything)),
        tables=[_table(noun, name, configs) for name, configs in found.items()],
        data=[
            {"entity": {entity.type: name}, "configs": list(map(_document, configs.items()))}
            for name, configs in found.items()
        ],
    )


def _lines(noun: str, name: str, configs: dict[str, Config], everything: bool) -> Iterator[str]:
    if name == DEFAULT:
        yield f"Default configs for {noun}s in the cluster are:"
    else:
        yield f"{'All' if everything else 'Dynamic'} configs for {noun} {name} are:"
    for key, config in configs.items():
        synonyms = ", ".join(f"{s.source}:{s.name}={_java(s.value)}" for s in config.synonyms)
        sensitive = str(config.sensitive).lower()
        yield f"  {key}={_java(config.value)} sensitive={sensitive} synonyms={{{synonyms}}}"


def _java(value: str | None) -> str:
    return "null" if value is None else value


def _document(item: tuple[str, Config]) -> dict[str, object]:
    name, config = item
    facts = {"name": name, "value": config.value, "source": config.source}
    return {**facts, "sensitive": config.sensitive, "synonyms": config.synonyms}


def _table(noun: str, name: str, configs: dict[str, Config]) -> Table:
    rows = [
        (
            Styled(key, "bold" if config.is_own else ""),
            Styled("(hidden)", "dim") if config.sensitive else config.value,
            Styled(_SOURCES.get(config.source, noun), "" if config.is_own else "dim"),
        )
        for key, config in configs.items()
    ]
    title = f"{noun.capitalize()} {name}" if name else f"Default of all {noun}s"
    return Table(["SETTING", "VALUE", "FROM"], rows, title, empty="No settings of its own.")
