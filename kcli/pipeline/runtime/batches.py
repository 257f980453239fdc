"""What one batch read of a source. The query notes where to look, and only that is read again."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import SparkSession

from kcli.common.topic_partition import TopicPartition
from kcli.pipeline.definition.source import Source
from kcli.pipeline.errors import PipelineWarning
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.sources import reading
from kcli.pipeline.spark.lateness import TimeBounds
from kcli.pipeline.state import spark_logs
from kcli.pipeline.state.checkpoint import Checkpoint
from kcli.pipeline.state.dead_letters import DeadLetter


class SourceBatch:
    """Made once `execution` has read the batch. `spans` are those of the source's own topics."""

    def __init__(
        self,
        spark: SparkSession,
        kafka: Kafka,
        checkpoint: Checkpoint,
        source: Source,
        number: int,
        execution: Any,
        bounds: TimeBounds | None,
    ) -> None:
        self._spark, self._kafka, self.source, self._bounds = spark, kafka, source, bounds
        starts, ends = checkpoint.reached(number - 1), checkpoint.reached(number)
        spans = {p: range(starts.get(p, 0), end) for p, end in ends.items()}
        self.spans = {p: span for p, span in spans.items() if source.reads(p.topic)}
        self.retried = {p: s for p, s in spans.items() if p.topic == checkpoint.retry_topic(source)}
        has_one_reader = len(_readers(source, checkpoint.ends(number))) == 1
        self._observed = reading.observed(execution, source) if has_one_reader else None
        offsets = sum(map(len, self.spans.values()))  # Some may be markers, or compacted away.
        self.records = min(offsets, self._observed.records) if self._observed else offsets

    def left_out(self) -> Iterator[DeadLetter]:
        spans = self.spans
        if self._observed:
            if not (bad := self._observed.bad):
                return iter(())
            spans = {
                p: range(max(s.start, bad.start), min(s.stop, bad.stop)) for p, s in spans.items()
            }
        spans = spans | self.retried
        return reading.undecodable(self._spark, self._kafka, self.source, spans, self._bounds)

    def newest_times(self) -> dict[TopicPartition, int]:
        watched = self._observed.newest if self._observed else {}
        rest = {p: span for p, span in self.spans.items() if p not in watched}
        found = reading.newest_times(self._spark, self._kafka, self.source, rest, self._bounds)
        return found | {p: ms for p, ms in watched.items() if ms is not None}


def partitions_of(source: Source, checkpoint: Checkpoint, kafka: Kafka) -> list[TopicPartition]:
    """All that its reader subscribes to."""
    retry_topic = checkpoint.retry_topic(source)
    return kafka.require(source) + ([TopicPartition(retry_topic, 0)] if retry_topic else [])


def admit_new_partitions(sources: Sequence[Source], checkpoint: Checkpoint, kafka: Kafka) -> None:
    """With `once`, Spark refuses to finish a batch that lacks any of the present partitions."""
    ends = checkpoint.ends(checkpoint.last_commit() + 1)
    for source in sources:
        for reader in _readers(source, ends):
            if new := set(partitions_of(source, checkpoint, kafka)) - ends[reader].keys():
                starts = {p: span.start for p, span in kafka.spans(new).items()}
                spark_logs.add_partitions(checkpoint, reader, starts)


def drop_strays(sources: Sequence[Source], checkpoint: Checkpoint) -> None:
    """Forget topics whose names a pattern matched only in part. Spark would take them for lost."""
    last = checkpoint.last_commit()
    ends = checkpoint.ends(last) if last >= 0 else []
    for source in (source for source in sources if source.pattern):
        for reader in _readers(source, ends):
            topics = {p.topic for p in ends[reader]} - {checkpoint.retry_topic(source)}
            if strays := sorted(t for t in topics if not any(s.reads(t) for s in sources)):
                spark_logs.drop_topics(checkpoint, reader, strays)
                message = (
                    f"'{source.pattern}' does not match the whole name of {', '.join(strays)}, "
                    "which earlier runs read. This one does not."
                )
                warnings.warn(message, PipelineWarning, stacklevel=1)


def _readers(source: Source, ends: Sequence[dict[TopicPartition, int]]) -> list[int]:
    return [index for index, end in enumerate(ends) if any(source.reads(p.topic) for p in end)]
