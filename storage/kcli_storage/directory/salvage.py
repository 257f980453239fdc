"""Makes a damaged log whole again from what can be read of it. Records keep their offsets."""

import logging
import os
from collections.abc import Iterator
from itertools import chain, count, pairwise
from pathlib import Path

from kcli_storage.disk import sync
from kcli_storage.log import swap
from kcli_storage.records.batch import HEADER, HEADER_BYTES, MAGIC, BatchHeader, assemble
from kcli_storage.segment.scan import mapped, sound_batches
from kcli_storage.segment.segment import MAX_SPAN
from kcli_storage.segment.summary import read_summary
from kcli_storage.state.bounds import CheckpointedOffsets, write_bounds

logger = logging.getLogger(__name__)

_EMPTY = BatchHeader(0, 0, 0, MAGIC, 0, 0, 0, -1, -1, -1, -1, -1, 0)


def salvage(folder: Path, expected: CheckpointedOffsets, leader_epoch: int) -> None:
    """Rewrite each segment that is not whole, and keep the original. Raises OSError.

    No batch can have an epoch after `leader_epoch`.
    """
    listing = swap.settle(folder)
    bases = [int(path.stem) for path in listing.segments]
    summaries = (read_summary(folder / f"{base:020}.log") for base in listing.orphans + bases[-1:])
    end_offset = max([expected.flushed_offset, *(each.end_offset for each in summaries if each)])
    start_offset = max(expected.bounds.start_offset, listing.dropped_below)
    first_offset = bases[0] if bases else end_offset
    _report(folder, start_offset, first_offset)
    epoch, is_changed = 0, False
    for path, end in zip(listing.segments, [*bases[1:], end_offset], strict=False):
        is_last = path is listing.segments[-1]
        mender = _Mender(path, end, is_last, epoch, leader_epoch)
        is_whole = mender.is_whole()
        if is_changed := is_changed or is_last or not is_whole:
            swap.remove_caches(path)  # They tell of batches that are gone.
        if not is_whole:
            mender.rewrite()
        epoch = mender.epoch
    for base in listing.orphans:
        swap.remove_caches(folder / f"{base:020}.log")
    bounds = expected.bounds._replace(
        start_offset=max(start_offset, first_offset), revision=expected.bounds.revision + 1
    )
    write_bounds(folder, bounds, flush=True)


class _Mender:
    """One segment, which should reach `end_offset`. Only the last may go beyond."""

    def __init__(
        self, path: Path, end_offset: int, is_last: bool, first_epoch: int, last_epoch: int
    ) -> None:
        self.epoch = first_epoch
        self._path, self._base_offset, self._end_offset = path, int(path.stem), end_offset
        self._limit = self._base_offset + MAX_SPAN + 1 if is_last else end_offset
        self._first_epoch, self._last_epoch = first_epoch, last_epoch

    def is_whole(self) -> bool:
        size = 0
        with mapped(self._path) as data:
            for batch in self._batches(data, []):
                if batch != data[size : size + len(batch)]:
                    return False
                size += len(batch)
            return size == len(data)

    def rewrite(self) -> None:
        path, lost = self._path, list[tuple[int, int]]()
        draft = swap.draft_path(path.parent, self._base_offset, self._end_offset)
        with mapped(path) as data, draft.open("wb") as file:
            file.writelines(self._batches(data, lost))
        sync(draft)
        names = (path.with_suffix(f".{number}.damaged") for number in count(1))
        kept = next(name for name in names if not name.exists())
        os.link(path, kept)  # So that there is no moment without the segment.
        draft.replace(path)
        logger.warning("Rewrote %s, and kept the original as %s", path, kept.name)
        for first, end in lost:
            _report(path.parent, first, end)

    def _batches(self, data: bytes, lost: list[tuple[int, int]]) -> Iterator[bytes]:
        """A batch's CRC covers neither its offset nor its epoch, so its neighbours judge those."""
        offset, read_to, self.epoch = self._base_offset, 0, self._first_epoch
        end = _EMPTY._replace(base_offset=self._end_offset, leader_epoch=self._last_epoch)
        batches = chain(sound_batches(data, 0), [(len(data), end)])
        for (position, header), (_, following) in pairwise(batches):
            if offset + header.last_offset_delta + 1 == following.base_offset:
                header = header._replace(base_offset=offset)
            overlaps = offset < header.base_offset < following.base_offset < header.end_offset
            if not offset <= header.base_offset <= header.last_offset < self._limit or (
                overlaps and following is not end
            ):
                continue
            ceiling = following.leader_epoch
            if not self.epoch <= ceiling <= self._last_epoch:
                ceiling = self._last_epoch
            if self.epoch <= header.leader_epoch <= ceiling:
                self.epoch = header.leader_epoch
            if position > read_to:
                lost.append((offset, header.base_offset))
            offset, read_to = header.end_offset, position + header.size
            head = HEADER.pack(*header._replace(leader_epoch=self.epoch))
            yield head + data[position + HEADER_BYTES : read_to]
        if offset < self._end_offset:
            # As after compaction, an empty batch marks the end, so that no offset is used twice.
            lost.append((offset, self._end_offset))
            filler = _EMPTY._replace(base_offset=self._end_offset - 1, leader_epoch=self.epoch)
            yield assemble(filler, b"")


def _report(folder: Path, first: int, end: int) -> None:
    if first < end:
        logger.error("%s has lost its records at offsets %d to %d", folder.name, first, end - 1)
