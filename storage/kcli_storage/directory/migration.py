"""Brings a partition's folder from format version 1 to 2. It can be repeated after a crash."""

import logging
from contextlib import suppress
from pathlib import Path

from kcli_storage.disk import sync
from kcli_storage.log import swap
from kcli_storage.segment.summary import START
from kcli_storage.state.bounds import read_bounds, write_bounds

logger = logging.getLogger(__name__)


def mark_start(folder: Path) -> None:
    """Version 1 told that retention had dropped segments only by a summary that it left."""
    listing = swap.settle(folder)
    if not listing.segments:
        return
    first = listing.segments[0]
    if first_offset := int(first.stem):
        for offset in listing.orphans:
            if offset < first_offset:
                (folder / f"{offset:020}.summary").replace(first.with_suffix(START))
        first.with_suffix(START).touch()
        sync(folder)


def seal_bounds(folder: Path, end_offset: int) -> None:
    """Add the checksum. A start past the log's known end is damage, and would drop every record."""
    if bounds := read_bounds(folder):
        if 0 <= end_offset < bounds.start_offset:
            logger.warning("Ignoring the start of %s, which is past its end", folder)
            bounds = bounds._replace(start_offset=0)
        with suppress(OSError):  # A full disk must still serve reads.
            write_bounds(folder, bounds, flush=True)
