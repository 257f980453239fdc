"""A node's data directory: holding it, adding and deleting logs, and stopping."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from kcli_storage.config import LogConfig
from kcli_storage.directory import folder
from kcli_storage.directory.checkpoint import Key
from kcli_storage.directory.identity import (
    BOOT_FILE,
    CLEAN_STOP_FILE,
    DirectoryLock,
    MetaProperties,
    boot_id,
    claim,
    read_identity,
)
from kcli_storage.directory.inventory import Inventory
from kcli_storage.disk import sync, sync_file_system
from kcli_storage.errors import DirectoryError, DiskError
from kcli_storage.log.log import Log
from kcli_storage.log.recovery import LastRun
from kcli_storage.segment.files import OpenFiles

logger = logging.getLogger(__name__)

_FLUSH_THREADS = 8
# Past this many, one sync of the file system is quicker, though it waits for others' writes too.
MANY_LOGS = 256


class DataDirectory(Inventory):
    """Holds the directory's lock until `close` or `abandon`. It belongs to one thread.

    `on_roll` is called when a log has sealed a segment, and should have its `flush_job` run.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        open_files: OpenFiles,
        on_roll: Callable[[Log], None] | None = None,
    ) -> None:
        self._loaded = self._closed = False
        self._lock = DirectoryLock(Path(path))
        try:
            identity = read_identity(path)
            super().__init__(Path(path), identity, open_files, on_roll)
        except OSError as error:
            self._lock.release()
            raise DirectoryError(str(DiskError("read", path, error))) from error
        self.cluster_id = identity.cluster_id if identity else None
        self.node_id = identity.node_id if identity else None
        self.directory_id = identity.directory_id if identity else os.urandom(16)
        self.former_ids = identity.former_ids if identity else ()

    def identify(self, cluster_id: str, node_id: int) -> None:
        """Format the directory, or raise DirectoryError if it is another cluster's or node's."""
        claim(self.path, MetaProperties(cluster_id, node_id, self.directory_id))
        self.cluster_id, self.node_id = cluster_id, node_id

    def load(self) -> None:
        """Open and recover every log, or list it in `damaged`."""
        if self._closed:
            raise DirectoryError(f"The data directory {self.path} is closed")
        if self._loaded:
            return
        try:
            self._open_logs()
            if self.stopped_cleanly:
                (self.path / CLEAN_STOP_FILE).unlink()
                sync(self.path)
        except OSError as error:
            raise DiskError("load", error.filename or self.path, error) from error
        self._loaded = True
        with suppress(OSError, DiskError):  # A full disk must still serve reads.
            # Ends that a loss of power has undone must not pass for ones noted since.
            if self._checkpoint.saved and (self._is_old or self._last_run is LastRun.LOST_POWER):
                self.checkpoint_job({})()
            if not self.same_boot:
                (self.path / BOOT_FILE).write_bytes(boot_id())
        if not self.was_clean:
            logger.info("Recovered %d logs in %s after an unclean stop", len(self.logs), self.path)

    def create_log(self, topic: str, partition: int, topic_id: bytes, config: LogConfig) -> Log:
        """Create an empty log. It reaches the disk with its first flush."""
        self.load()
        path = self.path / folder.name_of(topic, partition)
        try:
            try:
                folder.create(path, topic_id)
            except FileExistsError:
                self._make_way(path)
                folder.create(path, topic_id)
        except OSError as error:
            raise DiskError("create", path, error) from error
        log = Log(path, topic_id, config, self._open_files, self._on_roll)
        # The checkpoint may still describe an earlier copy of this partition.
        if earlier := self._saved((topic, partition), topic_id):
            log.revise(earlier.bounds.revision)
        self.logs[topic, partition] = log
        self.nameless.discard((topic, partition))
        return log

    def delete_log(self, log: Log) -> Callable[[], None]:
        """Free the log's name at once, and return work for any thread that removes its files."""
        return partial(folder.remove, self._retire(log, folder.DELETED))

    def set_aside(self, log: Log) -> None:
        """Stop serving a log, but keep its files under another name."""
        logger.warning("Set %s aside as %s", log.path, self._retire(log, folder.STRAY).name)

    def checkpoint_job(self, high_watermarks: Mapping[Key, int]) -> Callable[[], None]:
        """Return work for any thread that saves high watermarks, and where each log ends.

        A log that is not in `high_watermarks` keeps the one that it had.
        """
        self.load()
        self.high_watermarks = {
            key: min(high_watermarks.get(key, self.high_watermarks.get(key, 0)), log.end_offset)
            for key, log in self.logs.items()
        }
        offsets = {key: self._offsets_of(key, log) for key, log in self.logs.items()}
        offsets |= {key: damage.expected for key, damage in self.damaged.items()}
        return self._checkpoint.job(offsets)

    def close(self, high_watermarks: Mapping[Key, int]) -> None:
        """Flush, mark the stop as clean and unlock. On DiskError it is unlocked but not clean."""
        try:
            if self._loaded:
                self._flush_all()
                self.checkpoint_job(high_watermarks)()
                if not any(log.closed for log in self.logs.values()):
                    (self.path / CLEAN_STOP_FILE).touch()
                    sync(self.path)
        except OSError as error:
            raise DiskError("write to", self.path, error) from error
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Unlock without flushing. The next start recovers as after a crash."""
        self._loaded, self._closed = False, True
        for log in self.logs.values():
            log.close()
        self._checkpoint.close()
        self._lock.release()

    def _flush_all(self) -> None:
        logs = [log for log in self.logs.values() if not log.closed]
        unflushed = sum(log.flushed_offset < log.end_offset for log in logs)
        is_synced = unflushed > MANY_LOGS and sync_file_system(self.path)
        jobs = [job for log in logs if (job := log.final_flush_job(is_synced=is_synced))]
        if is_synced or len(jobs) < 2:
            for job in jobs:
                job()
        else:
            _run_side_by_side(jobs)

    def _make_way(self, path: Path) -> None:
        """Set aside what has a new log's name, unless it is a log in use."""
        for log in self.logs.values():
            # On macOS, names that differ only in case are one folder.
            if log.path.name.lower() == path.name.lower() and log.path.samefile(path):
                raise DirectoryError(f"Cannot create {path}: the log {log.path.name} is there")
        logger.warning("Set %s aside as %s", path, folder.move_aside(path, folder.STRAY).name)

    def _retire(self, log: Log, suffix: str) -> Path:
        key = self._key_of(log)
        log.close()
        del self.logs[key]
        self.high_watermarks.pop(key, None)
        try:
            return folder.move_aside(log.path, suffix)
        except OSError as error:
            raise DiskError("rename", log.path, error) from error


def _run_side_by_side(jobs: list[Callable[[], None]]) -> None:
    """Flushes that overlap share the file system's commits."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_FLUSH_THREADS) as pool:
        for future in [pool.submit(job) for job in jobs]:
            future.result()
