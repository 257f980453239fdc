"""A tool's standard streams, set up so that no failure to read or write passes for success."""

import errno
import io
import os
import select
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STDIN, STDOUT, STDERR = range(3)


class OutputError(OSError):
    """Output was lost. A reader that has all it wants raises BrokenPipeError instead."""

    def __init__(self, cause: OSError) -> None:
        reason = cause.strerror
        if cause.errno == errno.EBADF:
            reason = "standard output is closed"
            self.hint = "To discard the output, redirect it with >/dev/null."
        super().__init__(cause.errno, f"cannot write the output: {reason}")


class _Output(io.FileIO):
    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return write_some(self.fileno(), data)
        except OSError:
            if self.fileno() == STDOUT:
                raise
            return memoryview(data).nbytes  # There is nowhere left to say so.


def prepare_streams() -> None:
    """Hold the place of each closed stream with one that fails alike, so that no socket gets it."""
    for name, flags in (("stdin", os.O_WRONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_RDONLY)):
        if getattr(sys, name) is None:
            os.open(os.devnull, flags)
    if sys.stdin is None:
        sys.stdin = os.fdopen(STDIN)
    # Even if asked for none, they get a buffer: without one, Python ignores a write that is cut.
    is_prompt = os.isatty(STDOUT) or getattr(sys.stdout, "write_through", False)
    sys.stdout = _text(STDOUT, "utf-8", "surrogateescape", by_line=is_prompt)
    encoding = getattr(sys.stderr, "encoding", None)
    sys.stderr = _text(STDERR, encoding, "backslashreplace", by_line=True)


def write_some(descriptor: int, data: "ReadableBuffer") -> int:
    """Like `os.write`, but wait even if whoever shares the file has made it non-blocking."""
    while True:
        try:
            return os.write(descriptor, data)
        except BlockingIOError:
            select.select([], [descriptor], [])
        except BrokenPipeError:
            raise
        except OSError as error:
            raise OutputError(error) from None


def is_closed(descriptor: int) -> bool:
    """Whether a standard stream is not open in its own direction."""
    import fcntl

    wrong = os.O_WRONLY if descriptor == STDIN else os.O_RDONLY
    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == wrong


def require_output() -> None:
    """Fail before any work, for a tool whose work is lost if its output is."""
    if is_closed(STDOUT):
        raise OutputError(OSError(errno.EBADF, ""))


def reader_has_left() -> bool:
    """Whether standard output is a pipe or a socket that nobody reads any more."""
    poller = select.poll()
    poller.register(STDOUT, select.POLLOUT)
    gone = select.POLLERR | select.POLLHUP
    return any(events & gone for _, events in poller.poll(0))


def discard_output() -> None:
    """Let what is still written succeed, such as the interpreter's flush on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), STDOUT)


def _text(descriptor: int, encoding: str | None, errors: str, *, by_line: bool) -> io.TextIOWrapper:
    buffer = io.BufferedWriter(_Output(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, encoding, errors, line_buffering=by_line)
