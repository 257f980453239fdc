"""The segments of one log: rolling, replacing, truncating and flushing them."""

from bisect import bisect_right
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

from kcli_storage.config import LogConfig
from kcli_storage.disk import sync
from kcli_storage.errors import (
    DamagedLogError,
    DiskError,
    OffsetOutOfRangeError,
    StorageError,
)
from kcli_storage.log import recovery
from kcli_storage.log.flush import Flusher
from kcli_storage.segment.files import OpenFiles
from kcli_storage.segment.segment import Segment
from kcli_storage.segment.summary import start_marks
from kcli_storage.state.bounds import LogBounds, write_bounds
from kcli_storage.state.log_state import LogState

_BASE_OFFSET = attrgetter("base_offset")
_LOADED_INDEXES = 4


class SegmentChain:
    """Segments from `start_offset` up to `end_offset`, of which the last is the active one.

    `Log` adds the batches. It is a subclass so that an append or a read costs no extra call.
    `segments`, `bounds` and `pending_swap` are for retention and compaction.
    """

    def __init__(
        self,
        path: Path,
        topic_id: bytes,
        config: LogConfig,
        open_files: OpenFiles,
        on_roll: Callable[[Self], None] | None = None,
        recovered: recovery.Recovered | None = None,
        bounds: LogBounds | None = None,
    ) -> None:
        self.path = path
        self.topic_id = topic_id
        self.config = config
        self.open_files = open_files
        self._on_roll: Callable[[Any], None] | None = on_roll
        self.on_fault: Callable[[StorageError], None] | None = None
        self.closed = False
        self.segments, self._state, flushed_offset = recovered or recovery.Recovered(
            [Segment(path, 0, open_files)], LogState(), 0
        )
        self._recently_read: list[Segment] = []
        self.start_offset = self.segments[0].base_offset
        self.end_offset = self.segments[-1].end_offset
        self._flusher = Flusher(path, flushed_offset, is_new=flushed_offset <= self.start_offset)
        self.bounds = bounds or LogBounds()
        self.pending_swap: Path | None = None
        self.start_offset = max(self.start_offset, self.bounds.start_offset)
        self._state.epochs.forget_before(self.start_offset)  # A summary may be older than it.
        if self.start_offset > self.end_offset:  # A loss of power took the tail.
            self.restart_at(self.start_offset)
        elif self.bounds.cleaned_offset > self.end_offset:
            self._save_bounds(self.bounds._replace(cleaned_offset=self.end_offset))

    @property
    def flushed_offset(self) -> int:
        """Everything under this offset would survive a loss of power."""
        return self._flusher.flushed_offset

    @property
    def generation(self) -> int:
        """Changes whenever the log is truncated or closed."""
        return self._flusher.generation

    @property
    def dirty_offset(self) -> int:
        """The first offset that compaction has not seen."""
        return max(self.start_offset, self.bounds.cleaned_offset)

    @property
    def size_bytes(self) -> int:
        return sum(segment.file.size for segment in self.segments)

    def advance_start(self, offset: int) -> None:
        """Hide the records under `offset`. The start never moves back, nor past the end.

        A call that moves nothing is free. One that does replaces a small file without flushing
        it, in about 0.1 ms. Retention drops the segments later.
        """
        offset = min(offset, self.end_offset)
        if offset > self.start_offset:
            self._require_open()
            self._save_bounds(self.bounds._replace(start_offset=offset))
            self.start_offset = offset
            self._state.forget_before(offset)

    def report(self, error: StorageError) -> None:
        """Tell the log's owner of damage that a reader has met, or of what has closed the log."""
        if self.on_fault:
            self.on_fault(error)

    def revise(self, after: int = 0) -> None:
        """Void the checkpoint's line, so that a later start does not take a cut for a loss."""
        self._require_open()
        revision = max(after, self.bounds.revision) + 1
        self._save_bounds(self.bounds._replace(revision=revision), flush=True)

    def roll(self) -> None:
        """Seal the active segment, unless it is empty."""
        if self.segments[-1].file.size:
            path = self._roll().file.path
            with suppress(OSError):  # Without it, a restart only unseals the segment.
                path.touch()

    def mark_cleaned(self, offset: int, horizon_ms: int, epochs_left: Container[int]) -> None:
        """Note that nothing under `offset` is superseded there, or aborted."""
        self._save_bounds(self.bounds._replace(cleaned_offset=offset, horizon_ms=horizon_ms))
        self._state.transactions.forget_aborted(offset)
        self._state.epochs.forget_empty(offset, epochs_left)

    @contextmanager
    def replacing(self, old: Sequence[Segment], new: Segment | None) -> Iterator[None]:
        """Wrap the renames that replace sealed segments, or drop the first.

        Slices that are out stay readable. If it fails, the log closes.
        """
        with self._changing_files("clean"), self._flusher.paused():
            for segment in old:
                segment.file.close()
            yield
            place = self.segments.index(old[0])
            self.segments[place : place + len(old)] = [new] if new else []
            self._recently_read = [each for each in self._recently_read if each not in old]
            self.start_offset = max(self.start_offset, self.segments[0].base_offset)
            self._state.forget_before(self.start_offset)

    def cancel_swap(self) -> None:
        """Keep the next start from completing a swap that no longer fits the log."""
        if self.pending_swap:
            self.pending_swap.unlink(missing_ok=True)
            self.pending_swap = None

    def truncate(self, offset: int) -> None:
        """Drop each batch that reaches `offset`. Under the start, this is `restart_at`."""
        if offset >= self.end_offset:
            return
        if offset < self.start_offset:
            self.restart_at(offset)
            return
        last = self.segments[max(0, bisect_right(self.segments, offset - 1, key=_BASE_OFFSET) - 1)]
        with self._reporting():
            position = last.position_of(offset)
            last.check(position, position)
        with self._rewriting():
            while self.segments[-1] is not last:
                self.segments.pop().remove()
            if 0 < position < last.file.size:
                if position < last.summarised_size:
                    last.remove_summary()
                last.unsaved, last.flushed_size = None, min(last.flushed_size, position)
                last.unchecked_size = min(last.unchecked_size, position)
                last.file.cut(position)
            # Pages that a socket still holds must not be overwritten, so writing moves on to a
            # new file.
            if not position:
                self.segments.pop().remove()
                self.segments.append(Segment(self.path, last.base_offset, self.open_files))
            self._state = recovery.rewind(self.segments, self.config)
            self.start_offset = min(self.start_offset, self.segments[-1].end_offset)
            if self.segments[-1].file.size:
                self._seal()
        if self._on_roll:
            self._on_roll(self)

    def restart_at(self, offset: int) -> None:
        """Drop everything, and go on from `offset`."""
        if offset < 0:
            raise OffsetOutOfRangeError(f"{self.path.name} cannot start at offset {offset}")
        with self._rewriting():
            for segment in reversed(self.segments):
                segment.remove()
            for path in start_marks(self.path):
                path.unlink()
            self.segments = [Segment(self.path, offset, self.open_files)]
            self._state = LogState()
            self.start_offset = self._flusher.flushed_offset = offset

    def flush_job(self) -> Callable[[], None]:
        """Return work for any thread that flushes all appended so far, or raises DiskError.

        It does nothing if the log is truncated, deleted or closed before it ends.
        """
        job = None if self.closed else self._flusher.job(self.segments, self._state, final=False)
        return job or _nothing

    def final_flush_job(self, *, is_synced: bool = False) -> Callable[[], None] | None:
        """Trim the log, and return the work, if any, that lets the next start skip reading it."""
        self.segments[-1].file.unmap()
        return self._flusher.job(self.segments, self._state, final=True, is_synced=is_synced)

    def close(self) -> None:
        """Let go of the files, without flushing. Slices that are out stay readable."""
        self.closed = True
        with self._flusher.rewriting():
            for segment in self.segments:
                segment.file.close()

    def _save_bounds(self, bounds: LogBounds, *, flush: bool = False) -> None:
        if bounds != self.bounds:
            try:
                write_bounds(self.path, bounds, flush=flush)
            except OSError as error:
                raise DiskError("save the bounds of", self.path, error) from error
            self.bounds = bounds

    def _roll(self) -> Segment:
        self._require_open()
        self._seal()
        if self._on_roll:
            self._on_roll(self)
        return self.segments[-1]

    def _seal(self) -> None:
        sealed = self.segments[-1]
        sealed.file.unmap()
        sealed.unsaved = sealed.snapshot(self._state)
        self.segments.append(Segment(self.path, sealed.end_offset, self.open_files))
        self._note_read(sealed)

    def _segment_reaching(self, offset: int) -> Segment:
        """Return the segment that holds `offset`. A sealed one has a batch at its very end."""
        segment = self.segments[bisect_right(self.segments, offset, key=_BASE_OFFSET) - 1]
        self._note_read(segment)
        return segment

    def _note_read(self, segment: Segment) -> None:
        """Keep only a few sealed segments' indexes in memory."""
        if segment is not self.segments[-1] and segment not in self._recently_read:
            self._recently_read.append(segment)
            if len(self._recently_read) > _LOADED_INDEXES:
                self._recently_read.pop(0).unload_index()

    def _require_open(self) -> None:
        if self.closed:
            raise StorageError(f"{self.path} is closed or deleted")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except DamagedLogError as error:
            self.report(error)
            raise

    @contextmanager
    def _rewriting(self) -> Iterator[None]:
        """Wrap a change that ends in an empty last segment. If it fails, the log closes."""
        self.revise()
        with self._changing_files("truncate"), self._flusher.rewriting():
            yield
            self._recently_read.clear()
            self.end_offset = self.segments[-1].end_offset
            self._flusher.flushed_offset = min(self.flushed_offset, self.end_offset)
            lowered = self.bounds._replace(
                start_offset=self.start_offset,
                cleaned_offset=min(self.bounds.cleaned_offset, self.end_offset),
            )
            self._save_bounds(lowered, flush=True)
            if len(self.segments) == 1 and self.start_offset:
                self.segments[0].file.path.touch()  # Its name is the start offset.
            sync(self.path)  # What was dropped must not come back after a loss of power.

    @contextmanager
    def _changing_files(self, action: str) -> Iterator[None]:
        self._require_open()
        try:
            self.cancel_swap()
            yield
        except OSError as error:
            self.close()
            self.report(fault := DiskError(action, self.path, error))
            raise fault from error
        except StorageError as error:
            self.close()
            self.report(error)
            raise


def _nothing() -> None:
    """Flush a log that needs no flush."""
