"""Paths compared by what they are and not by how they are spelled, and safe writes."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from kcli.cluster.errors import ClusterError


def is_same(one: Path, other: Path) -> bool:
    """Whether two paths mean one thing, be it in another case or through another mount."""
    try:
        return one.samefile(other)
    except OSError:
        return one == other


def name_in(folder: Path, path: Path) -> Path | None:
    """What `path` is called from within `folder`, if it is there. It need not exist."""
    for parent in (path, *path.parents):
        if is_same(parent, folder) and ".." not in (name := path.relative_to(parent)).parts:
            return name
    return None


def is_stored_in(folder: Path, path: Path) -> bool:
    """Whether `path` is in `folder` once links are followed, so that it goes where that goes."""
    return name_in(folder, path.resolve()) is not None


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[bool]:
    """Have a folder to ourselves, once others are done. Yields whether it had to be made."""
    made = False
    while True:
        try:
            folder.mkdir(parents=True)
            made = True
        except FileExistsError:
            pass
        try:
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            continue
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            # Whoever had it before us may have destroyed it.
            if folder.exists() and os.path.samestat(os.fstat(descriptor), folder.stat()):
                yield made
                return
        finally:
            os.close(descriptor)


def replace_text(path: Path, text: str) -> None:
    """Write a file so that a reader, a full disk or a power cut never leaves half of it."""
    data = text.encode("utf-8", "surrogateescape")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        # Not writing what is there already lets a cluster resume, to be read, on a full disk.
        if path.is_file() and path.read_bytes() == data:
            return
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise ClusterError(f"Cannot write {path}: {error.strerror}.") from error
