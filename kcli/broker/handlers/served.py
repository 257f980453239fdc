"""Gathers the handlers' declarations into the table of what a broker serves."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path

from kcli.broker.requests.api import Api
from kcli.common.errors import ConfigError, did_you_mean
from kcli.protocol.apis import ApiKey


def served_apis(caps: Mapping[str, int]) -> dict[int, Api]:
    """`caps` lowers the newest version of APIs, by name; -1 withdraws one."""
    for name in caps.keys() - ApiKey.__members__.keys():
        hint = did_you_mean(name, ApiKey.__members__)
        raise ConfigError(f"kcli.api.version.caps names an unknown API, {name}.", hint=hint)
    apis: dict[int, Api] = {}
    for each in _declared():
        if (key := each.request.API) in apis:
            raise TypeError(f"{key.name} has two handlers.")
        apis[key] = each._replace(max_version=min(each.max_version, caps.get(key.name, 99)))
    return {key: each for key, each in apis.items() if each.max_version >= each.min_version}


def _declared() -> Iterator[Api]:
    """The `handle` of each module in the folders here. One that has none is a helper."""
    for file in sorted(Path(__file__).parent.glob("*/[a-z]*.py")):
        module = import_module(f"{__package__}.{file.parent.name}.{file.stem}")
        if isinstance(handle := getattr(module, "handle", None), Api):
            yield handle
        elif handle:
            raise TypeError(f"{module.__name__}.handle is not declared with @api.")
