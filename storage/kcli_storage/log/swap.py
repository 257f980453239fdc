"""Takes segments out of a log, and puts cleaned ones in, so that a kill at any point is safe.

A cleaned segment is written and flushed as `BASE.END.cleaned`, with its summary and indexes.
Renaming it to `BASE.END.swap` decides the swap, which a start completes if need be.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from kcli_storage.disk import sync
from kcli_storage.segment.summary import START, SUFFIXES
from kcli_storage.state import bounds

DRAFT, DECIDED = ".cleaned", ".swap"

_DECIDED_NAME = re.compile(r"([0-9]{20})\.([0-9]+)\.swap")
_LOG_NAME = re.compile(r"[0-9]{20}\.(log|summary|start)")
_LEFTOVER_NAME = re.compile(r"[0-9]{20}\.[0-9]+\.(cleaned|deleted|summary|index|timeindex)")


class SegmentListing(NamedTuple):
    """What a log's folder holds."""

    segments: list[Path]
    dropped_below: int
    orphans: list[int]  # The base offsets of summaries that have no segment.
    has_bounds: bool


def draft_path(folder: Path, base_offset: int, end_offset: int) -> Path:
    return folder / f"{base_offset:020}.{end_offset}{DRAFT}"


def retire(path: Path) -> Path:
    """Rename a file for deletion. Deleting a large one takes too long for the log's thread."""
    names = (path.with_name(f"{path.name[:20]}.{number}.deleted") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def remove_caches(path: Path, suffixes: Iterable[str] = SUFFIXES) -> None:
    for suffix in suffixes:
        path.with_suffix(suffix).unlink(missing_ok=True)


def complete(decided: Path, replaced: Iterable[Path]) -> list[Path]:
    """Put a cleaned segment in the place of those left to replace. Returns them, retired."""
    retired = []
    for path in replaced:
        remove_caches(path)
        retired.append(retire(path))
    final = decided.with_name(f"{decided.name[:20]}.log")
    for suffix in SUFFIXES:
        with suppress(FileNotFoundError):
            decided.with_suffix(suffix).rename(final.with_suffix(suffix))
    decided.rename(final)
    return retired


def settle(folder: Path) -> SegmentListing:
    """Complete a decided swap, delete what cleaning left behind, and list the rest."""
    names = sorted(os.listdir(folder))  # noqa: PTH208 - a start lists every folder.
    ours = dict.fromkeys(filter(_LOG_NAME.fullmatch, names))
    segments = [folder / name for name in ours if name.endswith(".log")]
    if decided := next(filter(None, map(_DECIDED_NAME.fullmatch, names)), None):
        offsets = range(int(decided[1]), int(decided[2]))
        complete(folder / decided[0], [path for path in segments if int(path.stem) in offsets])
        sync(folder)
        return settle(folder)
    for name in filter(_LEFTOVER_NAME.fullmatch, names):
        (folder / name).unlink()
    starts = [int(name[:20]) for name in ours if name.endswith(START)]
    summarised = (name[:20] for name in ours if name.endswith(".summary"))
    orphans = [int(stem) for stem in summarised if f"{stem}.log" not in ours]
    return SegmentListing(segments, max(starts, default=0), orphans, bounds.FILE in names)
