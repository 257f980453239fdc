"""Rebuilds a log's state from its last summary and the batches after it."""

import logging
from collections.abc import Callable, Sequence
from enum import Enum, auto
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from kcli_storage.config import LogConfig
from kcli_storage.disk import sync
from kcli_storage.errors import CorruptBatchError, DamagedLogError
from kcli_storage.records.batch import CONTROL
from kcli_storage.records.markers import read_marker
from kcli_storage.segment.files import OpenFiles, SegmentFile
from kcli_storage.segment.scan import damage, mapped, scan, sound_batches
from kcli_storage.segment.segment import MAX_SPAN, Segment
from kcli_storage.segment.summary import START, SegmentSummary, read_extent, read_summary
from kcli_storage.state.bounds import UNKNOWN, CheckpointedOffsets
from kcli_storage.state.log_state import LogState

logger = logging.getLogger(__name__)

_CHUNK_BYTES = 256 * 1024
_DEFAULTS = LogConfig()


class LastRun(Enum):
    """How a node's last run ended, which tells what its logs may have lost."""

    STOPPED = auto()  # Nothing.
    KILLED = auto()  # Part of the last write.
    LOST_POWER = auto()  # Whatever was not flushed.


class Recovered(NamedTuple):
    """A log's state. Everything under `flushed_offset` is known to be on disk."""

    segments: list[Segment]
    state: LogState
    flushed_offset: int


# Says whether a log may end at a position in a segment, although more follows.
_MayCut = Callable[[Segment, int], bool]


def find_segments(paths: Sequence[Path], open_files: OpenFiles) -> list[Segment]:
    segments = [Segment(p.parent, int(p.stem), open_files, p.stat().st_size) for p in paths]
    for segment, following in pairwise(segments):
        segment.end_offset = following.base_offset
    return segments


def recover(segments: list[Segment], expected: CheckpointedOffsets, last_run: LastRun) -> Recovered:
    """Check every batch that no summary covers, and cut off what a crash left unfinished.

    Raises DamagedLogError for anything that the end of the last run does not explain.
    """

    def may_cut(segment: Segment, position: int) -> bool:
        if segment.end_offset < expected.flushed_offset:
            return False
        if last_run is LastRun.STOPPED:
            return segment is segments[-1] and segment.end_offset == expected.end_offset
        return last_run is LastRun.LOST_POWER or _is_last_write(segment, position, segments)

    start, summary = _last_summary(segments)
    for segment, following in pairwise(segments[: start + 1]):
        _check_sealed(segment, following)
    if summary:
        first = segments[start]
        first.flushed_size = first.summarised_size = first.unchecked_size = summary.size
    state, size = _replay(segments, start, summary, _DEFAULTS, may_cut, check=True)
    last = segments[-1]
    _check_end(last, state, expected)
    if size < last.file.size:
        last.file.cut(size)
    if last_run is LastRun.STOPPED and size:
        last.flushed_size = size
        return Recovered(segments, state, last.end_offset)
    return Recovered(segments, state, summary.end_offset if summary else segments[0].base_offset)


def rewind(segments: list[Segment], config: LogConfig) -> LogState:
    """Return the state of a log whose end has just been cut off. Raises DamagedLogError."""
    start, summary = _last_summary(segments)
    return _replay(segments, start, summary, config, lambda *_: False, check=False)[0]


def _last_summary(segments: Sequence[Segment]) -> tuple[int, SegmentSummary | None]:
    """Return the last usable summary, after its segment's place in the log."""
    for place in reversed(range(len(segments))):
        file = segments[place].file
        if summary := segments[place].summary():
            if summary.size > file.size:
                raise DamagedLogError(
                    f"{file.path} has {file.size} bytes, but {summary.size} had been flushed"
                )
            return place, summary
    return 0, None


def _check_sealed(segment: Segment, following: Segment) -> None:
    """A segment must end where the next begins. It is read only if its summary does not say so."""
    file = segment.file
    if read_extent(file.path) == (file.size, following.base_offset):
        segment.unchecked_size = file.size
    else:
        segment.rewind(None)
        size, problem = _take_in(segment, 0, LogState(), _DEFAULTS, [following], check=True)
        if problem:
            raise DamagedLogError(problem)
        if size < file.size:
            file.cut(size)
        segment.unload_index()
    segment.flushed_size = segment.summarised_size = file.size


