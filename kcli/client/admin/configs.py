"""The settings of topics, brokers, loggers, groups and client metrics (KIP-133, KIP-339)."""

from collections.abc import Callable, Collection, Iterable, Mapping
from enum import IntEnum
from typing import Literal, NamedTuple

from kcli.client.admin.session import AdminSession, check, spell_configs
from kcli.client.network.connection import ANY_VERSION, connect
from kcli.client.types import listed
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.describe_configs import (
    DescribeConfigsRequest,
    DescribeConfigsResource,
    DescribeConfigsResourceResult,
)
from kcli.protocol.messages.incremental_alter_configs import (
    IncrementalAlterConfigsAlterableConfig,
    IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResource,
    IncrementalAlterConfigsResponse,
)
from kcli.protocol.schema import Request, S

# New values by name; None goes back to the default.
Changes = Mapping[str, str | None]
KindName = Literal["topic", "broker", "broker-logger", "client-metrics", "group"]

_SET, _DELETE = 0, 1
# Where a value comes from, in Kafka's words and numbers.
_SOURCES = {
    1: "DYNAMIC_TOPIC_CONFIG",
    2: "DYNAMIC_BROKER_CONFIG",
    3: "DYNAMIC_DEFAULT_BROKER_CONFIG",
    4: "STATIC_BROKER_CONFIG",
    5: "DEFAULT_CONFIG",
    6: "DYNAMIC_BROKER_LOGGER_CONFIG",
    7: "DYNAMIC_CLIENT_METRICS_CONFIG",
    8: "DYNAMIC_GROUP_CONFIG",
}


class ConfigResourceType(IntEnum):
    """What settings belong to. The broker named "" holds the defaults of every broker."""

    TOPIC = 2
    BROKER = 4
    BROKER_LOGGER = 8
    CLIENT_METRICS = 16
    GROUP = 32

    @property
    def noun(self) -> str:
        return self.name.lower().replace("_", " ")


_KINDS = {kind.name.lower().replace("_", "-"): kind for kind in ConfigResourceType}


class Synonym(NamedTuple):
    name: str
    value: str | None
    source: str


class Config(NamedTuple):
    """`is_default` is false if it was set anywhere, and `is_own` true if on this very thing.

    A sensitive value is None. `synonyms` are the settings that bear on it, the strongest first.
    """

    value: str | None
    is_default: bool
    is_own: bool
    source: str
    sensitive: bool
    synonyms: list[Synonym]


