"""Runs a tool, and turns whatever ends it into a message and an exit status."""

import errno
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import NoReturn

import click

from kcli.commands.render import note, warn
from kcli.errors import KcliError

FAILED = 1
WRONG_USAGE = 2
INTERRUPTED = 130


def run(
    load: Callable[[], click.Command], name: str, words: Sequence[str] | None = None
) -> NoReturn:
    """Load a command, run it as `name` on `words` or the process's arguments, and exit."""
    _prepare_streams()
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    try:
        try:
            command = _load_quickly(load)
            with command.make_context(name, list(sys.argv[1:] if words is None else words)) as ctx:
                command.invoke(ctx)
        finally:
            sys.stdout.flush()
        status = 0
    except (Exception, KeyboardInterrupt) as error:
        status = _conclude(error)
    gc.freeze()  # Spares the interpreter a last collection of everything.
    sys.exit(status)


def report_error(error: Exception | str) -> None:
    """Print a failure's cause and next step. For a tool that goes on to its other work."""
    note(f"error: {_describe_os_error(error) if isinstance(error, OSError) else error}")
    if hint := getattr(error, "hint", None):
        note(hint)


def exit_if_any(failures: Collection[Exception]) -> None:
    """Report the failures that did not stop a tool's other work, and end it if there are any."""
    for failure in failures:
        report_error(failure)
    if failures:
        raise SystemExit(FAILED)


def _load_quickly(load: Callable[[], click.Command]) -> click.Command:
    """Imports make many objects and no garbage, so the collector need never look at them."""
    gc.disable()
    try:
        return load()
    finally:
        gc.freeze()
        gc.enable()


def _conclude(error: Exception | KeyboardInterrupt) -> int:
    match error:
        case click.exceptions.Exit():
            return error.exit_code
        case KeyboardInterrupt() | click.Abort():
            return INTERRUPTED
        case click.exceptions.NoArgsIsHelpError():
            note(error.format_message())
            return WRONG_USAGE
        case click.UsageError():
            report_error(_without_passwords(error.format_message()))
            if error.ctx is not None:
                note(f"See '{error.ctx.command_path} --help'.")
            return WRONG_USAGE
        case click.ClickException():
            report_error(error.format_message())
        case BrokenPipeError() if reader_has_left():
            _discard_output()
            return 0  # The reader has what it wanted, as with `| head`.
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG, filename=None):
            _discard_output()
            report_error(f"cannot write the output: {error.strerror}")
        case KcliError() | OSError():
            report_error(error)
        case _:
            _report_other(error)
    return FAILED


def _without_passwords(message: str) -> str:
    """A property that lacks its quotes or its `=` is a stray word, which click repeats."""
    for word in sys.argv[1:]:
        if found := re.search(r"(?is)(password[=:]).+", word):
            message = message.replace(found[0], f"{found[1]}[hidden]")
    return message


def _report_other(error: Exception) -> None:
    from kcli_storage.errors import StorageError  # Most tools never load storage.

    if isinstance(error, StorageError):
        report_error(error)
    elif os.environ.get("KCLI_TRACEBACK"):
        raise error
    else:
        report_error(f"kcli has a bug: {type(error).__name__}: {error}")
        note("Run it again with KCLI_TRACEBACK=1 to see where.")


def _describe_os_error(error: OSError) -> str:
    cause = error.strerror or str(error) or type(error).__name__
    return cause if error.filename is None else f"{error.filename}: {cause}"


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by the caller; keep a socket from taking its place.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")


def reader_has_left() -> bool:
    """Tell a closed pipe on standard output from a broken socket."""
    import select

    poller = select.poll()
    poller.register(sys.stdout, select.POLLOUT)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))


def _discard_output() -> None:
    """Keep the interpreter from failing again when it flushes on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
