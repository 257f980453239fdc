"""Moves a query's watermark by its slowest partition. Spark would move it by the fastest."""

import contextlib
import threading
import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pyspark.sql import SparkSession

from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.pipeline.definition.source import Source, Watermark
from kcli.pipeline.errors import PipelineError, PipelineWarning
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.runtime.batches import SourceBatch, partitions_of
from kcli.pipeline.runtime.progress import as_text, now_ms
from kcli.pipeline.sources import reading
from kcli.pipeline.spark import lateness as event_time
from kcli.pipeline.spark.lateness import TimeBounds, WatermarkUses
from kcli.pipeline.state import spark_logs
from kcli.pipeline.state.checkpoint import Checkpoint, Offsets

_NOTE = "times"
# How long a batch with records is waited for, since one without costs a restart of the query.
_PATIENCE_MS = 10_000


class PartitionTime(NamedTuple):
    """A partition's newest time, or 0, and the clock when it last gave a row or was first seen."""

    newest_ms: int
    at_ms: int


class PartitionWatermark(NamedTuple):
    """How far one partition would let the watermark go."""

    allows_ms: int
    is_idle: bool


def combined_watermark(marks: Collection[PartitionWatermark]) -> int:
    """The watermark. When all are idle, none holds another back."""
    active = [mark.allows_ms for mark in marks if not mark.is_idle]
    return min(active) if active else max(mark.allows_ms for mark in marks)


