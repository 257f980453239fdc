"""The offsets that a log's segments cannot tell: its `log.bounds`, and its checkpoint."""

from pathlib import Path
from typing import NamedTuple

from kcli_storage.disk import read_if_present, replace_file, write_durably
from kcli_storage.sealed import is_sealed, seal, unseal

FILE = "log.bounds"
UNKNOWN = -1
_OFFSETS = range(2**62)  # No log gets near the end of this, and one that did could not grow.


class LogBounds(NamedTuple):
    """Where a log starts, how far it is compacted, and when its last tombstone may go (or -1).

    `revision` rises before the log is made shorter, which voids what the checkpoint says of it.
    """

    start_offset: int = 0
    cleaned_offset: int = 0
    horizon_ms: int = -1
    revision: int = 0


class CheckpointedOffsets(NamedTuple):
    """A log's line in its directory's checkpoint. The id keeps it from a recreated topic."""

    topic_id: bytes
    high_watermark: int = 0
    flushed_offset: int = 0
    end_offset: int = UNKNOWN
    last_epoch: int = UNKNOWN
    bounds: LogBounds = LogBounds()


def read_bounds(folder: Path) -> LogBounds | None:
    """Return None if the file is missing or damaged."""
    data = read_if_present(folder / FILE)
    try:
        numbers = [*map(int, unseal(data).split()), *(() if is_sealed(data) else (0,))]
    except ValueError:
        return None
    if len(numbers) == len(LogBounds._fields) and numbers[0] in _OFFSETS and numbers[1] in _OFFSETS:
        return LogBounds(*numbers)
    return None


def write_bounds(folder: Path, bounds: LogBounds, *, flush: bool = False) -> None:
    """Replace the file in one step. Without `flush` it outlasts a kill, but not a loss of power."""
    content = seal(b"%d %d %d %d\n" % bounds)
    if flush:
        write_durably(folder / FILE, content)
    else:
        replace_file(folder / FILE, content, flush=False)
