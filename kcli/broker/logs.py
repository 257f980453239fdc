"""A broker's data directories: which holds each log, and when they are synced."""

import errno
import logging
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kcli.broker.standing import Standing, read_standing, write_standing
from kcli.common.clock import Alarm, Clock
from kcli.common.pending import Pending
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.protocol.internal.control import Tail
from kcli_storage.config import LogConfig
from kcli_storage.directory import folder
from kcli_storage.directory.data_directory import DataDirectory
from kcli_storage.directory.identity import LOCK_FILE, STANDING_FILE
from kcli_storage.directory.inventory import Damage
from kcli_storage.errors import DamagedLogError, DirectoryError, DiskError, StorageError
from kcli_storage.log.log import Log
from kcli_storage.state.bounds import CheckpointedOffsets

logger = logging.getLogger(__name__)

# Until a checkpoint lists a log, a start cannot tell that its folder is missing.
NOTE_NEW_LOGS_MS = 200
# On a disk that has been full, logs that nobody has asked for leave this much to those in use.
SPARE_BYTES = 1024 * 1024

Key = tuple[str, int]
# Runs a job off the event loop, after those before it, and resolves with what it raised.
InThread = Callable[[Callable[[], None]], Pending[Exception | None]]


class LogManager:
    """Recovers every log when made. Raises StorageError.

    Beside them it keeps what the next registration must say: whether a tail may have been lost
    since the last one, and how much of the metadata log this broker has seen.
    """

    def __init__(
        self,
        config: NodeConfig,
        clock: Clock,
        directories: list[DataDirectory],
        run: InThread,
        run_slowly: InThread | None = None,
    ) -> None:
        self.directories = directories
        self.directory_ids = [each.directory_id for each in directories]
        self.cluster_id = next((each.cluster_id for each in directories if each.cluster_id), None)
        self.node_id = next((e.node_id for e in directories if e.node_id is not None), None)
        # The lock is always there.
        self.ignores_case = any((each.path / LOCK_FILE.upper()).exists() for each in directories)
        self.high_watermarks: Callable[[], dict[Key, int]] = dict
        self._run = run
        self.run_slowly = run_slowly or run  # For cleaning, which must not hold up a flush.
        self._checkpoint_ms = config.replica_high_watermark_checkpoint_interval_ms
        self._checkpoint = Alarm(clock, self._save_checkpoints)
        self._is_dirty = self._has_been_full = False
        first = directories[0]
        self._file = first.path / STANDING_FILE
        self._saved = read_standing(self._file)
        self.tail, self.metadata_offset, node_id, self.broker_epoch = self._saved or Standing()
        if self._saved is None and (first.stopped_cleanly or self._file.exists()):
            logger.warning("%s is damaged or missing", self._file)
            self.tail = Tail.DOUBTFUL
        if self.node_id is None and node_id is not None:
            if config.node_id not in (None, node_id):
                raise DirectoryError(
                    f"The data directory {first.path} belongs to node {node_id}, "
                    f"not to node {config.node_id}"
                )
            self.node_id = node_id
        for each in directories:
            if each.lost_checkpoint:
                self.tail = Tail.UNKNOWN
            elif not each.was_clean:
                self.tail = max(self.tail, Tail.KILLED if each.same_boot else Tail.DOUBTFUL)
        if self.tail is not Tail.WHOLE:
            self._save_standing(self._standing)
        for each in directories:
            each.load()

    def registered(self, cluster_id: str, node_id: int, broker_epoch: int) -> None:
        for directory in self.directories:
            directory.identify(cluster_id, node_id)
        self.cluster_id, self.node_id, self.broker_epoch = cluster_id, node_id, broker_epoch
        self.metadata_offset = max(self.metadata_offset, broker_epoch)
        if self.tail is not Tail.WHOLE:
            self.tail = Tail.WHOLE
            self._save_standing_in_thread()

    def sort_out(self, image: MetadataImage, broker_id: int) -> None:
        """Hold what the start found against the metadata, and give up what is not this broker's."""

        def is_ours(topic: str | bytes, index: int) -> bool:
            state = image.topics.partition(topic, index)
            return state is not None and broker_id in state.replicas

        def is_stray(topic_id: bytes, index: int) -> bool:
            return (
                not image.topics.partition(topic_id, index) and topic_id not in image.topics.deleted
            )

        for directory in self.directories:
            strays = [k for k, log in directory.logs.items() if is_stray(log.topic_id, k[1])]
            for key in (key for key in [*strays, *directory.nameless] if is_ours(*key)):
                directory.confirm(key, image.topics[key[0]].id)
            for (_, index), log in list(directory.logs.items()):
                if not is_ours(log.topic_id, index):
                    self.remove(log, keep_files=is_stray(log.topic_id, index))
            for key, damage in list(directory.damaged.items()):
                topic_id = damage.expected.topic_id
                if not is_ours(topic_id, key[1]) or self._has_moved(key, damage):
                    self.discard_damaged(key, keep_files=is_stray(topic_id, key[1]))

    def damage(self, key: Key, topic_id: bytes, *, is_suspect: bool) -> Damage | None:
        """Say what is wrong with a log, if anything. A suspect must exist, and is read whole."""
        if (log := self._find(key, topic_id)) and log.closed:
            self._holder(log).reopen(log)
        for directory in self.directories:
            if (found := directory.damaged.get(key)) and found.expected.topic_id == topic_id:
                return found
        if not is_suspect:
            return None
        if (log := self._find(key, topic_id)) is None:
            directory = self._emptiest()
            reason = f"{directory.path / folder.name_of(*key)} is missing"
            return directory.note_damage(key, reason, CheckpointedOffsets(topic_id))
        try:
            log.check()
        except DamagedLogError as error:
            return self.stop(log, str(error))
        return None

    def keep_high_watermark(self, log: Log, high_watermark: int) -> None:
        """Note it for a log whose replica goes out of service."""
        if key := folder.parse_name(log.path.name):
            self._holder(log).high_watermarks[key] = high_watermark

    def stop(self, log: Log, reason: str) -> Damage:
        return self._holder(log).stop_log(log, reason)

    def salvage(self, key: Key, leader_epoch: int) -> None:
        next(each for each in self.directories if key in each.damaged).salvage(key, leader_epoch)
        self.changed()

    def dismiss(self, key: Key, suffix: str = folder.DAMAGED) -> Path | None:
        """Give up a damaged log, and return where its files now are. Raises StorageError."""
        return next(each for each in self.directories if key in each.damaged).dismiss(key, suffix)

    def discard_damaged(self, key: Key, *, keep_files: bool) -> None:
        try:
            moved = self.dismiss(key, folder.STRAY if keep_files else folder.DELETED)
        except StorageError as error:
            logger.error("%s", error)
            return
        if moved and keep_files:
            logger.warning("Set %s aside as %s", folder.name_of(*key), moved)
        elif moved:
            self._report(partial(folder.remove, moved))

    def open(
        self, key: Key, topic_id: bytes, config: LogConfig, *, is_wanted: bool = False
    ) -> tuple[Log, int]:
        """Find or create a log. Returns it with its saved high watermark."""
        for directory in self.directories:
            if log := directory.logs.get(key):
                if log.topic_id == topic_id:
                    log.config = config
                    return log, directory.high_watermarks.get(key, 0)
                directory.set_aside(log)
        directory = self._emptiest()
        try:
            if self._has_been_full and not is_wanted:
                _require_spare_room(directory.path)
            log = directory.create_log(*key, topic_id, config)
        except DiskError as error:
            self._has_been_full |= error.errno == errno.ENOSPC
            raise
        self._is_dirty = True
        self._checkpoint.set(min(NOTE_NEW_LOGS_MS, self._checkpoint_ms))
        return log, 0

    def remove(self, log: Log, *, keep_files: bool = False) -> None:
        directory = self._holder(log)
        try:
            if keep_files:
                directory.set_aside(log)
            else:
                self._report(directory.delete_log(log))
        except StorageError as error:
            logger.error("%s", error)

    def flush(self, log: Log) -> Pending[Exception | None]:
        flushed = self._report(log.flush_job())
        flushed.then(lambda _: self.changed())
        return flushed

    def changed(self) -> None:
        """There is something new for the next checkpoint."""
        if not self._is_dirty:
            self._is_dirty = True
            self._checkpoint.set(self._checkpoint_ms)

    def close(self) -> None:
        """Call it once no thread is at work."""
        high_watermarks = self.high_watermarks()
        self._save_standing(self._standing)
        for directory in self.directories:
            directory.close(high_watermarks)

    @property
    def _standing(self) -> Standing:
        return Standing(self.tail, self.metadata_offset, self.node_id, self.broker_epoch)

    def _find(self, key: Key, topic_id: bytes) -> Log | None:
        logs = (each.logs.get(key) for each in self.directories)
        return next((log for log in logs if log and log.topic_id == topic_id), None)

    def _has_moved(self, key: Key, damage: Damage) -> bool:
        """Whether a folder that one directory misses is whole in another."""
        log = self._find(key, damage.expected.topic_id)
        return bool(
            log and not damage.size_bytes and log.end_offset >= damage.expected.flushed_offset
        )

    def _holder(self, log: Log) -> DataDirectory:
        return next(each for each in self.directories if each.path == log.path.parent)

    def _emptiest(self) -> DataDirectory:
        return min(self.directories, key=lambda each: len(each.logs))

    def _save_checkpoints(self) -> None:
        self._is_dirty = False
        high_watermarks = self.high_watermarks()
        for directory in self.directories:
            self._report(directory.checkpoint_job(high_watermarks))
        self._save_standing_in_thread()

    def _save_standing_in_thread(self) -> None:
        if (standing := self._standing) != self._saved:
            self._run(partial(self._save_standing, standing))

    def _save_standing(self, standing: Standing) -> None:
        if standing != self._saved and write_standing(self._file, standing):
            self._saved = standing

    def _report(self, job: Callable[[], None]) -> Pending[Exception | None]:
        finished = self._run(job)
        finished.then(lambda error: logger.error("%s", error) if error else None)
        return finished


def _require_spare_room(path: Path) -> None:
    try:
        room = os.statvfs(path)
        if room.f_bavail * room.f_frsize < SPARE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    except OSError as error:
        raise DiskError("create a partition in", path, error) from error
