"""Sinks that stand before the real one, and work out what it is to be given."""

import warnings
from collections.abc import Sequence
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from kcli.pipeline.definition.ddl import quoted
from kcli.pipeline.errors import PipelineError, PipelineWarning
from kcli.pipeline.sinks.base import Sink, SinkContext, Written
from kcli.pipeline.sinks.keyed import KeyedSink
from kcli.pipeline.spark.lineage import from_plan, plan_of
from kcli.pipeline.state.checkpoint import RESET
from kcli.pipeline.tables import plans
from kcli.pipeline.tables.changes import live_rows
from kcli.pipeline.tables.delivering import ChangeSender, combined
from kcli.pipeline.tables.journal import TableJournal
from kcli.pipeline.tables.keys import SOURCE, SOURCE_KEY, ResultKey, choose_key, key_as_text
from kcli.pipeline.tables.plans import UpperPlan
from kcli.pipeline.tables.result import NO_ORDER, ORDER
from kcli.pipeline.tables.store import Hashes, working_session
from kcli.pipeline.tables.table import TopicTable

Touched = tuple[DataFrame, Hashes] | None


class SinkWrapper(Sink):
    """`key` has the columns that tell the sink's rows apart, once `shape` has chosen them."""

    def __init__(
        self, sink: Sink, journal: TableJournal, tables: Sequence[TopicTable] = ()
    ) -> None:
        self.sink, self._journal, self._tables = sink, journal, tables
        self.place, self.modes, self.batch_records = sink.place, sink.modes, sink.batch_records
        self.topic, self.is_transactional, self.secrets = (
            sink.topic,
            sink.is_transactional,
            sink.secrets,
        )
        self.key: Sequence[str] = ()

    def shape(self, rows: DataFrame) -> DataFrame:
        self._spark, self._rows = working_session(rows.sparkSession), rows
        state, last = self._journal.state, self._journal.checkpoint.last_commit()
        for table in self._tables if last >= 0 else ():
            if state.tables_batch < last or table.store_name not in state.stores:
                problem = (
                    f"the checkpoint has not kept the source '{table.source.name}' as a table."
                )
                raise PipelineError(table.source.place + problem, hint=RESET)
        return rows

    def open(self, context: SinkContext) -> None:
        self.context = context
        self.sink.open(context)
        for table in self._tables:
            table.open(self._spark, self._journal, context.kafka)

    def widen(self, before: StructType, after: StructType) -> bool:
        return self.sink.widen(before, after)

    def finish(self) -> None:
        self.sink.finish()

    def _ours(self, rows: DataFrame) -> DataFrame:
        return from_plan(self._spark, plan_of(rows))

    def _incomplete(self, number: int) -> Written:
        return Written(0, [each for table in self._tables for each in table.incomplete(number)])

    def _new_sender(self, result: DataFrame, key: ResultKey, query: str) -> ChangeSender:
        self.key = key.columns
        rows = result.drop(SOURCE, SOURCE_KEY, ORDER)
        return ChangeSender(self._spark, self._journal, self.sink, rows, key, query)


class StreamWithTables(SinkWrapper):
    """Brings the tables up to date as Spark plans each batch, and keeps them so for its replay."""

    def shape(self, rows: DataFrame) -> DataFrame:
        shaped = self.sink.shape(super().shape(rows))
        self.key = self.sink.key if isinstance(self.sink, KeyedSink | SinkWrapper) else ()
        # Spark reads their topics too, for no rows: that is what counts lag and dead letters.
        for table in self._tables:
            nothing = table.records.where("_offset < 0").select()
            shaped = shaped.unionByName(nothing, allowMissingColumns=True)
        return shaped

    def open(self, context: SinkContext) -> None:
        super().open(context)
        for table in self._tables:
            table.before_reading = self._catch_up

    def write(self, batch: DataFrame, number: int) -> Written:
        self._catch_up()
        return combined(self.sink.write(batch, number), self._incomplete(number))

    def _catch_up(self) -> None:
        state, checkpoint = self._journal.state, self._journal.checkpoint
        number = checkpoint.last_commit() + 1
        if state.tables_batch == number or not (ends := checkpoint.ends(number)):
            return
        for table in self._tables:
            table.catch_up(checkpoint.ends(number - 1), ends, number)
        state.tables_batch = number
        self._journal.save()


class OnlyTables(SinkWrapper):
    """Its stream is the tables' changes. The query runs here, once they are applied."""

    def shape(self, rows: DataFrame) -> DataFrame:
        super().shape(rows)
        decodings = [table.decoding for table in self._tables]
        # The digest is stored, so a sink's class must keep its name.
        self._query = plans.digest(rows, decodings, type(self.sink).__name__)
        self._prepare()
        streams = (
            table.records.select(F.struct("*").alias(f"table{index}"))
            for index, table in enumerate(self._tables)
        )
        return reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), streams)

    def open(self, context: SinkContext) -> None:
        """A new query takes effect at once, unless a batch is about to be replayed."""
        super().open(context)
        state = self._journal.state
        if (
            state.query != self._query
            and 0 <= state.batch <= self._journal.checkpoint.last_commit()
        ):
            self._refresh()

    def write(self, batch: DataFrame, number: int) -> Written:
        batch = self._ours(batch).persist()
        try:
            touched = [
                table.apply(batch.where(f"{column} IS NOT NULL").select(f"{column}.*"), number)
                for table, column in zip(self._tables, batch.columns, strict=True)
            ]
        finally:
            batch.unpersist()
        self._journal.state.tables_batch = number
        return combined(self._deliver(touched, number), self._incomplete(number))

    def _prepare(self) -> None:
        raise NotImplementedError

    def _refresh(self) -> None:
        raise NotImplementedError

    def _deliver(self, touched: Sequence[Touched], number: int) -> Written:
        raise NotImplementedError


