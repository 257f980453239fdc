"""Drops a log's oldest segments."""

from contextlib import suppress
from functools import partial

from kcli_storage.disk import sync
from kcli_storage.log import swap
from kcli_storage.log.log import Log
from kcli_storage.log.steps import Discard, Steps, as_long_as
from kcli_storage.segment.segment import Segment
from kcli_storage.segment.summary import START, StateSnapshot, start_marks


def expired_below(log: Log, high_watermark: int, now_ms: int) -> int:
    """Return where the segments end that are hidden, too old or too many. It may be the end."""
    config = log.config
    excess = log.size_bytes - config.retention_bytes if config.retention_bytes >= 0 else -1
    below = log.segments[0].base_offset
    for segment in log.segments:
        size = segment.file.size
        if segment.end_offset > max(high_watermark, log.start_offset):
            break
        # A sealed segment is empty if another program made it so, and must not hold up the rest.
        if size and not (
            segment.end_offset <= log.start_offset
            or size <= excess
            or 0 <= config.retention_ms < now_ms - segment.last_written_ms()
        ):
            break
        below, excess = segment.end_offset, excess - size
    return below


def drop_segments(log: Log, below: int, discard: Discard) -> Steps[None]:
    """Drop the segments that end by `below`. It needs no room on the disk.

    Raises StorageError or OSError.
    """
    generation = log.generation
    return as_long_as(lambda: log.generation == generation, _drop(log, below, discard))


def _drop(log: Log, below: int, discard: Discard) -> Steps[None]:
    if below >= log.end_offset:
        log.roll()
        log.segments[-1].file.path.touch()  # Its name will be all that tells the log's end.
        yield partial(sync, log.path)
    while len(log.segments) > 1 and (oldest := log.segments[0]).end_offset <= below:
        with log.replacing([oldest], None):
            _mark_start(oldest)
            discard(swap.retire(oldest.file.path))
        yield None
    for path in start_marks(log.path)[:-1]:
        path.unlink(missing_ok=True)
        yield None


def _mark_start(dropped: Segment) -> None:
    """Tell a later start that the segment is not lost, and of the producers that went before."""
    path = dropped.file.path
    if dropped.unsaved:
        with suppress(OSError):
            StateSnapshot(dropped.unsaved.summary, b"", b"").save(path)
    mark = path.with_name(f"{dropped.end_offset:020}{START}")
    try:
        path.with_suffix(".summary").rename(mark)
    except FileNotFoundError:
        mark.touch()
    swap.remove_caches(path)
