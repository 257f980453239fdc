"""The JSON lines of the verifiable tools."""

import json
import sys
import time

import click

from kcli.commands.framework.parsing import Function, flag
from kcli.commands.output.streams import OutputError
from kcli.commands.output.terminal import printable


def emit(name: str, **fields: object) -> None:
    event = {"timestamp": time.time_ns() // 1_000_000, "name": name} | fields
    line = json.dumps(event, ensure_ascii=False, separators=(",", ":"))
    if printable(line) != line:
        line = json.dumps(event, separators=(",", ":"))
    try:
        sys.stdout.write(line + "\n")
        sys.stdout.flush()
    except BrokenPipeError as error:
        raise OutputError(error) from None  # The work is cut short, so it is no success.


def json_only(function: Function) -> Function:
    """Add `--output json`, so that a script can pass it to every tool."""
    help = "The events are always JSON lines."
    return flag("--output", type=click.Choice(("json",)), expose_value=False, help=help)(function)
