"""The names of brokers and addresses, and checks of the names and offsets that users give."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kcli.common.errors import ConfigError
from kcli.common.topic_partition import TopicPartition
from kcli.config.settings import quote


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Read `host:port`, `[::1]:port` or `PLAINTEXT://host:port`. Raises ConfigError."""
        host, _, port = text.strip().rpartition("://")[2].rpartition(":")
        if not (port.isascii() and port.isdigit() and len(port) < 6 and 0 < int(port) < 65536):
            example = "as in localhost:9092"
            raise ConfigError(f"The address {quote(text)} must be HOST:PORT, {example}.")
        if not host.isprintable() or " " in host:
            raise ConfigError(f"The address {quote(text)} has no valid host name.")
        return cls(host.strip("[]") or "localhost", int(port))

    @property
    def is_local(self) -> bool:
        return self.host in ("localhost", "::1", "0.0.0.0") or self.host.startswith("127.")


class Node(NamedTuple):
    id: int
    host: str
    port: int
    rack: str | None = None
    fenced: bool = False

    @property
    def address(self) -> Address:
        return Address(self.host, self.port)


def listed(names: Iterable[str]) -> list[str]:
    """Names with no repeats. A lone string is one name, and not a name for each letter."""
    unique = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    for name in unique:
        if not isinstance(name, str):
            raise TypeError(f"A name is a str, not {name!r}")
    return unique


def checked_partition(partition: object) -> TopicPartition:
    match partition:
        case (str(topic), int(index)) if 0 <= index < 1 << 31:
            return TopicPartition(topic, index)
    raise ValueError(f"A partition is a topic's name and a number from 0, not {partition!r}")


def checked_offset(offset: object) -> int:
    if not (isinstance(offset, int) and 0 <= offset < 1 << 63):
        raise ValueError(f"{offset!r} is not an offset")
    return offset


def checked_offsets(offsets: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
    return {checked_partition(p): checked_offset(offset) for p, offset in offsets.items()}


def name_some(things: Iterable[object], most: int = 10) -> str:
    """List things in a message, without letting it grow past a line or two."""
    names = [str(thing) for thing in things]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
