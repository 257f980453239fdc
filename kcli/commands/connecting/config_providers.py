"""Values such as `${file:/etc/secrets:password}`, by Kafka's own providers (KIP-421)."""

import os
import re
from pathlib import Path

from kcli.common.errors import ConfigError
from kcli.common.text import read_text
from kcli.config.properties import read_properties
from kcli.config.settings import split_list

_PROVIDERS = "config.providers"
_PACKAGE = "org.apache.kafka.common.config.provider."
_REFERENCE = re.compile(r"\$\{([^}:]*+):(?:([^}:]*+):)?([^}]*+)\}")


def resolved(properties: dict[str, str], path: str) -> dict[str, str]:
    """Return `properties` without the providers' own, and with each reference looked up."""
    providers = split_list(properties[_PROVIDERS])

    def look_up(reference: re.Match[str]) -> str:
        provider, place, key = reference.groups("")
        if provider not in providers:
            return reference[0]
        prefix = f"{_PROVIDERS}.{provider}."
        own = {k.removeprefix(prefix): v for k, v in properties.items() if k.startswith(prefix)}
        try:
            return _provided(own, place, key)
        except ValueError as error:
            raise ConfigError(f"{path}: cannot look up {reference[0]}: {error}.") from None

    return {
        name: _REFERENCE.sub(look_up, text)
        for name, text in properties.items()
        if not name.startswith(_PROVIDERS)
    }


def _provided(provider: dict[str, str], place: str, key: str) -> str:
    kind = provider.get("class", "").strip().removeprefix(_PACKAGE)
    if kind == "EnvVarConfigProvider":
        try:
            is_allowed = re.fullmatch(provider.get("param.allowlist.pattern", ".*"), key)
        except re.error as error:
            raise ValueError(f"allowlist.pattern is no regular expression: {error}") from None
        if not is_allowed or key not in os.environ:
            raise ValueError("no such variable is set, or allowlist.pattern leaves it out")
        return os.environ[key]
    if kind not in ("FileConfigProvider", "DirectoryConfigProvider"):
        raise ValueError("kcli cannot load its provider's Java class; write the value itself")
    file = Path(place) if kind == "FileConfigProvider" else Path(place, Path(key).name)
    allowed = split_list(provider.get("param.allowed.paths", ""))
    if allowed and not any(file.resolve().is_relative_to(Path(a).resolve()) for a in allowed):
        raise ValueError("it is outside allowed.paths")
    if kind == "DirectoryConfigProvider":
        return read_text(file)
    if (value := read_properties(file).get(key)) is None:
        raise ValueError(f"{file} has no such property")
    return value
