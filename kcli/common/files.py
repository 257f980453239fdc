"""Locks between processes, and the user's folders. Atomic writes are in `kcli_storage.disk`.

The locks are flock(2)'s: one ends when its file is closed, however its process ends. A data
directory has Kafka's POSIX lock instead, which is `DirectoryLock`.
"""

# Paths are plain text: importing pathlib would add a twentieth to the time of a quick tool.
# ruff: noqa: PTH103, PTH110, PTH111, PTH116, PTH118, PTH123

import contextlib
import fcntl
import os
import sys
import time
from collections.abc import Iterator
from typing import BinaryIO

_RETRY_S = 0.02


def state_folder(*names: str) -> str:
    """A place for what kcli remembers between runs, such as the history of resets."""
    return _user_folder("XDG_STATE_HOME", "~/.local/state", names)


def data_folder(*names: str) -> str:
    """A place for what the user would miss, such as the default cluster."""
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
    return _user_folder("XDG_DATA_HOME", usual, names)


def _user_folder(variable: str, usual: str, names: tuple[str, ...]) -> str:
    return os.path.join(os.environ.get(variable) or os.path.expanduser(usual), "kcli", *names)


def lock_file(path: str | os.PathLike[str], *, timeout_s: float | None = None) -> BinaryIO:
    """Open a file for appending, and lock it until it is closed. It is created if it is missing.

    Raises BlockingIOError if another has it for longer than `timeout_s`.
    """
    with contextlib.ExitStack() as on_failure:
        file = on_failure.enter_context(open(path, "ab"))
        if timeout_s is None:
            fcntl.flock(file, fcntl.LOCK_EX)
        else:
            _lock_by(file, time.monotonic() + timeout_s)
        on_failure.pop_all()
    return file


def _lock_by(file: BinaryIO, deadline: float) -> None:
    while True:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_RETRY_S)


def is_locked(path: str | os.PathLike[str]) -> bool:
    """Whether somebody has `lock_file`'s lock. Asking keeps others from taking it for a moment."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextlib.contextmanager
def locked_folder(folder: str | os.PathLike[str]) -> Iterator[bool]:
    """Have a folder to ourselves, once others are done. Yields whether it had to be made."""
    made = False
    while True:
        with contextlib.suppress(FileExistsError):
            os.makedirs(folder)
            made = True
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            continue
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # Whoever had it before us may have destroyed it.
            if os.path.exists(folder) and os.path.samestat(os.fstat(descriptor), os.stat(folder)):
                yield made
                return
        finally:
            os.close(descriptor)