def _check_end(last: Segment, state: LogState, expected: CheckpointedOffsets) -> None:
    path, end_offset = last.file.path, last.end_offset
    if end_offset < expected.flushed_offset:
        raise DamagedLogError(
            f"{path} ends at offset {end_offset}, "
            f"but the log had reached offset {expected.flushed_offset}"
        )
    # No CRC covers the last batch's offset and epoch, and it has no successor to judge them.
    noted = (expected.end_offset, expected.last_epoch)
    if last.file.size and UNKNOWN not in noted and noted != (end_offset, state.epochs.latest):
        raise DamagedLogError(
            f"{path} ends at offset {end_offset} in leader epoch {state.epochs.latest}, "
            f"but had ended at offset {expected.end_offset} in epoch {expected.last_epoch}"
        )


def _is_last_write(segment: Segment, position: int, segments: Sequence[Segment]) -> bool:
    if segment is not segments[-1]:
        return False
    with mapped(segment.file.path) as data:
        later = (header.base_offset for _, header in sound_batches(data, position))
        return all(offset < segment.end_offset for offset in later)


def _state_before(first: Segment) -> bytes:
    """Return what the segments that retention dropped had taught, if anything."""
    summary = read_summary(first.file.path, START) if first.base_offset else None
    return summary.state if summary and summary.end_offset == first.base_offset else b""


def _replay(
    segments: list[Segment],
    start: int,
    summary: SegmentSummary | None,
    config: LogConfig,
    may_cut: _MayCut,
    *,
    check: bool,
) -> tuple[LogState, int]:
    """Take in the batches after `summary`. Also returns where they end in the last segment."""
    state = LogState(summary.state if summary else _state_before(segments[0]))
    position = 0
    for place in range(start, len(segments)):
        segment, later = segments[place], segments[place + 1 :]
        segment.rewind(summary)
        position = summary.size if summary else 0
        summary = None
        position, problem = _take_in(segment, position, state, config, later, check=check)
        if problem:
            if not may_cut(segment, position):
                raise DamagedLogError(problem)
            _cut(segment, position, later, problem)
            del segments[place + 1 :]
            break
        if later and position < segment.file.size:
            segment.file.cut(position)
        if later and not 0 < position == segment.summarised_size:
            segment.unsaved = segment.snapshot(state)
    return state, position


def _take_in(
    segment: Segment,
    position: int,
    state: LogState,
    config: LogConfig,
    later: Sequence[Segment],
    *,
    check: bool,
) -> tuple[int, str | None]:
    """Return where the good batches end, and what is wrong there unless only zeros follow."""
    limit = later[0].base_offset if later else segment.base_offset + MAX_SPAN + 1
    try:
        for start, header in scan(segment.file, position, check=check):
            base_offset = header.base_offset
            if not segment.end_offset <= base_offset <= header.last_offset < limit:
                raise damage(segment.file, start, f"Its offset, {base_offset}, is out of order")
            if header.leader_epoch < state.epochs.latest:
                raise damage(segment.file, start, "Its leader epoch is out of order")
            is_marker = header.attributes & CONTROL
            marker = read_marker(segment.file.read(start, header.size)) if is_marker else None
            segment.add(header, base_offset, start, config.index_interval_bytes)
            state.record(header, base_offset, header.leader_epoch)
            if marker:
                state.record_marker(header, base_offset, marker)
            position = start + header.size
    except CorruptBatchError as error:
        if not _only_zeros(segment.file, position):
            return position, str(error)
    if later and segment.end_offset < limit:
        return position, (
            f"{segment.file.path} ends at offset {segment.end_offset}, "
            f"but the next segment begins at {limit}"
        )
    return position, None


def _only_zeros(file: SegmentFile, position: int) -> bool:
    chunks = (file.read(start, _CHUNK_BYTES) for start in range(position, file.size, _CHUNK_BYTES))
    return all(chunk == bytes(len(chunk)) for chunk in chunks)


def _cut(segment: Segment, position: int, later: Sequence[Segment], problem: str) -> None:
    dropped = sum(each.file.size for each in (segment, *later)) - position
    logger.warning(
        "%s. Cut %d bytes that a crash left unfinished; the log now ends at offset %d",
        *(problem, dropped, segment.end_offset),
    )
    for each in reversed(later):
        each.remove()
    segment.file.cut(position)
    sync(segment.file.path.parent)
