"""The offsets that resets have replaced, kept on this machine by cluster and group.

Each group's part of a reset is a file of its own, so two tools that run at once need no lock.
The parts of one reset have the same stamp, which is their file's name.
"""

# Paths are plain text: importing pathlib would add a twentieth to the time of a reset.
# ruff: noqa: PTH103, PTH108, PTH118, PTH123, PTH208

import contextlib
import json
import os
import re
import time
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import mmh3  # hashlib takes far longer to import.

from kcli.client.admin import AdminClient
from kcli.client.admin.session import AdminSession
from kcli.common.errors import KcliError
from kcli.common.files import lock_file, state_folder
from kcli.common.topic_partition import TopicPartition
from kcli_storage.disk import write_durably

_FORMAT = 1


class SavedOffset(NamedTuple):
    """An offset is None where the group had, or was left with, none."""

    topic: str
    partition: int
    topic_id: str | None
    old_offset: int | None
    new_offset: int | None
    old_metadata: str = ""


class SavedReset(NamedTuple):
    """One group's part of a reset. A file may lack the fields that have defaults."""

    group: str
    stamp: int
    time_ms: int
    how: str  # The strategy in words, such as "to earliest".
    offsets: list[SavedOffset]
    reset_id: str | None = None
    whom: str | None = None  # A digest of how the reset chose its groups.
    request: str | None = None  # A digest of the rest of what it was asked to do.
    is_pending: bool = False  # It has a `reset_id`, and is not known to have been committed.
    carried_from: int | None = None  # The stamp that it undid, on the word of another group.

    @property
    def old(self) -> dict[TopicPartition, int | None]:
        return {TopicPartition(o.topic, o.partition): o.old_offset for o in self.offsets}

    @property
    def new(self) -> dict[TopicPartition, int | None]:
        return {TopicPartition(o.topic, o.partition): o.new_offset for o in self.offsets}


class ResetHistory:
    """One cluster's resets. `reset_runs` adds to it, and `undo` chooses what to go back to."""

    def __init__(self, admin: AdminClient) -> None:
        self._folder = _cluster_folder(admin.session)

    def of(self, group: str) -> list[SavedReset]:
        """A group's resets, the latest first."""
        return list(self.latest_first(group))

    def latest_first(self, group: str) -> Iterator[SavedReset]:
        folder = self._folder_of(group)
        return (_read(folder, stamp) for stamp in reversed(_stamps(folder)))

    def get(self, group: str, number: int = 1) -> SavedReset:
        """The latest reset of a group, or the `number`th latest."""
        folder = self._folder_of(group)
        stamps = _stamps(folder)
        if not 1 <= number <= len(stamps):
            count = f"only {len(stamps)}" if stamps else "none"
            raise KcliError(
                f"Cannot undo a reset of group {group!r}: the history has {count}.",
                hint="It has the resets that kcli made of this cluster, from this machine.",
            )
        return _read(folder, stamps[-number])

    def named(self, group: str, reset_id: str) -> SavedReset | None:
        return next((s for s in self.latest_first(group) if s.reset_id == reset_id), None)

    def groups(self) -> list[str]:
        """The groups that have a history."""
        stamps = {folder: stamp for stamp, folders in self._parts.items() for folder in folders}
        return sorted(_read(folder, stamp).group for folder, stamp in stamps.items())

    def parts(self, stamp: int) -> list[SavedReset]:
        """Every group's part of one reset."""
        return [_read(folder, stamp) for folder in self._parts.get(stamp, ())]

    def group_count(self, stamp: int) -> int:
        return len(self._parts.get(stamp, ()))

    def last_stamp(self, groups: Iterable[str]) -> int:
        return max((s for group in groups for s in _stamps(self._folder_of(group))), default=0)

    def new_stamp(self, groups: Iterable[str]) -> int:
        """Later than any of theirs, and unlike any other, even if the clock has been set back."""
        return max(time.time_ns(), self.last_stamp(groups) + 1 + int.from_bytes(os.urandom(3)))

    def save(self, saved: SavedReset) -> None:
        """Write durably, in place of any part with the same group and stamp."""
        document = {"version": _FORMAT} | saved._asdict()
        document["offsets"] = [entry._asdict() for entry in saved.offsets]
        del document["stamp"]
        folder = self._folder_of(saved.group)
        path = _path(folder, saved.stamp)
        with self._writing():
            os.makedirs(folder, exist_ok=True)
            write_durably(path, f"{json.dumps(document)}\n".encode())

    def discard(self, saved: SavedReset) -> None:
        with self._writing():
            os.unlink(_path(self._folder_of(saved.group), saved.stamp))

    @contextlib.contextmanager
    def lock(self, reset_id: str) -> Iterator[None]:
        """Make a retry wait for an attempt that is still running."""
        with self._writing():
            os.makedirs(self._folder, exist_ok=True)
            held = lock_file(os.path.join(self._folder, f"{_file_name(reset_id)}.lock"))
        with held:
            yield

    @cached_property
    def _parts(self) -> dict[int, list[str]]:
        """The folders that had each stamp when this was first asked for."""
        parts: dict[int, list[str]] = {}
        for name in sorted(_names_in(self._folder)):
            folder = os.path.join(self._folder, name)
            for stamp in _stamps(folder):
                parts.setdefault(stamp, []).append(folder)
        return parts

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise KcliError(
                f"The reset stopped, as it cannot be saved in {self._folder}: {error.strerror}.",
                hint="Set XDG_STATE_HOME to a folder that you can write to.",
            ) from error

    def _folder_of(self, group: str) -> str:
        return os.path.join(self._folder, _file_name(group))