class Configs:
    def __init__(self, session: AdminSession) -> None:
        self._session = session

    def describe(
        self, kind: KindName | ConfigResourceType, names: Collection[str], *, synonyms: bool = False
    ) -> dict[str, dict[str, Config]]:
        """Every setting of each of `names`. A topic that does not exist is left out."""
        kind, names = _kind(kind), listed(names)
        batches = [[name] for name in names] if _is_per_node(kind) else [names]
        return {
            name: configs
            for batch in batches
            for name, configs in self._describe(kind, batch, synonyms=synonyms).items()
        }

    def names(self, kind: KindName | ConfigResourceType) -> list[str]:
        """The groups, or subscriptions to client metrics, that have settings."""
        from kcli.protocol.messages.list_config_resources import ListConfigResourcesRequest

        kind = _kind(kind)
        request = ListConfigResourcesRequest(resource_types=[kind])
        versions = int(kind != ConfigResourceType.CLIENT_METRICS), ANY_VERSION[1]
        response = self._session.retry(lambda: self._session.brokers.call_any(request, versions))
        check(response.error_code, None, f"list the settings of {kind.noun}")
        return sorted(resource.resource_name for resource in response.config_resources)

    def alter(
        self,
        kind: KindName | ConfigResourceType,
        name: str,
        changes: Mapping[str, object],
        *,
        wait: bool = True,
    ) -> None:
        """Make all of the changes or none. With `wait`, return once they can be seen."""
        changes, (name,) = spell_configs(changes), listed([name])
        if wait:
            self._alter_visibly(_kind(kind), name, changes)
        else:
            self._alter(_kind(kind), name, changes)

    def _alter_visibly(self, kind: ConfigResourceType, name: str, changes: Changes) -> None:
        def own() -> dict[str, str | None]:
            configs = self._describe(kind, [name], synonyms=False).get(name, {})
            return {key: c.value for key, c in configs.items() if c.is_own and key in changes}

        wanted = {key: value for key, value in changes.items() if value is not None}
        try:
            before = own()
        except KafkaError:
            before = None  # If the change is refused too, its own error says more.
        self._alter(kind, name, changes)
        # A broker may spell a value its own way, or hide it, so any change counts.
        self._session.settle(lambda: (now := own()) == wanted or now != before)

    def _alter(self, kind: ConfigResourceType, name: str, changes: Changes) -> None:
        request = IncrementalAlterConfigsRequest(resources=[_resource(kind, name, changes)])
        if _is_per_node(kind) and name:
            _check(self._ask_node(int(name), request, _codes), kind)
        else:
            _check(self._session.ask_controller(request, _codes), kind)

    def _describe(
        self, kind: ConfigResourceType, names: Collection[str], *, synonyms: bool
    ) -> dict[str, dict[str, Config]]:
        resources = [
            DescribeConfigsResource(resource_type=kind, resource_name=n, configuration_keys=None)
            for n in names
        ]
        request = DescribeConfigsRequest(resources=resources, include_synonyms=synonyms)
        if _is_per_node(kind) and resources[0].resource_name:
            response = self._ask_node(int(resources[0].resource_name), request, lambda _: ())
        elif self._session.settings.bootstrap_controllers:
            response = self._session.ask_controller(request, lambda _: ())
        else:
            response = self._session.retry(lambda: self._session.brokers.call_any(request))
        found = {}
        for result in response.results:
            if result.error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:
                continue
            name = result.resource_name
            check(result.error_code, result.error_message, f"read {_settings_of(kind, name)}")
            found[name] = {
                config.name: _config(config, _own_source(kind, name))
                for config in sorted(result.configs, key=lambda config: config.name)
            }
        return found

    def _ask_node(
        self, node_id: int, request: Request[S], codes: Callable[[S], Iterable[int]]
    ) -> S:
        """Only a node itself can tell, or check, its settings."""
        session = self._session
        if not session.settings.bootstrap_controllers:
            return session.ask_broker(node_id, request)
        from kcli.client.admin.cluster import Cluster

        for node in Cluster(session).describe().nodes:
            if node.id == node_id:
                with connect([node.address], session.settings) as controller:
                    return controller.call(request)
        return session.ask_controller(request, codes)


def _kind(kind: KindName | ConfigResourceType) -> ConfigResourceType:
    if isinstance(kind, ConfigResourceType):
        return kind
    if kind not in _KINDS:
        raise ValueError(f"Settings belong to one of {', '.join(_KINDS)}, not to {kind!r}")
    return _KINDS[kind]


def _is_per_node(kind: ConfigResourceType) -> bool:
    return kind in (ConfigResourceType.BROKER, ConfigResourceType.BROKER_LOGGER)


def _own_source(kind: ConfigResourceType, name: str) -> str:
    if name == "" and kind == ConfigResourceType.BROKER:
        return "DYNAMIC_DEFAULT_BROKER_CONFIG"
    return f"DYNAMIC_{kind.name}_CONFIG"


def _config(config: DescribeConfigsResourceResult, own_source: str) -> Config:
    source = _SOURCES.get(config.config_source, "UNKNOWN")
    return Config(
        config.value,
        source == "DEFAULT_CONFIG",
        source == own_source,
        source,
        config.is_sensitive,
        [Synonym(s.name, s.value, _SOURCES.get(s.source, "UNKNOWN")) for s in config.synonyms],
    )


def _resource(
    kind: ConfigResourceType, name: str, changes: Changes
) -> IncrementalAlterConfigsResource:
    configs = [
        IncrementalAlterConfigsAlterableConfig(
            name=key, value=value, config_operation=_DELETE if value is None else _SET
        )
        for key, value in changes.items()
    ]
    return IncrementalAlterConfigsResource(resource_type=kind, resource_name=name, configs=configs)


def _settings_of(kind: ConfigResourceType, name: str) -> str:
    return f"the settings of {kind.noun} {name!r}" if name else "the brokers' default settings"


def _codes(response: IncrementalAlterConfigsResponse) -> list[int]:
    return [result.error_code for result in response.responses]


def _check(response: IncrementalAlterConfigsResponse, kind: ConfigResourceType) -> None:
    for result in response.responses:
        action = f"change {_settings_of(kind, result.resource_name)}"
        check(result.error_code, result.error_message, action)
