"""Spark's record of its batches, as far as kcli reads it, and amends it between runs.

A batch's file in `offsets` is a version, a line of settings, and a line for each reader. Spark runs
the batch that has such a file and none in `commits` before it plans another.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any

from kcli.common.topic_partition import TopicPartition
from kcli.pipeline.state.checkpoint import Checkpoint

_WATERMARKS = {"offsets": "batchWatermarkMs", "commits": "nextBatchWatermarkMs"}


def watermark_of(checkpoint: Checkpoint, batch: int) -> int:
    """The one that a batch ran with. It is 0 until rows have moved it."""
    return int(_settings(checkpoint, "offsets", batch).get(_WATERMARKS["offsets"], 0))


def clock_of(checkpoint: Checkpoint, batch: int) -> int:
    return int(_settings(checkpoint, "offsets", batch)["batchTimestampMs"])


def watermark(checkpoint: Checkpoint) -> int:
    """The one that the next batch runs with."""
    found = (
        _settings(checkpoint, *file).get(_WATERMARKS[file[0]], 0) for file in _live(checkpoint)
    )
    return int(max(found))


def has_unfinished_batch(checkpoint: Checkpoint) -> bool:
    return bool(_lines(checkpoint, "offsets", checkpoint.last_commit() + 1))


def lower_watermark(checkpoint: Checkpoint, watermark_ms: int) -> None:
    for log, batch in _live(checkpoint):
        if _settings(checkpoint, log, batch).get(_WATERMARKS[log], 0) > watermark_ms:
            lines = _with(_lines(checkpoint, log, batch), {_WATERMARKS[log]: watermark_ms})
            _write(checkpoint, log, batch, lines)


def plan_empty_batch(checkpoint: Checkpoint, watermark_ms: int, clock_ms: int) -> None:
    """Spark closes windows in a batch with no records, but never begins a run with one."""
    last = checkpoint.last_commit()
    changes = {_WATERMARKS["offsets"]: watermark_ms, "batchTimestampMs": clock_ms}
    _write(checkpoint, "offsets", last + 1, _with(_lines(checkpoint, "offsets", last), changes))


def add_partitions(checkpoint: Checkpoint, reader: int, ends: Mapping[TopicPartition, int]) -> None:
    """Put partitions in the unfinished batch."""
    batch = checkpoint.last_commit() + 1
    lines = _lines(checkpoint, "offsets", batch)
    topics = json.loads(lines[2 + reader])
    for (topic, partition), offset in ends.items():
        topics.setdefault(topic, {})[str(partition)] = offset
    lines[2 + reader] = json.dumps(topics)
    _write(checkpoint, "offsets", batch, lines)


def drop_topics(checkpoint: Checkpoint, reader: int, names: Collection[str]) -> None:
    """The unfinished batch goes first, so that a run which is killed here sees them again."""
    for batch in (checkpoint.last_commit() + 1, checkpoint.last_commit()):
        if lines := _lines(checkpoint, "offsets", batch):
            topics = json.loads(lines[2 + reader]).items()
            lines[2 + reader] = json.dumps({t: ends for t, ends in topics if t not in names})
            _write(checkpoint, "offsets", batch, lines)


def _live(checkpoint: Checkpoint) -> list[tuple[str, int]]:
    """The files from which a run takes its watermarks."""
    last = checkpoint.last_commit()
    return [("offsets", last), ("commits", last), ("offsets", last + 1)]


def _lines(checkpoint: Checkpoint, log: str, batch: int) -> list[str]:
    return (checkpoint.folder.read(f"spark/{log}/{batch}") or "").splitlines()


def _settings(checkpoint: Checkpoint, log: str, batch: int) -> Any:
    try:
        return json.loads(_lines(checkpoint, log, batch)[1])
    except (IndexError, ValueError):  # Of a file that is damaged, Spark says so.
        return {}


def _with(lines: list[str], changes: Mapping[str, int]) -> list[str]:
    return [lines[0], json.dumps(json.loads(lines[1]) | changes), *lines[2:]]


def _write(checkpoint: Checkpoint, log: str, batch: int, lines: list[str]) -> None:
    checkpoint.folder.delete(f"spark/{log}/.{batch}.crc")
    checkpoint.folder.write(f"spark/{log}/{batch}", "\n".join(lines))