def forget_resets(session: AdminSession, group: str) -> None:
    """Call it once a group is deleted: its resets would mean nothing to a new group of its name."""
    try:
        _remove_folder(session, group)
    except (KcliError, OSError) as error:
        message = f"Group {group!r} is deleted, but its history of resets is not: {error}"
        warnings.warn(message, stacklevel=3)


def _remove_folder(session: AdminSession, group: str) -> None:
    if not _names_in(_root()):
        return
    folder = os.path.join(_cluster_folder(session), _file_name(group))
    if _names_in(folder):
        import shutil

        shutil.rmtree(folder)


def digest(text: str) -> str:
    return mmh3.hash_bytes(text.encode(errors="surrogateescape")).hex()[:16]


def _root() -> str:
    return state_folder("resets")


def _cluster_folder(session: AdminSession) -> str:
    if (cluster_id := session.cluster_id()) is None:
        raise KcliError("The cluster has no id yet, so its resets cannot be told apart.")
    return os.path.join(_root(), _file_name(cluster_id))


def _path(folder: str, stamp: int) -> str:
    return os.path.join(folder, f"{stamp}.json")


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise KcliError(
            f"Cannot read the history of resets in {folder}: {error.strerror}.",
            hint="Set XDG_STATE_HOME to a folder that you can write to.",
        ) from error


def _stamps(folder: str) -> list[int]:
    """The numbers that name a group's files, the earliest first."""
    parts = map(os.path.splitext, _names_in(folder))
    return sorted(int(stem) for stem, suffix in parts if stem.isdecimal() and suffix == ".json")


def _file_name(name: str) -> str:
    """Any text may be a name. The digest keeps long ones, and those that differ in case, apart."""
    readable = re.sub(r"[^a-zA-Z0-9._-]", "_", name[:80])
    return f"{readable}-{digest(name)}"


def _read(folder: str, stamp: int) -> SavedReset:
    path = _path(folder, stamp)
    try:
        with open(path, "rb") as file:
            document = json.load(file)
        if document["version"] != _FORMAT:
            raise ValueError(f"it has version {document['version']!r}")
        fields = {name: document[name] for name in SavedReset._fields if name in document}
        fields["offsets"] = [SavedOffset(**entry) for entry in document["offsets"]]
        return SavedReset(stamp=stamp, **fields)
    except (OSError, ValueError, LookupError, TypeError) as error:
        message = f"Cannot read the saved reset {path}: {error}."
        raise KcliError(message, hint="Mend that file, or remove it.") from error
