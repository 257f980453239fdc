"""Runs one streaming query, batch by batch, until it is done or is asked to stop."""

import contextlib
import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.errors import StreamingQueryException
from pyspark.sql import DataFrame
from pyspark.sql.streaming.query import StreamingQuery
from pyspark.sql.streaming.readwriter import DataStreamWriter

from kcli.common.errors import KcliError
from kcli.pipeline.definition.source import Source
from kcli.pipeline.errors import (
    PipelineError,
    PipelineWarning,
    from_spark,
    redact,
    secrets_in,
    spark_cause,
)
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.plan import RunSettings
from kcli.pipeline.runtime import status
from kcli.pipeline.runtime.batches import SourceBatch, admit_new_partitions, drop_strays
from kcli.pipeline.runtime.limits import DeadLetterLimit, Spans, has_more
from kcli.pipeline.runtime.own_watermarks import moved_to_sources
from kcli.pipeline.runtime.progress import Totals
from kcli.pipeline.runtime.tracking import ProgressTracker
from kcli.pipeline.runtime.watermarks import Watermarks
from kcli.pipeline.sinks.base import Sink, SinkContext
from kcli.pipeline.sources.decoding import OUTGROWN
from kcli.pipeline.spark import lateness
from kcli.pipeline.spark.lineage import is_one_row_per_record
from kcli.pipeline.state.checkpoint import DEAD_LETTERS, RESET, Checkpoint
from kcli.pipeline.state.dead_letters import DeadLetterSpool, DeadLetterWriter, with_original_bytes
from kcli.pipeline.state.guards import check_nothing_lost, check_topic_ids
from kcli.pipeline.state.topic_transactions import TopicTransactions

_TICK_S = 0.2


def _print(text: str) -> None:
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


@dataclass(frozen=True)
class RunListener:
    """How a run talks to whoever started it.

    `show` prints the console sink's lines. `begin` is called just before the first batch.
    """

    should_stop: Callable[[], bool] = lambda: False
    report: Callable[[Totals], None] = lambda totals: None
    show: Callable[[str], None] = _print
    begin: Callable[[], object] = lambda: None


class _Stopping(Exception):
    """Declines a batch that starts after the request to stop. The next run takes it."""