class Watermarks:
    """`advance` is for Spark's thread, and `is_behind` for one other, each with its own `kafka`."""

    def __init__(
        self, sources: Sequence[Source], found: WatermarkUses, checkpoint: Checkpoint, *, once: bool
    ) -> None:
        self._sources, self._checkpoint, self._once = sources, checkpoint, once
        self._lateness = found.sources
        self._timed = [(s, s.watermark) for s in sources if s.watermark and s.name in found.sources]
        self._times = {
            TopicPartition(topic, number): PartitionTime(*pair)
            for topic, number, *pair in checkpoint.note(_NOTE) or ()
        }
        self._derived = _DerivedWatermarks(found.others) if found.others else None
        self._position = checkpoint.position()
        self._lock, self._moved_ms = threading.Lock(), now_ms()
        self.waits_for: list[TopicPartition] = []

    def prepare(self, spark: SparkSession, kafka: Kafka) -> None:
        """Before the query starts."""
        checkpoint = self._checkpoint
        self._ends_at_start = self._ends(kafka) if self._derived else {}
        if not self._timed:
            return
        self._come_back(spark, kafka)
        self._hold_to(spark_logs.watermark_of(checkpoint, checkpoint.last_commit()))
        self.catch_up(kafka)

    def is_behind(self, kafka: Kafka) -> bool:
        """Whether partitions have become idle, with no batch to move the watermark past them."""
        if self._once or not self._timed:
            return False
        patience_ms = min(_PATIENCE_MS, *(watermark.idle_ms for _, watermark in self._timed))
        with self._lock, contextlib.suppress(KcliError):  # To wait loses nothing.
            return now_ms() - self._moved_ms >= patience_ms and self._overdue(kafka) is not None
        return False

    def catch_up(self, kafka: Kafka) -> None:
        """While the query is stopped: a running one takes a new watermark only from a batch."""
        self._moved_ms = now_ms()
        if (target := self._overdue(kafka)) is not None:
            spark_logs.plan_empty_batch(self._checkpoint, target, now_ms())

    def bounds(self, source: Source, batch: int) -> TimeBounds | None:
        """Like Spark, a batch tells what is late by the watermark of the one before."""
        if source.name not in self._lateness:
            return None
        before = spark_logs.watermark_of(self._checkpoint, batch - 1)
        clock_ms = spark_logs.clock_of(self._checkpoint, batch)
        return TimeBounds(self._lateness[source.name].late_before(before), clock_ms)

    def require_no_loss(self, execution: Any) -> None:
        """A source keeps its late rows from Spark, which would drop them."""
        if (self._timed or self._derived) and event_time.has_dropped_rows(execution):
            raise PipelineError(
                "Rows came after the query's own watermark, and cannot be kept as dead letters. "
                "The checkpoint has not moved past them.",
                hint="Call withWatermark on a TIMESTAMP column of the source itself, the same "
                'wherever the source is used, as in events.withWatermark("at", "10 minutes"). Or '
                "give it a longer delay, and run `kcli pipeline reset`.",
            )

    def advance(self, stream: Any, kafka: Kafka, batch: int, read: Sequence[SourceBatch]) -> None:
        """A batch has been written, and is about to be committed."""
        if not self._timed and not self._derived:
            return
        timed = [each for each in read if each.source.name in self._lateness]
        newest = {p: ms for each in timed for p, ms in each.newest_times().items()}
        by_spark = event_time.take_newest(stream.lastExecution())
        with self._lock:
            now = now_ms()
            for partition, time_ms in newest.items():
                before = self._times.get(partition, PartitionTime(0, now)).newest_ms
                self._times[partition] = PartitionTime(max(before, min(time_ms, now)), now)
            for each in read:
                self._position |= {p: s.stop for p, s in (each.spans | each.retried).items()}
            if self._derived:
                ends = self._ends_at_start if self._once else self._ends(kafka)
                self._derived.observe(by_spark, self._position, ends)
            tracker, self._moved_ms = stream.watermarkTracker(), now
            tracker.setWatermark(max(tracker.currentWatermark(), self._target(kafka)))
            self._checkpoint.write_note(_NOTE, [(*p, *time) for p, time in self._times.items()])
        self._hold_to(spark_logs.watermark_of(self._checkpoint, batch))

    def _overdue(self, kafka: Kafka) -> int | None:
        """The watermark for a batch with no records, if that would close something."""
        checkpoint, last = self._checkpoint, self._checkpoint.last_commit()
        ran_with = spark_logs.watermark_of(checkpoint, last)

        def closes(time_ms: int) -> bool:
            sources = self._lateness.values()
            return any(each.late_before(time_ms) > each.late_before(ran_with) for each in sources)

        if last < 0 or spark_logs.has_unfinished_batch(checkpoint) or not closes(self._furthest()):
            return None
        target = max(self._target(kafka), spark_logs.watermark(checkpoint))
        return target if closes(target) else None

    def _target(self, kafka: Kafka) -> int:
        now, marks = now_ms(), {}
        for source, watermark in self._timed:
            partitions = partitions_of(source, self._checkpoint, kafka)
            for partition in partitions:
                if source.reads(partition.topic):
                    self._times.setdefault(partition, PartitionTime(0, now))
            times = {p: self._times.get(p, PartitionTime(0, 0)) for p in partitions}
            idle = self._idle(kafka, watermark, times, now)
            for p in partitions:
                marks[p] = PartitionWatermark(self._allows(source, watermark, times[p]), p in idle)
        targets = [combined_watermark(marks.values())] if marks else []
        target = min([*targets, self._derived.allows_ms] if self._derived else targets)
        slowest = [p for p, mark in marks.items() if mark.allows_ms == target and not mark.is_idle]
        self.waits_for = slowest if target < self._furthest() else []
        return target

    def _idle(
        self,
        kafka: Kafka,
        watermark: Watermark,
        times: Mapping[TopicPartition, PartitionTime],
        now: int,
    ) -> set[TopicPartition]:
        """`once` takes a topic as it is, so by default its empty partitions are not waited for."""
        quiet = {p for p, each in times.items() if now - each.at_ms >= watermark.idle_ms}
        timeless = {p for p, each in times.items() if not each.newest_ms}
        skips_empty = self._once and not watermark.is_idle_given and len(timeless) < len(times)
        asked = quiet | timeless if skips_empty else quiet
        spans = kafka.spans(asked) if asked else {}
        return {
            p
            for p, span in spans.items()
            if self._position.get(p, span.start) >= span.stop and (p in quiet or not span)
        }

    def _allows(self, source: Source, watermark: Watermark, time: PartitionTime) -> int:
        return max(0, time.newest_ms - watermark.delay_ms - self._lateness[source.name].margin_ms)

    def _furthest(self) -> int:
        """Where the watermark would be if every partition were idle."""
        allowed = (
            self._allows(source, watermark, time)
            for source, watermark in self._timed
            for partition, time in self._times.items()
            if source.reads(partition.topic)
        )
        return max(allowed, default=0)

    def _hold_to(self, watermark_ms: int) -> None:
        for lateness in self._lateness.values():
            lateness.hold_to(watermark_ms)

    def _ends(self, kafka: Kafka) -> Offsets:
        partitions = [p for source in self._sources for p in kafka.require(source)]
        return {p: span.stop for p, span in kafka.readable_spans(partitions).items() if span}

    def _come_back(self, spark: SparkSession, kafka: Kafka) -> None:
        """Lower a watermark that is in the future, but not so far as to write a window twice."""
        thrown_ms = spark_logs.watermark(self._checkpoint)
        if thrown_ms <= now_ms() + max(watermark.ahead_ms for _, watermark in self._timed):
            return
        closed_ms, held = 0, kafka.spans(self._position)
        for source, _ in self._timed:
            spans = {
                p: range(span.start, self._position[p])
                for p, span in held.items()
                if source.reads(p.topic)
            }
            for time_ms in reading.newest_times(spark, kafka, source, spans).values():
                closed_ms = max(closed_ms, self._lateness[source.name].closing(time_ms))
        if closed_ms >= thrown_ms:  # It is back already, at the end of a long window.
            return
        spark_logs.lower_watermark(self._checkpoint, closed_ms)
        warnings.warn(
            f"A wrong clock had thrown the watermark to {as_text(thrown_ms)}. It is back at "
            f"{as_text(closed_ms)}. To count the rows that were dropped as late in between, run "
            "`kcli pipeline reset`.",
            PipelineWarning,
            stacklevel=1,
        )


class _DerivedWatermarks:
    """Watermarks on times that a query derives, in rows whose partitions are not known.

    A time counts only once all that was in the topics when it was seen has been read.
    """

    def __init__(self, ids: Collection[str]) -> None:
        self._seen = dict.fromkeys(ids, 0)
        self._offers: list[tuple[int, Offsets]] = []
        self.allows_ms = 0

    def observe(self, newest: Mapping[str, int], position: Offsets, ends: Offsets) -> None:
        for name in self._seen.keys() & newest.keys():
            if newest[name] <= now_ms():
                self._seen[name] = max(self._seen[name], newest[name])
        self._offers.append((min(self._seen.values()), ends))
        while self._offers and all(position.get(p, 0) >= n for p, n in self._offers[0][1].items()):
            self.allows_ms, _ = self._offers.pop(0)
