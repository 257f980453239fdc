"""Which of a data directory's logs are whole, and what becomes of the others."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kcli_storage.config import LogConfig
from kcli_storage.directory import folder, opening
from kcli_storage.directory.checkpoint import DirectoryCheckpoint, Key
from kcli_storage.directory.identity import (
    BOOT_FILE,
    CHECKPOINT_FILE,
    CLEAN_STOP_FILE,
    FORMAT_VERSION,
    MetaProperties,
    boot_id,
    mark_migrated,
)
from kcli_storage.disk import read_if_present
from kcli_storage.errors import DamagedLogError, DiskError, StorageError
from kcli_storage.log import swap
from kcli_storage.log.flush import TOPIC_ID_FILE
from kcli_storage.log.log import Log
from kcli_storage.log.recovery import LastRun
from kcli_storage.segment.files import OpenFiles
from kcli_storage.state.bounds import UNKNOWN, CheckpointedOffsets, LogBounds

logger = logging.getLogger(__name__)


class Damage(NamedTuple):
    """Why a log is not open, and what it should hold. Its files stay as they were found."""

    reason: str
    expected: CheckpointedOffsets
    size_bytes: int


class Inventory:
    """What a start finds in a data directory, held against what the last run noted."""

    def __init__(
        self,
        path: Path,
        identity: MetaProperties | None,
        open_files: OpenFiles,
        on_roll: Callable[[Log], None] | None,
    ) -> None:
        """Raises OSError."""
        self.path = path
        self.logs: dict[Key, Log] = {}
        self.damaged: dict[Key, Damage] = {}
        # Folders whose topic id is unreadable, and lines of the checkpoint that match no folder.
        self.nameless: set[Key] = set()
        self._unmatched: dict[Key, CheckpointedOffsets] = {}
        self._open_files, self._on_roll = open_files, on_roll
        self._checkpoint = checkpoint = DirectoryCheckpoint(path / CHECKPOINT_FILE)
        self.high_watermarks = {key: line.high_watermark for key, line in checkpoint.saved.items()}
        last_boot = read_if_present(path / BOOT_FILE)
        self.same_boot = bool(last_boot) and last_boot == boot_id()
        self.stopped_cleanly = (path / CLEAN_STOP_FILE).exists()
        self.was_clean = self.stopped_cleanly or not (
            last_boot or any(map(folder.parse_name, self._subfolders()))
        )
        self._last_run = LastRun.KILLED if self.same_boot else LastRun.LOST_POWER
        if self.stopped_cleanly:
            self._last_run = LastRun.STOPPED
        # A migration raises the version first, and ends by writing the checkpoint.
        has_old_lines = bool(checkpoint.saved) and not checkpoint.is_sealed
        self._is_old = has_old_lines or bool(identity and identity.version < FORMAT_VERSION)
        # Then nothing here can tell whether a log is missing, or shorter than it was.
        self.lost_checkpoint = checkpoint.is_damaged or (
            self.stopped_cleanly and not (checkpoint.is_sealed or self._is_old)
        )

    def confirm(self, key: Key, topic_id: bytes) -> None:
        """Settle whose a folder is, now that the metadata gives its name another topic id.

        Call it only if the folder's own id is unreadable, or not one of a deleted topic.
        """
        log, path = self.logs.get(key), self._path_of(key)
        expected = self._unmatched.get(key)
        if log and (not log.size_bytes or self._saved(key, log.topic_id)):
            return
        if log:
            log.close()
            del self.logs[key]
        self.nameless.discard(key)
        # The checkpoint may still have a former topic of this name.
        is_unused = not (log or any(path.glob("*.log")))
        if is_unused or (expected.topic_id == topic_id if expected else not log):
            self.damaged.pop(key, None)
            self._restore_id(path, topic_id)
            try:
                self._open_log(key, path, topic_id, self._last_run)
            except OSError as error:
                raise DiskError("load", error.filename or path, error) from error
        else:
            reason = f"{path / TOPIC_ID_FILE} does not have the topic's id"
            self.note_damage(key, reason, CheckpointedOffsets(topic_id))

    def note_damage(self, key: Key, reason: str, expected: CheckpointedOffsets) -> Damage:
        size_bytes = 0
        with suppress(OSError):
            size_bytes = folder.size_of(self._path_of(key))
        self.damaged[key] = Damage(reason, expected, size_bytes)
        return self.damaged[key]

    def stop_log(self, log: Log, reason: str) -> Damage:
        """Close a log in which a reader has met damage."""
        key = self._key_of(log)
        damage = self.note_damage(key, reason, self._offsets_of(key, log))
        log.close()
        del self.logs[key]
        return damage

    def reopen(self, log: Log) -> None:
        """Recover a log that a failed change has closed. Raises DiskError, and can be repeated."""
        key = self._key_of(log)
        self._unmatched[key] = self._offsets_of(key, log)
        try:
            self._open_log(key, log.path, log.topic_id, LastRun.KILLED)
        except OSError as error:
            raise DiskError("load", error.filename or log.path, error) from error
        if key in self.damaged:
            del self.logs[key]

    def salvage(self, key: Key, leader_epoch: int) -> None:
        """Open a damaged log with what can still be read of it. Raises StorageError."""
        path, expected = self._path_of(key), self.damaged[key].expected
        try:
            from kcli_storage.directory.salvage import salvage  # This too opens a file.

            path.mkdir(exist_ok=True)
            folder.write_topic_id(path, expected.topic_id)
            salvage(path, expected, leader_epoch)
            self._unmatched[key] = expected  # For its high watermark: the rest is now void.
            self._open_log(key, path, expected.topic_id, LastRun.KILLED)
        except OSError as error:
            raise DiskError("salvage", error.filename or path, error) from error
        if key not in self.logs:
            raise DamagedLogError(self.damaged[key].reason)
        del self.damaged[key]
        self.nameless.discard(key)

    def dismiss(self, key: Key, suffix: str) -> Path | None:
        """Give up a damaged log. Returns its folder's new name, if it had a folder."""
        path = self._path_of(key)
        try:
            is_there = key not in self.logs and key not in self.nameless and path.exists()
            moved = folder.move_aside(path, suffix) if is_there else None
        except OSError as error:
            raise DiskError("rename", path, error) from error
        del self.damaged[key]
        if key not in self.logs:
            self.high_watermarks.pop(key, None)
        return moved

    def _subfolders(self) -> list[str]:
        with os.scandir(self.path) as entries:
            return sorted(entry.name for entry in entries if entry.is_dir())

    def _saved(self, key: Key, topic_id: bytes) -> CheckpointedOffsets | None:
        saved = self._checkpoint.saved.get(key)
        return saved if saved and saved.topic_id == topic_id else None

    def _path_of(self, key: Key) -> Path:
        return self.path / f"{key[0]}-{key[1]}"

    def _key_of(self, log: Log) -> Key:
        key = folder.parse_name(log.path.name)
        if key is None or self.logs.get(key) is not log:
            raise StorageError(f"{log.path} is closed or deleted")
        return key

    def _offsets_of(self, key: Key, log: Log) -> CheckpointedOffsets:
        if log.closed:  # In the middle of a change, so its end is not known.
            return CheckpointedOffsets(
                log.topic_id, self.high_watermarks.get(key, 0), bounds=log.bounds
            )
        return CheckpointedOffsets(
            log.topic_id,
            self.high_watermarks.get(key, 0),
            log.flushed_offset,
            log.end_offset,
            log.latest_epoch,
            LogBounds(log.start_offset, *log.bounds[1:]),
        )

    def _open_logs(self) -> None:
        if self.lost_checkpoint:
            logger.warning("%s is damaged or missing", self.path / CHECKPOINT_FILE)
        self.high_watermarks = {}
        self._unmatched = {
            key: opening.expectation(noted, self._last_run)
            for key, noted in self._checkpoint.saved.items()
        }
        keys = []
        for name in self._subfolders():
            if folder.is_deleted(name):
                folder.remove(self.path / name)
            elif key := folder.parse_name(name):
                keys.append(key)
        if self._is_old:
            self._migrate(keys)
        for key in keys:
            path = self._path_of(key)
            topic_id = folder.read_topic_id(path)
            if topic_id is None and self.stopped_cleanly and key in self._unmatched:
                self._restore_id(path, topic_id := self._unmatched[key].topic_id)
            if topic_id is None:
                self.nameless.add(key)
            else:
                self._open_log(key, path, topic_id, self._last_run)
        for key, expected in self._unmatched.items():
            # After a kill, a log that was noted as empty may have been written to since.
            had_records = expected.flushed_offset or self._last_run is LastRun.KILLED
            if had_records and key not in self.damaged:
                self.note_damage(key, f"{self._path_of(key)} is missing", expected)

    def _migrate(self, keys: list[Key]) -> None:
        from kcli_storage.directory import migration

        ours = [key for key in keys if (self._path_of(key) / TOPIC_ID_FILE).exists()]
        for key in ours:
            migration.mark_start(self._path_of(key))
        with suppress(DiskError):  # On a full disk, a later start tries again.
            mark_migrated(self.path)
        for key in ours:
            end_offset = self._unmatched[key].end_offset if key in self._unmatched else UNKNOWN
            migration.seal_bounds(self._path_of(key), end_offset)

    def _restore_id(self, path: Path, topic_id: bytes) -> None:
        with suppress(OSError):
            folder.write_topic_id(path, topic_id)
        if any(path.glob("*.log")):  # Else a kill may have come while the folder was being made.
            file = path / TOPIC_ID_FILE
            logger.warning("%s was missing or damaged, and is restored", file)

    def _open_log(self, key: Key, path: Path, topic_id: bytes, last_run: LastRun) -> None:
        expected = CheckpointedOffsets(topic_id)
        if key in self._unmatched and self._unmatched[key].topic_id == topic_id:
            expected = self._unmatched.pop(key)
        listing = swap.settle(path)
        expected = opening.settle_bounds(path, expected, listing)
        try:
            recovered, bounds = opening.open_segments(
                path, listing, expected, last_run, self._open_files
            )
        except DamagedLogError as error:
            self.note_damage(key, str(error), expected)
            return
        log = self.logs[key] = Log(
            path, topic_id, LogConfig(), self._open_files, self._on_roll, recovered, bounds
        )
        if reached := max(expected.high_watermark, log.start_offset):
            self.high_watermarks[key] = min(reached, log.end_offset)
