"""Keeps a sink in step with a result, through kills and replayed batches."""

from collections.abc import Callable

from pyspark.sql import DataFrame, SparkSession

from kcli.pipeline.errors import PipelineError
from kcli.pipeline.sinks.base import Sink, Written
from kcli.pipeline.state.checkpoint import RESET
from kcli.pipeline.tables.journal import StoredDelivery, TableJournal
from kcli.pipeline.tables.keys import ResultKey
from kcli.pipeline.tables.result import StoredResult

# Revises the stored result, and returns the segment with the difference, if there can be one.
Revision = Callable[[], str | None]


def combined(first: Written, second: Written) -> Written:
    return Written(first.rows + second.rows, [*first.rejected, *second.rejected])


class ChangeSender:
    """A difference is stored before it is sent, and a replay sends that same one.

    So a query whose answer can vary, such as a top N with ties, leaves no row of a first attempt.
    `rows` has the result's columns and its key's, and `query` is its digest.
    """

    def __init__(
        self,
        spark: SparkSession,
        journal: TableJournal,
        sink: Sink,
        rows: DataFrame,
        key: ResultKey,
        query: str,
    ) -> None:
        self._journal, self._sink, self._key, self._query = journal, sink, key, query
        self.result = StoredResult(spark, journal, rows.schema, key)
        types, state = dict(rows.dtypes), journal.state
        described = ", ".join(f"{name} {types[name].upper()}" for name in sorted(key.columns))
        if state.key and state.key != described:
            raise PipelineError(
                f"{sink.place}the rows in the sink have the key ({state.key}), not ({described}).",
                hint=f"Give the sink that 'key'. {RESET}",
            )
        state.key = described
        sink.shape_changes(self.result.changes(None), key.columns, key.added)

    @property
    def has_new_query(self) -> bool:
        return self._journal.state.query != self._query

    def deliver(self, number: int, revise: Revision) -> Written:
        state = self._journal.state
        is_replay = number == state.batch
        if not is_replay and state.query:
            state.deliveries = []
        if self.has_new_query or not is_replay:
            self._store(revise, number)
        if state.retried:
            self._store(lambda: self.result.repeat(state.retried), number, is_retry=True)
            state.retried = []
        state.batch, state.query = number, self._query
        self._journal.save()
        return self._send()

    def refresh(self, revise: Revision) -> Written:
        """Deliver between batches. Rows that the sink rejects are sent again with the next."""
        state = self._journal.state
        if state.query:
            state.deliveries, state.query = [], ""
        self._store(revise, state.batch)
        self._journal.save()
        if not (written := self._send()).rejected:
            state.deliveries, state.query = [], self._query
            self._journal.save()
        return written

    def _store(self, revise: Revision, number: int, *, is_retry: bool = False) -> None:
        state = self._journal.state
        if segment := revise():
            state.step = max(state.step + 1, number)
            schema = self.result.store.state.schema
            state.deliveries.append(
                StoredDelivery(state.step, segment, schema, self._query, is_retry)
            )

    def _send(self) -> Written:
        total, key = Written(0), self._key
        for delivery in self._journal.state.deliveries:
            changes = self._sink.shape_changes(
                self.result.changes(delivery), key.columns, key.added
            )
            written = self._sink.write(changes, delivery.step)
            if delivery.is_retry:
                again = [dead_letter._replace(is_retried=True) for dead_letter in written.rejected]
                written = written._replace(rejected=again)
            # What an earlier query gave is only sent so that the next difference starts from it.
            total = combined(total, written) if delivery.query == self._query else total
        return total
