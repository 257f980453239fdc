"""Stops a pipeline whose records are mostly dead letters, which says that its file is wrong."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from pyspark.sql import SparkSession

from kcli.common.topic_partition import TopicPartition
from kcli.pipeline.definition.source import Source
from kcli.pipeline.errors import PipelineError, from_spark, spark_cause
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.plan import RunSettings
from kcli.pipeline.sources import reading
from kcli.pipeline.sources.decoding import OUTGROWN
from kcli.pipeline.state.checkpoint import Checkpoint
from kcli.pipeline.state.dead_letters import LATE, DeadLetter, by_reason

RECENT = 1000
_SAMPLE_RECORDS = 10_000
_NOTE = "recent"
_HINT = (
    "The checkpoint has not moved past them. Fix the pipeline or its sink, or to keep them as "
    f"dead letters and go on, set `max_dead_letters: {RECENT}`."
)

Spans = Mapping[TopicPartition, range]


class DeadLetterLimit:
    """For each batch: `count`, `enforce`, and `accept` if it goes through.

    A dead record's age is how many came after it. A batch's partitions are taken to run in step.
    """

    def __init__(self, most: int | None, checkpoint: Checkpoint, *, once: bool) -> None:
        self._most, self._checkpoint = RECENT // 2 if most is None else most, checkpoint
        last, noted = checkpoint.last_commit(), checkpoint.note(_NOTE)
        self._ages: list[int] = (
            noted["after" if noted["batch"] <= last else "before"] if noted else []
        )
        self._needs_a_row = once and most is None and checkpoint.is_at_its_start()

    def count(
        self,
        dead_letters: Iterable[DeadLetter],
        spans: Spans,
        records: int,
        rows_out: int | None = None,
    ) -> None:
        self._dead_letters, self._spans, self._records = dead_letters, spans, records
        self._dead, ages, has_groups = 0, [], False
        for dead_letter in self._counted():
            age = self._dead
            if dead_letter.place:
                span, offset = spans[dead_letter.place[0]], dead_letter.place[1]
                age = (span.stop - 1 - offset) * records // len(span)
            has_groups |= dead_letter.place is None
            self._dead += 1
            if age < RECENT:
                ages.append(age)
        earlier = [age + records for age in self._ages if age + records < RECENT]
        self._next_ages = sorted(ages + earlier)[:RECENT]
        self._is_all_dead = self._dead >= records or (has_groups and rows_out == 0)

    def enforce(self, has_more: Callable[[], bool]) -> None:
        """`has_more` tells whether a record of use comes after the batch."""
        if not self._dead:
            return
        dead, records = min(self._dead, self._records), self._records
        if self._needs_a_row and self._is_all_dead and not has_more():
            self._fail("Every record is a dead letter")
        if len(self._next_ages) > self._most:
            self._fail(f"Dead letters are {len(self._next_ages):,} of the last {RECENT:,} records")
        if records > RECENT and dead * RECENT > self._most * records:
            self._fail(f"Dead letters are {dead:,} of a batch's {records:,} records")

    def accept(self, batch: int) -> None:
        if self._ages or self._next_ages:
            noted = {"batch": batch, "before": self._ages, "after": self._next_ages}
            self._checkpoint.write_note(_NOTE, noted)
        self._ages = self._next_ages
        self._needs_a_row &= self._is_all_dead

    def _counted(self) -> Iterator[DeadLetter]:
        """Neither late rows nor dead letters that are being retried."""
        for dead_letter in self._dead_letters:
            place = dead_letter.place
            is_new = (
                place[1] in self._spans.get(place[0], ()) if place else not dead_letter.is_retried
            )
            if is_new and dead_letter.reason != LATE:
                yield dead_letter

    def _fail(self, finding: str) -> None:
        ((reason, _),) = by_reason(self._counted()).most_common(1)
        first = next(self._counted())
        example = f" The first is offset {first.offset} of {first.place[0]}." if first.place else ""
        raise PipelineError(f"{finding}. The commonest reason: {reason}.{example}", hint=_HINT)


def has_more(spark: SparkSession, kafka: Kafka, read: Iterable[tuple[Source, Spans]]) -> bool:
    """Whether a record that can be decoded comes after those that were read."""
    for source, spans in read:
        held = kafka.readable_spans(spans)
        rest = {p: range(max(span.start, spans[p].stop), span.stop) for p, span in held.items()}
        if reading.has_a_row(spark, kafka, source, rest):
            return True
    return False


def check_sample(
    spark: SparkSession,
    kafka: Kafka,
    sources: Sequence[Source],
    settings: RunSettings,
    checkpoint: Checkpoint,
) -> None:
    """Fail as `run --once` would on its next records."""
    read = [(source, _next_spans(source, kafka, checkpoint)) for source in sources]
    spans = {partition: span for _, sample in read for partition, span in sample.items()}
    try:
        dead_letters = [e for each in read for e in reading.undecodable(spark, kafka, *each)]
        if dead_letters:
            limit = DeadLetterLimit(settings.max_dead_letters, checkpoint, once=True)
            limit.count(dead_letters, spans, sum(1 for _ in kafka.read(spans)))
            limit.enforce(lambda: has_more(spark, kafka, read))
    except Exception as error:
        if not from_spark(error) or OUTGROWN not in spark_cause(error):  # A run would widen it.
            raise


def _next_spans(source: Source, kafka: Kafka, checkpoint: Checkpoint) -> Spans:
    held = kafka.readable_spans(kafka.require(source))
    starts = checkpoint.position() or kafka.starts(source, held)
    share = _SAMPLE_RECORDS // max(1, len(held)) + 1
    return {p: range(max(s.start, starts.get(p, 0)), s.stop)[:share] for p, s in held.items()}
