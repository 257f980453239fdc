"""Tables of settings, each declared once with its type, default, range and help.

class Sending(Settings):
    linger_ms = int64("linger.ms", 5, "How long a batch waits to fill.", minimum=0)
    acks = string("acks", "all", "Who must have a record.", choices=("all", "1", "0"))

Sending({"linger.ms": "20"}).linger_ms  # 20, and an int to the type checker
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

from kcli.common.errors import ConfigError, nearest

T = TypeVar("T")

INT_MAX = 2**31 - 1
LONG_MAX = 2**63 - 1


class Setting(Generic[T]):
    """One setting. As an attribute of a `Settings` instance, it reads as its value.

    `type` is Kafka's name for the type. `convert` turns text into a value, or raises a
    `ValueError` whose message completes "it must be ...". `allowed` describes the range.
    """

    __slots__ = ("allowed", "attribute", "convert", "default", "help", "name", "type")

    def __init__(
        self,
        name: str,
        type: str,
        default: T,
        help: str,
        convert: Callable[[str], T],
        allowed: str = "",
    ) -> None:
        self.name, self.type, self.default, self.help = name, type, default, help
        self.convert, self.allowed = convert, allowed
        self.attribute = ""

    def parse(self, value: object) -> T:
        """Check a value, given as text or as the Python value that stands for that text."""
        text = to_text(value)
        try:
            return self.convert(text.strip())
        except ValueError as error:
            shown = "" if self.type == "password" else f" {quote(text)}"
            raise ConfigError(
                f"Invalid value{shown} for {self.name}: it must be {error}."
            ) from None

    def __set_name__(self, owner: object, attribute: str) -> None:
        self.attribute = attribute

    @overload
    def __get__(self, instance: None, owner: object) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: object) -> T: ...
    def __get__(self, instance: object, owner: object) -> Self | T:
        return self if instance is None else self.default


class Settings:
    """Validated values of the settings that a subclass, and its bases, declare as attributes."""

    declared: ClassVar[dict[str, Setting[Any]]] = {}
    noun: ClassVar[str] = "setting"
    """What errors call one of these: "Unknown producer property ..."."""

    def __init_subclass__(cls) -> None:
        members = (member for base in reversed(cls.__mro__) for member in vars(base).values())
        cls.declared = {member.name: member for member in members if isinstance(member, Setting)}

    def __init__(self, values: Mapping[str, object] | None = None) -> None:
        """Raises `ConfigError` for a bad value or an unknown name. None means "not set"."""
        self.given = {k: to_text(v) for k, v in (values or {}).items() if v is not None}
        # Every value is stored, defaults too, so that reading one is a plain attribute look-up.
        for setting in self.declared.values():
            setattr(self, setting.attribute, setting.default)
        for name, text in self.given.items():
            if name in self.declared:
                setattr(self, self.declared[name].attribute, self.declared[name].parse(text))
            else:
                self.undeclared(name, text)

    def undeclared(self, name: str, text: str) -> None:
        """Refuse a name that is not in the table. Override it to let some through."""
        raise unknown_name(self.noun, name, self.declared)


def unknown_name(noun: str, name: str, known: Iterable[str]) -> ConfigError:
    guess = nearest(name[:200], known)
    suggestion = f" Did you mean {guess}?" if guess else ""
    return ConfigError(f"Unknown {noun} {quote(name)}.{suggestion}")


def quote(text: str) -> str:
    """Show a user's text in a message: short, and with no control characters."""
    return repr(text if len(text) <= 100 else f"{text[:100]}...")


def to_text(value: object) -> str:
    """Spell a value as a properties file would."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, list | tuple):
        return ",".join(map(to_text, value))
    return str(value)


def split_list(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",")) if text.strip() else ()


def boolean(name: str, default: bool, help: str) -> Setting[bool]:
    def convert(text: str) -> bool:
        if text.lower() not in ("true", "false"):
            raise ValueError("true or false")
        return text.lower() == "true"

    return Setting(name, "boolean", default, help, convert)


def int16(
    name: str, default: int, help: str, *, minimum: int | None = None, maximum: int | None = None
) -> Setting[int]:
    return _integer(name, "short", 16, default, help, minimum, maximum)


def int32(
    name: str, default: int, help: str, *, minimum: int | None = None, maximum: int | None = None
) -> Setting[int]:
    return _integer(name, "int", 32, default, help, minimum, maximum)


def int64(
    name: str, default: int, help: str, *, minimum: int | None = None, maximum: int | None = None
) -> Setting[int]:
    return _integer(name, "long", 64, default, help, minimum, maximum)


def _integer(
    name: str, type: str, bits: int, default: int, help: str, low: int | None, high: int | None
) -> Setting[int]:
    least = -(1 << bits - 1) if low is None else low
    most = (1 << bits - 1) - 1 if high is None else high

    def convert(text: str) -> int:
        digits = text[1:] if text.startswith(("+", "-")) else text
        if not (digits.isascii() and digits.isdigit()):
            raise ValueError("a whole number")
        if len(digits) > 100:
            raise ValueError(f"from {least} to {most}")
        if int(text) < least:
            raise ValueError(f"at least {least}")
        if int(text) > most:
            raise ValueError(f"at most {most}")
        return int(text)

    allowed = "" if low is None else f"{low} or more"
    return Setting(name, type, default, help, convert, f"{least} to {most}" if high else allowed)


def double(
    name: str, default: float, help: str, *, minimum: float = 0, maximum: float = 1
) -> Setting[float]:
    allowed = f"{minimum} to {maximum}"

    def convert(text: str) -> float:
        try:
            if "_" not in text and minimum <= float(text) <= maximum:
                return float(text)
        except ValueError:
            pass
        raise ValueError(f"a number from {allowed}")

    return Setting(name, "double", default, help, convert, allowed)


def string(
    name: str, default: str, help: str, *, choices: Sequence[str] = (), any_case: bool = False
) -> Setting[str]:
    def convert(text: str) -> str:
        return _choose(text, choices, any_case) if choices else text

    return Setting(name, "string", default, help, convert, ", ".join(choices))


def password(name: str, help: str) -> Setting[str]:
    return Setting(name, "password", "", help, str)


def strings(
    name: str, default: tuple[str, ...], help: str, *, choices: Sequence[str] = ()
) -> Setting[tuple[str, ...]]:
    """A comma-separated list."""

    def convert(text: str) -> tuple[str, ...]:
        items = split_list(text)
        if choices and not set(items) <= set(choices):
            raise ValueError(f"a list of: {', '.join(choices)}")
        return items

    return Setting(name, "list", default, help, convert, ", ".join(choices))


def optional(setting: Setting[T]) -> Setting[T | None]:
    """The same setting, but None unless it is given."""
    return Setting(setting.name, setting.type, None, setting.help, setting.convert, setting.allowed)


def _choose(text: str, choices: Sequence[str], any_case: bool) -> str:
    for choice in choices:
        if choice == text or (any_case and choice.lower() == text.lower()):
            return choice
    raise ValueError(f"one of: {', '.join(choices)}")