class StreamingRun:
    """Spark's thread calls `_take_batch`, which has `kafka` to itself while the query is active."""

    def __init__(
        self,
        sources: Sequence[Source],
        sink: Sink,
        settings: RunSettings,
        kafka: Kafka,
        checkpoint: Checkpoint,
        listener: RunListener,
        totals: Totals | None = None,
    ) -> None:
        """It counts on from `totals`."""
        self._sources, self._sink, self._settings = sources, sink, settings
        self._kafka, self._checkpoint, self._listener = kafka, checkpoint, listener
        self._totals = totals or Totals()
        self._begun_batch = -1
        self._failure: BaseException | None = None

    def run(self, rows: DataFrame, mode: str, *, once: bool) -> Totals:
        try:
            return self._run(rows, mode, once)
        except Exception as error:
            secrets = [*self._sink.secrets, *secrets_in(self._kafka.properties)]
            message = spark_cause(error) if from_spark(error) else str(error)
            if OUTGROWN not in message:  # The caller widens the schema, and goes on.
                status.note_error(self._checkpoint, redact(message, secrets))
            raise

    def _run(self, rows: DataFrame, mode: str, once: bool) -> Totals:
        rows, self._sources = moved_to_sources(rows, self._sources, self._kafka)
        self._spark, self._rows = rows.sparkSession, rows
        with contextlib.ExitStack() as stack:
            self._open(stack, mode)
            self._prepare(mode, once)
            self._listener.begin()
            writer = rows.writeStream.outputMode(mode).foreachBatch(self._take_batch)
            writer = writer.option("checkpointLocation", self._checkpoint.for_spark)
            writer = writer.trigger(availableNow=True) if once else writer
            kafka = stack.enter_context(Kafka(self._kafka.properties))
            tracker = ProgressTracker(kafka, self._checkpoint, self._settings.group, self._totals)
            stack.callback(tracker.close)
            while self._stream(writer, tracker, kafka):
                self._watermarks.catch_up(kafka)
        self._sink.finish()
        open_windows = tracker.open_windows if once and mode == "append" else 0
        self._say_what_is_left(open_windows)
        return self._totals

    def _open(self, stack: contextlib.ExitStack, mode: str) -> None:
        state, topic = self._checkpoint.state, self._settings.dead_letters
        is_transactional = self._sink.is_transactional or bool(topic)
        state.has_ledger |= is_transactional
        self._checkpoint.save()
        transactions = None
        if is_transactional:
            transactions = stack.enter_context(
                contextlib.closing(TopicTransactions(self._kafka, state.id))
            )
        show, checkpoint = self._listener.show, self._checkpoint
        self._sink.open(SinkContext(self._kafka, state.id, mode, transactions, show, checkpoint))
        self._dead_letters = DeadLetterWriter(self._checkpoint, self._kafka, topic, transactions)

    def _prepare(self, mode: str, once: bool) -> None:
        sources, checkpoint, kafka = self._sources, self._checkpoint, self._kafka
        if checkpoint.last_commit() < 0:
            checkpoint.folder.delete("spark/state")  # A first batch that failed binds no schema.
        drop_strays(sources, checkpoint)
        found = lateness.survey(self._rows, mode)
        self._watermarks = Watermarks(sources, found, checkpoint, once=once)
        self._watermarks.prepare(self._spark, kafka)
        if once:
            admit_new_partitions(sources, checkpoint, kafka)
        self._limit = DeadLetterLimit(self._settings.max_dead_letters, checkpoint, once=once)

    def _stream(self, writer: DataStreamWriter, tracker: ProgressTracker, kafka: Kafka) -> bool:
        """Return whether the query was stopped only so that its watermark can move."""
        self._started, self._stopping = threading.Event(), threading.Event()
        self._failure, is_behind = None, False
        query = self._query = writer.start()
        self._started.set()
        try:
            while not query.awaitTermination(_TICK_S):  # type: ignore[arg-type]
                if tracker.update(query):
                    is_behind = is_behind or self._watermarks.is_behind(kafka)
                self._listener.report(self._totals)
                if is_behind or self._listener.should_stop():
                    self._stopping.set()
                    if self._checkpoint.last_commit() >= self._begun_batch:
                        _stop(query)
        except StreamingQueryException as error:
            if not isinstance(self._failure, _Stopping):
                raise self._diagnosis(self._failure or error) from None
        finally:
            _stop(query)
        tracker.update(query, last=True)
        return is_behind and not self._listener.should_stop()

    def _take_batch(self, batch: DataFrame, number: int) -> None:
        try:
            self._started.wait()
            if self._stopping.is_set():
                raise _Stopping
            self._begun_batch = number
            check_topic_ids(self._sources, self._checkpoint, self._kafka)
            self._checkpoint.save()
            with contextlib.ExitStack() as stack:
                self._write(stack, batch, number)
        except BaseException as error:
            self._failure = error  # Spark would hand it back only as text.
            raise

    def _write(self, stack: contextlib.ExitStack, batch: DataFrame, number: int) -> None:
        dead_letters = stack.enter_context(contextlib.closing(DeadLetterSpool()))
        source_batches, size = None, 0
        if self._sink.topic:  # What a topic has taken stays, so the batch is judged first.
            stack.callback(batch.unpersist)
            size = batch.persist().count()
            source_batches = self._gather(number, dead_letters)
            self._limit.count(dead_letters, *_extent(source_batches))
            self._enforce(source_batches)
        written = self._sink.write(batch, number)
        if source_batches is None:
            source_batches = self._gather(number, dead_letters)
        if written.rejected:
            is_final = self._would_count_twice()
            rejected = with_original_bytes(written.rejected, self._kafka)
            dead_letters.extend(e._replace(is_final=is_final or e.is_final) for e in rejected)
        self._limit.count(dead_letters, *_extent(source_batches), written.rows)
        # Once a topic has some of a batch, no fix could add the rest. Only a retry can.
        if len(written.rejected) >= size:
            self._enforce(source_batches)
        self._limit.accept(number)
        self._dead_letters.keep(number, dead_letters)
        self._watermarks.advance(
            self._query._jsq.streamingQuery(), self._kafka, number, source_batches
        )
        self._totals.dead_letters += dead_letters.count
        self._totals.late += dead_letters.late
        self._totals.rows_out += written.rows

    def _gather(self, number: int, dead_letters: DeadLetterSpool) -> list[SourceBatch]:
        """Find what the query left out of a batch that it has read."""
        execution: Any = self._query._jsq.streamingQuery().lastExecution()
        self._watermarks.require_no_loss(execution)
        source_batches = []
        for source in self._sources:
            bounds = self._watermarks.bounds(source, number)
            source_batch = SourceBatch(
                self._spark, self._kafka, self._checkpoint, source, number, execution, bounds
            )
            dead_letters.extend(source_batch.left_out())
            source_batches.append(source_batch)
        return source_batches

    def _enforce(self, source_batches: Sequence[SourceBatch]) -> None:
        read = [(each.source, each.spans) for each in source_batches]
        self._limit.enforce(lambda: has_more(self._spark, self._kafka, read))

    def _would_count_twice(self) -> bool:
        """Whether a record that reached the sink would do harm if it went through again."""
        has_siblings = bool(self._sink.topic) and not is_one_row_per_record(self._rows)
        return has_siblings or lateness.has_state(self._rows)

    def _diagnosis(self, error: BaseException) -> BaseException:
        if not from_spark(error):
            return error
        try:
            check_topic_ids(self._sources, self._checkpoint, self._kafka)
            check_nothing_lost(self._sources, self._checkpoint, self._kafka)
        except KcliError as cause:
            return cause
        message = spark_cause(error)
        changed = "STATE_STORE" in message or "sources in the checkpoint" in message
        return PipelineError(message, hint=RESET if changed else None)

    def _say_what_is_left(self, open_windows: int) -> None:
        totals, notes = self._totals, []
        if totals.dead_letters:
            topic = self._settings.dead_letters
            where = (
                f"the topic '{topic}'" if topic else f"{self._checkpoint.location}/{DEAD_LETTERS}"
            )
            notes.append(f"Dead letters: {totals.dead_letters:,}, in {where}.")
            if totals.late:
                notes[-1] += f" Late rows among them: {totals.late:,}."
        if open_windows:
            notes.append(
                f"Rows still in open windows: {open_windows:,}. A window is written once later "
                "records take the watermark past its end."
            )
            if slowest := sorted(self._watermarks.waits_for):
                names = ", ".join(map(str, slowest[:5])) + ", ..." * (len(slowest) > 5)
                notes[-1] += f" It waits for {names} to catch up, or to be idle."
        for note in notes:
            warnings.warn(note, PipelineWarning, stacklevel=1)


def _extent(source_batches: Sequence[SourceBatch]) -> tuple[Spans, int]:
    spans = {partition: span for each in source_batches for partition, span in each.spans.items()}
    return spans, sum(each.records for each in source_batches)


def _stop(query: StreamingQuery) -> None:
    with contextlib.suppress(Exception):  # The JVM may be gone, and that error is on its way.
        query.stop()
