"""Checks on which flags go together, for use inside a running tool. A failure is wrong usage.

Flags are named as in the help, such as "--topic"; an older spelling counts as its flag.
"""

from collections.abc import Sequence

import click
from click.core import ParameterSource

from kcli.commands.output.render import warn


def given(*flags: str) -> list[str]:
    """Return those of `flags` that are on the command line."""
    ctx = click.get_current_context()
    names = {spelling: p.name or "" for p in ctx.command.params for spelling in p.opts}
    return [f for f in flags if ctx.get_parameter_source(names[f]) is ParameterSource.COMMANDLINE]


def at_most_one(*flags: str) -> str | None:
    """Return the one of `flags` that is given, if any."""
    found = given(*flags)
    if len(found) > 1:
        raise click.UsageError(f"{_listed(found, 'and')} cannot be used together: give only one.")
    return found[0] if found else None


def exactly_one(*flags: str) -> str:
    """Return the one of `flags` that is given."""
    found = at_most_one(*flags)
    if found is None:
        raise click.UsageError(f"exactly one of {_listed(flags, 'or')} is required.")
    return found


def only_with(flag: str, *others: str) -> None:
    """Refuse `flag` unless one of `others` is given: `only_with("--force", "--delete")`."""
    if given(flag) and not given(*others):
        raise click.UsageError(f"{flag} can only be used with {_listed(others, 'or')}.")


def idle_without(flag: str, other: str) -> None:
    """Like `only_with`, but only warns, since scripts for Kafka's tool may pass `flag` anyway."""
    if given(flag) and not given(other):
        warn(f"{flag} has no effect without {other}.")


def requires(flag: str, *others: str) -> None:
    """Like `only_with`, but blames what is missing: `requires("--create", "--topic")`."""
    if given(flag) and not given(*others):
        raise click.UsageError(f"{flag} requires {_listed(others, 'or')}.")


def requires_all(flag: str, *others: str) -> None:
    """Refuse `flag` unless every one of `others` is given."""
    if given(flag) and (missing := [name for name in others if not given(name)]):
        raise click.UsageError(f"{flag} requires {' and '.join(missing)}.")


def not_with(flag: str, *others: str) -> None:
    """Refuse `flag` together with any of `others`."""
    if given(flag) and (found := given(*others)):
        raise click.UsageError(f"{flag} cannot be used with {_listed(found, 'or')}.")


def _listed(flags: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(flags[:-1])} {conjunction} {flags[-1]}" if len(flags) > 1 else flags[0]
