"""The offsets that resets have replaced, kept on this machine by cluster and group.

Each reset is a file of its own, so two tools that run at once need no lock.
"""

# Paths are plain text: importing pathlib would add a twentieth to the time of a reset.
# ruff: noqa: PTH103, PTH105, PTH108, PTH111, PTH118, PTH123, PTH208

import contextlib
import json
import os
import re
import time
from collections.abc import Mapping
from typing import NamedTuple

import mmh3  # hashlib takes far longer to import.

from kcli.client.admin import Admin
from kcli.client.types import TopicPartition
from kcli.errors import KcliError

_FORMAT = 1


class SavedOffset(NamedTuple):
    """An offset is None where the group had, or was left with, none."""

    topic: str
    partition: int
    topic_id: str | None
    old_offset: int | None
    new_offset: int | None


class SavedReset(NamedTuple):
    """`how` is the strategy in words, such as "to earliest"."""

    group: str
    time_ms: int
    how: str
    offsets: list[SavedOffset]


class History:
    """One cluster's resets. `resets.execute_reset` adds to it, and `resets.Undo` goes back."""

    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        if (cluster_id := admin._session.cluster_id()) is None:
            raise KcliError("The cluster has no id yet, so its resets cannot be told apart.")
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        self._folder = os.path.join(state, "kcli", "resets", _file_name(cluster_id))

    def of(self, group: str) -> list[SavedReset]:
        """A group's resets, the latest first."""
        return [_read(self._path(group, stamp)) for stamp in reversed(self._stamps(group))]

    def get(self, group: str, number: int = 1) -> SavedReset:
        """The latest reset of a group, or the `number`th latest."""
        stamps = self._stamps(group)
        if not 1 <= number <= len(stamps):
            count = f"only {len(stamps)}" if stamps else "none"
            raise KcliError(
                f"Cannot undo a reset of group {group!r}: the history has {count}.",
                hint="It has the resets that kcli made of this cluster, from this machine.",
            )
        return _read(self._path(group, stamps[-number]))

    def save(self, group: str, how: str, offsets: Mapping[TopicPartition, int | None]) -> str:
        """Record durably what `offsets` are about to replace, and return the file's path."""
        committed = self._admin.group_offsets.fetch([group])[group]
        old = {partition: entry.offset for partition, entry in committed.items()}
        topics = self._admin.topics.find({partition.topic for partition in offsets})
        ids = {name: topic.id for name, topic in topics.items()}
        entries = [SavedOffset(*p, ids.get(p.topic), old.get(p), new) for p, new in offsets.items()]
        document = {"version": _FORMAT, "group": group, "time_ms": time.time_ns() // 1_000_000}
        document |= {"how": how, "offsets": [entry._asdict() for entry in entries]}
        try:
            return self._write(group, json.dumps(document))
        except OSError as error:
            raise KcliError(
                f"Group {group!r} was not reset, as its offsets cannot be saved in "
                f"{self._folder}: {error.strerror}.",
                hint="Set XDG_STATE_HOME to a folder that you can write to.",
            ) from error

    def discard_if_unused(self, path: str) -> None:
        """Forget a reset that failed, unless it may have changed something."""
        with contextlib.suppress(KcliError, OSError):
            group, _, _, offsets = _read(path)
            committed = self._admin.group_offsets.fetch([group])[group]
            now = {partition: entry.offset for partition, entry in committed.items()}
            if not any(
                now.get(TopicPartition(o.topic, o.partition)) == o.new_offset != o.old_offset
                for o in offsets
            ):
                os.unlink(path)

    def _folder_of(self, group: str) -> str:
        return os.path.join(self._folder, _file_name(group))

    def _path(self, group: str, stamp: int) -> str:
        return os.path.join(self._folder_of(group), f"{stamp}.json")

    def _stamps(self, group: str) -> list[int]:
        """The numbers that name a group's files, the earliest first."""
        try:
            names = os.listdir(self._folder_of(group))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return []
        parts = map(os.path.splitext, names)
        return sorted(int(stem) for stem, suffix in parts if stem.isdecimal() and suffix == ".json")

    def _write(self, group: str, text: str) -> str:
        folder = self._folder_of(group)
        os.makedirs(folder, exist_ok=True)
        # Later than the last, even if the clock has been set back.
        stamp = max(time.time_ns(), max(self._stamps(group), default=0) + 1)
        path = self._path(group, stamp)
        with open(f"{path}.tmp", "wb") as draft:
            draft.write(f"{text}\n".encode())
        _sync(draft.name)
        os.replace(draft.name, path)
        _sync(folder)
        return path


def _sync(path: str) -> None:
    """Like the one in `kcli_storage.disk`, which imports pathlib."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _file_name(name: str) -> str:
    """Any text may be a name. The digest keeps long ones, and those that differ in case, apart."""
    readable = re.sub(r"[^a-zA-Z0-9._-]", "_", name[:80])
    return f"{readable}-{mmh3.hash_bytes(name.encode(errors='surrogateescape')).hex()[:16]}"


def _read(path: str) -> SavedReset:
    try:
        with open(path, "rb") as file:
            document = json.load(file)
        if document["version"] != _FORMAT:
            raise ValueError(f"it has version {document['version']!r}")
        offsets = [SavedOffset(**entry) for entry in document["offsets"]]
        return SavedReset(document["group"], document["time_ms"], document["how"], offsets)
    except (OSError, ValueError, LookupError, TypeError) as error:
        message = f"Cannot read the saved reset {path}: {error}."
        raise KcliError(message, hint="Mend that file, or remove it.") from error
