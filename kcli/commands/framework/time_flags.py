"""Flags that take a time, such as `--from-time` and `--until-time`."""

from typing import TYPE_CHECKING

import click

from kcli.commands.framework.options import Parsed
from kcli.commands.framework.parsing import Function, flag
from kcli.commands.output.render import note, warn

if TYPE_CHECKING:
    from kcli.formats.times import Moment

# The year 2286 in milliseconds, and less than any recent time in a finer unit.
_TOO_MANY_MS = 10**13


def say_how_read(text: str, moment: "Moment") -> None:
    from kcli.formats.times import both_readings

    message = f"{text} names no time zone, so it is read as UTC"
    if readings := both_readings(moment):
        warn(f"{message}: {readings[1]}. For local time, write {readings[0]}.")
    elif not moment.has_zone:
        note(f"{message}.")


def parse_timestamp_ms(text: str) -> int:
    from kcli.formats.times import parse_moment

    moment = parse_moment(text)
    say_how_read(text, moment)
    return max(0, moment.timestamp_ms)


def parse_strict_timestamp_ms(text: str) -> int:
    from kcli.formats.times import parse_moment, unambiguous_ms

    timestamp_ms = unambiguous_ms(parse_moment(text))
    if text.strip().isdigit() and timestamp_ms >= _TOO_MANY_MS:
        raise ValueError(
            f"{text} is centuries away as milliseconds since 1970. "
            "Give milliseconds, or a time such as 2030-01-31T09:30:00Z"
        )
    return max(0, timestamp_ms)


TIME = Parsed(parse_timestamp_ms, "time")
# For a time that decides which records are deleted or left behind: it must have one reading.
STRICT_TIME = Parsed(parse_strict_timestamp_ms, "time")


def time_options(function: Function, kind: Parsed = TIME) -> Function:
    """They reach the function as `from_time` and `until_time`, in milliseconds."""
    start = flag(
        "--from-time",
        type=kind,
        help="Take records from this time on: ISO 8601, epoch milliseconds or '10m ago'.",
    )
    end = flag("--until-time", type=kind, help="Take records from before this time.")
    return start(end(function))


def strict_time_options(function: Function) -> Function:
    return time_options(function, STRICT_TIME)


def check_order(from_time: int | None, until_time: int | None) -> None:
    if from_time is not None and until_time is not None and from_time >= until_time:
        raise click.UsageError("--from-time must be before --until-time.")
