"""Standard input, for a tool that reads it more than once."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import IO

from kcli.commands.output.streams import STDIN, is_closed
from kcli.common.errors import KcliError

_BLOCK_BYTES = 1024 * 1024


def is_file() -> bool:
    return stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)


def position() -> int:
    return os.lseek(sys.stdin.fileno(), 0, os.SEEK_CUR)


def blocks_from(start: int) -> Iterator[bytes]:
    """Read a file without moving its position."""
    while block := os.pread(sys.stdin.fileno(), _BLOCK_BYTES, start):
        start += len(block)
        yield block


class Rereadable:
    """What comes through a pipe is kept, compressed, in a temporary file that `stack` closes."""

    def __init__(self, stack: ExitStack) -> None:
        self._start = position() if is_file() else None
        self._stack = stack
        self._kept: IO[bytes] | None = None

    def blocks(self) -> Iterator[bytes]:
        """The first reading must come to its end before another begins."""
        if self._start is not None:
            return blocks_from(self._start)
        return self._keep() if self._kept is None else _read_kept(self._kept)

    def _keep(self) -> Iterator[bytes]:
        import tempfile

        import lz4.frame

        try:
            self._kept = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with lz4.frame.open(self._kept, "wb") as kept:
                while block := sys.stdin.buffer.read(_BLOCK_BYTES):
                    kept.write(block)
                    yield block
            self._kept.flush()
        except OSError as error:
            if is_closed(STDIN):
                raise
            raise KcliError(
                f"Cannot keep the input in a temporary file: {error.strerror}.",
                hint="Give a file with `< FILE`, or set TMPDIR to a folder that has room.",
            ) from error


def _read_kept(file: IO[bytes]) -> Iterator[bytes]:
    import lz4.frame

    file.seek(0)
    with lz4.frame.open(file, "rb") as kept:
        yield from iter(partial(kept.read, _BLOCK_BYTES), b"")
