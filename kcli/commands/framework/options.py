"""The flags that tools share, and the kinds of value that flags take."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import click

from kcli.commands.framework.parsing import Function, flag
from kcli.commands.output.render import OUTPUTS, Renderer, warn
from kcli.config.settings import INT_MAX, LONG_MAX

if TYPE_CHECKING:
    from kcli.operations.selection import Selection

# A century. The system refuses to sleep for much longer.
_LONGEST_WAIT_MS = 100 * 365 * 86_400_000


def output_option(function: Function) -> Function:
    """Add `--output`, which reaches the function as `out: Renderer`."""
    return flag(
        "--output",
        "out",
        type=click.Choice(OUTPUTS, case_sensitive=False),
        default="auto",
        callback=lambda ctx, param, value: Renderer(value),
        help="By default a terminal gets tables, and a pipe gets plain text.",
    )(function)


class KeyValue(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """`KEY=VALUE` as a pair. With `type=KeyValue(), multiple=True`, pass the result to `dict`."""

    name = "key=value"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        key, equals, text = value.partition("=")
        if not equals or not key.strip():
            self.fail(f"'{value}' is not of the form KEY=VALUE.", param, ctx)
        return key.strip(), text


class Parsed(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """A value that `parse` reads, or refuses with a ValueError that says why."""

    def __init__(self, parse: Callable[[str], object], name: str = "value") -> None:
        self.parse, self.name = parse, name

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> object:
        try:
            return self.parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


def parse_whole(text: str, least: int = 0, most: int = INT_MAX) -> int:
    if not (match := re.fullmatch(r"[+-]?([0-9]+)", text.strip())):
        raise ValueError(f"{text!r} is not a whole number")
    if len(match[1]) > 30 or int(text) > most:
        raise ValueError(f"{text} is too large: the most is {most}")
    if int(text) < least:
        raise ValueError(f"{text} is too small: the least is {least}")
    return int(text)


def whole(least: int = 0, most: int = INT_MAX) -> Parsed:
    return Parsed(lambda text: parse_whole(text, least, most), "n")


def parse_ids(text: str, separator: str = ",") -> list[int]:
    return [parse_whole(word) for word in text.split(separator)]


def parse_brokers(text: str, separator: str = ",") -> list[int]:
    brokers = parse_ids(text, separator)
    if len(set(brokers)) < len(brokers):
        raise ValueError(f"{text!r} names a broker more than once")
    return brokers


def parse_name(text: str) -> str:
    if not text:
        raise ValueError("it is empty")
    if len(text.encode(errors="replace")) > 32_767:
        raise ValueError("it is longer than 32,767 bytes")
    return text


def parse_topic_and_partitions(text: str) -> tuple[str, list[int] | None]:
    """Read `topic`, or `topic:0,1,2`."""
    topic, colon, partitions = text.partition(":")
    return parse_name(topic), parse_ids(partitions) if colon else None


def merge_selection(choices: Iterable[tuple[str, list[int] | None]]) -> "Selection":
    selection: dict[str, set[int] | None] = {}
    for topic, partitions in choices:
        earlier = selection.get(topic, set())
        selection[topic] = (
            None if partitions is None or earlier is None else {*earlier, *partitions}
        )
    return selection


def parse_wait_s(text: str) -> float:
    from kcli.formats.times import parse_duration_ms

    if (wait_ms := parse_duration_ms(text)) < 0:
        raise ValueError(f"the duration {text!r} is negative")
    return min(wait_ms, _LONGEST_WAIT_MS) / 1000


SECONDS = Parsed(parse_wait_s, "duration")
LONG = whole(-LONG_MAX, LONG_MAX)
NAME = Parsed(parse_name, "name")


def retired(name: str, *, takes_value: bool = False) -> Callable[[Function], Function]:
    """A flag of older Kafka releases that old scripts still pass, and that has lost its meaning."""

    def say_so(ctx: click.Context, param: click.Parameter, value: object) -> None:
        if value is True or isinstance(value, str):
            warn(f"{name} no longer has any effect.")

    settings = {} if takes_value else {"is_flag": True}
    return flag(name, hidden=True, expose_value=False, callback=say_so, **settings)
