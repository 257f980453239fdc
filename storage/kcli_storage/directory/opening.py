"""Checks a partition's folder against the checkpoint, and mends what either can tell the other."""

import logging
from contextlib import suppress
from pathlib import Path

from kcli_storage.errors import DamagedLogError
from kcli_storage.log import recovery, swap
from kcli_storage.log.recovery import LastRun, Recovered
from kcli_storage.segment.files import OpenFiles
from kcli_storage.state.bounds import FILE as BOUNDS_FILE
from kcli_storage.state.bounds import (
    UNKNOWN,
    CheckpointedOffsets,
    LogBounds,
    read_bounds,
    write_bounds,
)

logger = logging.getLogger(__name__)


def expectation(noted: CheckpointedOffsets, last_run: LastRun) -> CheckpointedOffsets:
    """Return what must still be true of a log, given how the node's last run ended.

    The log reaches `flushed_offset`. It ends exactly at `end_offset`, unless that is unknown.
    """
    if last_run is not LastRun.LOST_POWER:
        noted = noted._replace(flushed_offset=max(noted.flushed_offset, noted.end_offset))
    return noted if last_run is LastRun.STOPPED else noted._replace(end_offset=UNKNOWN)


def settle_bounds(
    path: Path, expected: CheckpointedOffsets, listing: swap.SegmentListing
) -> CheckpointedOffsets:
    """Return `expected` with the log's own bounds. Lost ones are restored from the checkpoint."""
    found, noted = read_bounds(path) if listing.has_bounds else None, expected.bounds
    if found is None:
        # Retention alone moves the start without writing the file.
        needs_none = noted == LogBounds(min(noted.start_offset, listing.dropped_below))
        if not needs_none or listing.has_bounds:
            with suppress(OSError):  # A full disk must still serve reads.
                write_bounds(path, noted)
            logger.warning("%s was missing or damaged, and is restored", path / BOUNDS_FILE)
        return expected
    if found.revision > noted.revision:
        return CheckpointedOffsets(expected.topic_id, expected.high_watermark, bounds=found)
    start_offset = max(found.start_offset, noted.start_offset)
    bounds = found._replace(start_offset=start_offset, revision=noted.revision)
    return expected._replace(bounds=bounds)


def open_segments(
    path: Path,
    listing: swap.SegmentListing,
    expected: CheckpointedOffsets,
    last_run: LastRun,
    open_files: OpenFiles,
) -> tuple[Recovered | None, LogBounds]:
    """Recover a log. Raises DamagedLogError if it has lost anything, and then cuts nothing."""
    bounds = expected.bounds
    start_offset = max(bounds.start_offset, listing.dropped_below)
    segments = recovery.find_segments(listing.segments, open_files)
    for offset in listing.orphans:
        if offset >= start_offset:
            raise DamagedLogError(f"{path}/{offset:020}.log is missing")
    if not segments:
        if start_offset < expected.flushed_offset:
            raise DamagedLogError(
                f"{path} has no segment, but had reached offset {expected.flushed_offset}"
            )
        return None, bounds._replace(start_offset=start_offset)
    if start_offset < segments[0].base_offset:
        raise DamagedLogError(
            f"{path} lacks the segments for offsets {start_offset} to {segments[0].base_offset - 1}"
        )
    return recovery.recover(segments, expected, last_run), bounds
