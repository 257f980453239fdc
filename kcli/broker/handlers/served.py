"""Gathers the handlers' declarations into the table of what a broker serves."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from kcli.broker import handlers
from kcli.broker.requests.api import DECLARED, Api
from kcli.common.errors import ConfigError, did_you_mean
from kcli.protocol.apis import ApiKey


def served_apis(caps: Mapping[str, int]) -> dict[int, Api]:
    """`caps` lowers the newest version of APIs, by name; -1 withdraws one."""
    for file in sorted(Path(handlers.__file__).parent.glob("*/[a-z]*.py")):
        import_module(f"{handlers.__name__}.{file.parent.name}.{file.stem}")
    for name in caps.keys() - ApiKey.__members__.keys():
        hint = did_you_mean(name, ApiKey.__members__)
        raise ConfigError(f"kcli.api.version.caps names an unknown API, {name}.", hint=hint)
    capped = (
        each._replace(max_version=min(each.max_version, caps.get(each.request.API.name, 99)))
        for each in DECLARED.values()
    )
    return {each.request.API: each for each in capped if each.max_version >= each.min_version}