class TableSnapshots(OnlyTables):
    """For a sink that replaces its whole result."""

    def open(self, context: SinkContext) -> None:
        super().open(context._replace(mode="complete"))

    def widen(self, before: StructType, after: StructType) -> bool:
        return True

    def _prepare(self) -> None:
        self.sink.shape(self._rows)

    def _refresh(self) -> None:
        self._journal.state.query = ""
        self._deliver([], self._journal.state.batch)

    def _deliver(self, touched: Sequence[Touched], number: int) -> Written:
        state, written = self._journal.state, Written(0)
        if any(touched) or state.query != self._query:
            state.step = max(state.step + 1, number)
            written = self.sink.write(self.sink.shape(self._ours(self._rows)), state.step)
        state.batch, state.query = number, self._query
        self._journal.save()
        return written


class TableDifferences(OnlyTables):
    """For a sink that takes changes by key."""

    def _prepare(self) -> None:
        table, upper = self._tables[0], None
        if len(self._tables) == 1:
            upper = plans.above_table(self._rows, table.alias)
        self._upper, self._is_by_row = upper, upper is not None and upper.is_by_row
        self._key = choose_key(self._rows, self.sink, upper, table.key)
        self._sender = self._new_sender(self._whole(), self._key, self._query)

    def _refresh(self) -> None:
        if rejected := self._sender.refresh(lambda: self._revise([])).rejected:
            message = (
                f"The sink rejects {len(rejected):,} of the new query's rows, which will be dead "
                f"letters of the next batch: {rejected[0].reason}"
            )
            warnings.warn(message, PipelineWarning, stacklevel=1)

    def _deliver(self, touched: Sequence[Touched], number: int) -> Written:
        return self._sender.deliver(number, lambda: self._revise(touched))

    def _revise(self, touched: Sequence[Touched]) -> str | None:
        result = self._sender.result
        if self._sender.has_new_query or (any(touched) and not self._is_by_row):
            return result.replace(self._whole())
        if not touched[0]:
            return None
        entries, hashes = touched[0]
        return result.revise(hashes, self._from_table(live_rows(entries)))

    def _whole(self) -> DataFrame:
        if self._upper is not None:
            return self._from_table(self._ours(self._tables[0].rows))
        return self._key.add_to(_unsourced(self._ours(self._rows)))

    def _from_table(self, rows: DataFrame) -> DataFrame:
        assert self._upper is not None
        order = F.struct("_timestamp", "_partition", "_offset")
        traced = rows.select(
            *(F.col(quoted(name)).alias(name) for name in rows.columns),
            F.xxhash64("_key").alias(SOURCE),
            (key_as_text() if isinstance(self.sink, KeyedSink) else F.col("_key")).alias(
                SOURCE_KEY
            ),
            order.alias(ORDER),
        )
        return self._key.add_to(self._upper.over(traced))


class WholeGroups(SinkWrapper):
    """For a stream in complete mode, each of whose batches is the whole result."""

    def shape(self, rows: DataFrame) -> DataFrame:
        super().shape(rows)
        self._key = choose_key(rows, self.sink)
        self._sender = self._new_sender(self._keyed(rows), self._key, plans.digest(rows))
        return rows

    def write(self, batch: DataFrame, number: int) -> Written:
        batch = self._ours(batch).persist()
        try:
            batch.count()  # A replay too must be read, for Spark to store its state.
            return self._sender.deliver(
                number, lambda: self._sender.result.replace(self._keyed(batch))
            )
        finally:
            batch.unpersist()

    def _keyed(self, rows: DataFrame) -> DataFrame:
        return self._key.add_to(_unsourced(rows))


class ChangedGroups(SinkWrapper):
    """Its stream is the groups that changed. `upper`, with its HAVING, runs here on those."""

    def __init__(self, sink: Sink, journal: TableJournal, upper: UpperPlan) -> None:
        super().__init__(sink, journal)
        self._upper = upper

    def shape(self, rows: DataFrame) -> DataFrame:
        super().shape(rows)
        state, groups = self._journal.state, self._upper.groups()
        if state.batch < self._journal.checkpoint.last_commit():
            state.sink_has_unknown_rows = True
        self._key = choose_key(rows, self.sink)
        result = self._key.add_to(self._upper.over(_by_group(groups)))
        self._sender = self._new_sender(result, self._key, plans.digest(rows))
        return groups

    def write(self, batch: DataFrame, number: int) -> Written:
        batch = self._ours(batch).persist()
        try:
            count = batch.count()  # A replay too must be read, for Spark to store its state.
            return self._sender.deliver(number, lambda: self._revise(_by_group(batch), count))
        finally:
            batch.unpersist()

    def _revise(self, groups: DataFrame, count: int) -> str | None:
        result, key, doubtful = self._sender.result, self._key, None
        if self._sender.has_new_query:
            result.conform()
        if not count:
            return None
        if self._journal.state.sink_has_unknown_rows and not key.is_whole_row:
            doubtful = key.add_to(self._upper.over(groups, keep_all=True))
        rows = key.add_to(self._upper.over(groups))
        return result.revise(Hashes(groups.select(SOURCE)), rows, doubtful)


def _unsourced(rows: DataFrame) -> DataFrame:
    return rows.withColumns({SOURCE: F.lit(None).cast("long"), ORDER: F.expr(NO_ORDER)})


def _by_group(groups: DataFrame) -> DataFrame:
    names = [name for name in groups.columns if name.startswith(plans.GROUP)]
    source = F.xxhash64(F.lit(0), *names, *map(F.isnull, names))  # It passes over a null.
    return groups.withColumns({SOURCE: source, ORDER: F.expr(NO_ORDER)}).drop(*names)
