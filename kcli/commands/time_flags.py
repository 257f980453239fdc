"""`--from-time` and `--until-time`."""

import click

from kcli.commands.flag_values import Parsed
from kcli.commands.parsing import Function, flag
from kcli.commands.render import note


def parse_timestamp_ms(text: str) -> int:
    from kcli.formats.moments import parse_moment

    moment = parse_moment(text)
    if not moment.has_zone:
        note(f"{text} names no time zone, so it is read as UTC.")
    return max(0, moment.timestamp_ms)


TIME = Parsed(parse_timestamp_ms, "time")


def time_options(function: Function) -> Function:
    """They reach the function as `from_time` and `until_time`, in milliseconds."""
    start = flag(
        "--from-time",
        type=TIME,
        help="Take records from this time on: ISO 8601, epoch milliseconds or '10m ago'.",
    )
    end = flag("--until-time", type=TIME, help="Take records from before this time.")
    return start(end(function))


def check_order(from_time: int | None, until_time: int | None) -> None:
    if from_time is not None and until_time is not None and from_time >= until_time:
        raise click.UsageError("--from-time must be before --until-time.")
