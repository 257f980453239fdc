"""Gathers the handlers' declarations into the table of what a broker serves."""

from collections.abc import Mapping
from importlib import import_module

from kcli.broker.handlers.api import DECLARED, Api
from kcli.common.errors import ConfigError, did_you_mean
from kcli.protocol.apis import ApiKey

# Only our client knows these, for use with Apache Kafka.
_NOT_SERVED = frozenset(
    {
        ApiKey.SASL_HANDSHAKE,
        ApiKey.ALTER_REPLICA_LOG_DIRS,
        ApiKey.SASL_AUTHENTICATE,
        ApiKey.DESCRIBE_USER_SCRAM_CREDENTIALS,
        ApiKey.ALTER_USER_SCRAM_CREDENTIALS,
    }
)


def served_apis(caps: Mapping[str, int]) -> dict[int, Api]:
    """`caps` lowers the newest version of APIs, by name; -1 withdraws one."""
    for key in ApiKey:
        if key not in _NOT_SERVED and not ApiKey.RAFT <= key <= ApiKey.FORWARD:
            import_module(f"kcli.broker.handlers.{key.name.lower()}")
    for name in caps.keys() - ApiKey.__members__.keys():
        hint = did_you_mean(name, ApiKey.__members__)
        raise ConfigError(f"kcli.api.version.caps names an unknown API, {name}.", hint=hint)
    capped = (
        each._replace(max_version=min(each.max_version, caps.get(each.request.API.name, 99)))
        for each in DECLARED.values()
    )
    return {each.request.API: each for each in capped if each.max_version >= each.min_version}
