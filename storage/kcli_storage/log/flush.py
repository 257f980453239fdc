"""Makes a log durable from another thread, while its own thread goes on using it."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kcli_storage.disk import sync
from kcli_storage.errors import DiskError
from kcli_storage.segment.segment import Segment
from kcli_storage.segment.summary import StateSnapshot
from kcli_storage.state.log_state import LogState

logger = logging.getLogger(__name__)

# Written with a log's folder, and made durable by its first flush.
TOPIC_ID_FILE = "partition.metadata"
# An active segment is summarised again after this many bytes, which shortens recovery.
SUMMARY_INTERVAL_BYTES = 16 * 1024 * 1024
# A smaller active segment is read sooner than its summary is written and read.
MIN_SUMMARISED_BYTES = 4096


class _Item(NamedTuple):
    segment: Segment
    size: int
    snapshot: StateSnapshot | None


class Flusher:
    """Plans a log's flushes and tracks `flushed_offset`. A waiting job holds no descriptor."""

    def __init__(self, folder: Path, flushed_offset: int, *, is_new: bool) -> None:
        """`is_new` says that the folder itself, and its topic id, may not be on disk yet."""
        self.flushed_offset = flushed_offset
        self._folder = folder
        self._is_new = is_new
        self._lock = threading.Lock()
        self.generation = 0

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """Void the jobs that are out, around a change to the files that is not an append."""
        with self._lock:
            self.generation += 1
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Keep jobs from saving summaries while segments are closed. They then skip those."""
        with self._lock:
            yield

    def job(
        self,
        segments: Sequence[Segment],
        state: LogState,
        *,
        final: bool,
        is_synced: bool = False,
    ) -> Callable[[], None] | None:
        """Return the work that flushes all there is now, or None if there is none.

        `is_synced` says that the bytes are on disk already, which leaves only the summaries.
        """
        items = []
        active = segments[-1]
        size = active.file.size
        unsummarised = size - active.summarised_size
        summarise = unsummarised >= SUMMARY_INTERVAL_BYTES or (
            final and unsummarised and size >= MIN_SUMMARISED_BYTES
        )
        if summarise or size > max(active.flushed_size, 0):
            items.append(_Item(active, size, active.snapshot(state) if summarise else None))
        for place in range(len(segments) - 2, -1, -1):
            sealed = segments[place]
            if (snapshot := sealed.unsaved) is None:
                break
            items.append(_Item(sealed, sealed.file.size, snapshot))
        if not items:
            self._advance(active.end_offset)
            return None
        work = self._finish if is_synced else self._run
        return partial(work, items[::-1], active.end_offset, self.generation)

    def _advance(self, offset: int) -> None:
        with self._lock:
            self.flushed_offset = max(self.flushed_offset, offset)

    def _run(self, items: list[_Item], end_offset: int, generation: int) -> None:
        files = {item.segment.file.path: item.segment.file for item in items}
        paths = list(files)
        if any(item.segment.flushed_size < 0 for item in items):
            paths.append(self._folder)
        if self._is_new:
            paths += (self._folder / TOPIC_ID_FILE, self._folder.parent)
        for path in paths:
            try:
                sync(path)
            except OSError as error:
                with self._lock:
                    if generation != self.generation:
                        return
                    if path in files and files[path].closed:
                        continue
                raise DiskError("flush", path, error) from error
        self._finish(items, end_offset, generation)

    def _finish(self, items: list[_Item], end_offset: int, generation: int) -> None:
        with self._lock:
            if generation != self.generation:
                return
            self._is_new = False
            self.flushed_offset = max(self.flushed_offset, end_offset)
            _record([item for item in items if not item.segment.file.closed])


def _record(items: list[_Item]) -> None:
    """Note what is flushed, and save summaries in order. Jobs may finish in any order."""
    for segment, size, _ in items:
        segment.flushed_size = max(segment.flushed_size, size)
    for segment, size, snapshot in items:
        if snapshot and size > segment.summarised_size:
            try:
                snapshot.save(segment.file.path)
            except OSError as error:
                # The records are safe; the next start just has more to read.
                logger.warning("%s", DiskError("save the indexes of", segment.file.path, error))
                return
            segment.summarised_size = size
        if snapshot and segment.unsaved is snapshot:
            segment.unsaved = None
