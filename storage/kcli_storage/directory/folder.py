"""A partition's folder: its name, and the topic id inside it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from kcli_storage.directory.identity import id_from_text, id_to_text
from kcli_storage.disk import read_if_present, write_durably
from kcli_storage.errors import DirectoryError
from kcli_storage.log.flush import TOPIC_ID_FILE

DELETED = "-delete"
STRAY = "-stray"
DAMAGED = "-damaged"

_CONTROLLER_FOLDER = "__cluster_metadata-0"
_NAME = re.compile(r"([^/\0]+)-(0|[1-9][0-9]*)")
_DELETED_NAME = re.compile(rf".+\.[0-9a-f]{{32}}{DELETED}")
_TOPIC_ID = re.compile(rb"topic_id: (\S+)")


def name_of(topic: str, partition: int) -> str:
    name = f"{topic}-{partition}"
    if parse_name(name) != (topic, partition):
        raise DirectoryError(f"{name!r} cannot be the name of a partition's folder")
    return name


def parse_name(name: str) -> tuple[str, int] | None:
    """Return the topic and partition that a folder's name stands for, if it does."""
    match = _NAME.fullmatch(name)
    return (match[1], int(match[2])) if match and name != _CONTROLLER_FOLDER else None


def is_deleted(name: str) -> bool:
    return _DELETED_NAME.fullmatch(name) is not None


def create(path: Path, topic_id: bytes) -> None:
    path.mkdir()
    try:
        # A Path and a file object would cost as much as these calls, for each of many partitions.
        fd = os.open(f"{path}/{TOPIC_ID_FILE}", os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            os.write(fd, _describe(topic_id))
        finally:
            os.close(fd)
    except OSError:
        remove(path)
        raise


def write_topic_id(path: Path, topic_id: bytes) -> None:
    write_durably(path / TOPIC_ID_FILE, _describe(topic_id))


def _describe(topic_id: bytes) -> bytes:
    return f"version: 0\ntopic_id: {id_to_text(topic_id)}".encode()


def size_of(path: Path) -> int:
    """Return the bytes in the segments of a folder, which need not exist."""
    return sum(each.stat().st_size for each in path.glob("*.log"))


def read_topic_id(path: Path) -> bytes | None:
    if match := _TOPIC_ID.search(read_if_present(path / TOPIC_ID_FILE)):
        with suppress(ValueError):
            return id_from_text(match[1].decode())
    return None


def move_aside(path: Path, suffix: str) -> Path:
    """Rename a folder so that it is no partition's, within the limit of 255 bytes for a name."""
    topic, _, partition = path.name.rpartition("-")
    return path.rename(path.with_name(f"{topic[:200]}-{partition}.{os.urandom(16).hex()}{suffix}"))


def remove(path: Path) -> None:
    """Delete a folder. Whatever cannot be deleted is left."""
    import shutil  # Slow to import, and seldom needed.

    shutil.rmtree(path, ignore_errors=True)
