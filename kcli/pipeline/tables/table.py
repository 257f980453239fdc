"""A topic as a table: the latest row of each key, kept in the checkpoint."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import LongType, StructType

from kcli.common.topic_partition import TopicPartition
from kcli.pipeline.definition.ddl import parse_schema
from kcli.pipeline.definition.source import Source
from kcli.pipeline.errors import PipelineError
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.sources import debezium, reading
from kcli.pipeline.sources.decoding import CHANGE
from kcli.pipeline.state.checkpoint import Offsets
from kcli.pipeline.state.dead_letters import DeadLetter
from kcli.pipeline.tables import changes
from kcli.pipeline.tables.changes import IS_LIVE, IS_NEW
from kcli.pipeline.tables.journal import TableJournal
from kcli.pipeline.tables.live import live_files
from kcli.pipeline.tables.store import HASH, VERSION, Hashes, Store, conformed, newest


def current_rows(records: DataFrame, source: Source) -> DataFrame:
    """The rows that a source's records leave, all taken at once. Those of a stream stay."""
    if not source.is_table:
        return records
    entries, truncates = changes.as_entries(records, source), {}
    if source.format == "debezium":
        truncates = changes.last_truncates(entries)
        entries = changes.with_inherited_values(entries)
    return changes.live_rows(changes.latest(entries, source, truncates))


class TopicTable:
    """`records` is the topic as a stream, and `rows` the table as it is whenever a query runs.

    `key` has the columns that tell its rows apart. `before_reading` is called as Spark plans.
    """

    def __init__(
        self, source: Source, records: DataFrame, journal: TableJournal, kafka: Kafka
    ) -> None:
        self.source, self.records = source, records
        self.alias = f"_kcli_table_{source.name.encode().hex()}"
        self.store_name = f"table {source.topic or source.pattern}"
        known = journal.state.stores.get(self.store_name)
        self.key = known.key if known else _key_columns(source, kafka)
        self.before_reading: Callable[[], None] = lambda: None
        self._store: Store | None = None
        fields = changes.as_entries(records, source).schema.fields
        self._schema = StructType(fields).add(VERSION, LongType()).toNullable()
        entries = live_files(records.sparkSession, self._schema, self._locations)
        self.rows = changes.live_rows(newest(entries, ["_key"])).alias(self.alias)

    @property
    def decoding(self) -> str:
        source = self.source
        return repr((source.format, source.schema, source.delimiter, source.registry_prefix))

    @property
    def store(self) -> Store:
        assert self._store is not None
        return self._store

    def open(self, spark: SparkSession, journal: TableJournal, kafka: Kafka) -> None:
        """Rows that were decoded in another way are read again, if the topic still has them."""
        self._spark, self._kafka, self.before_reading = spark, kafka, lambda: None
        self._store = Store(spark, journal, self.store_name, [HASH, "_key"], F.lit(True))
        state, checkpoint = self.store.state, journal.checkpoint
        if state.segments and state.decoding != self.decoding:
            self.store.replace(conformed(self.store.everything(), self._schema))
            starts = {p: offset for each in checkpoint.ends(-1) for p, offset in each.items()}
            held = kafka.spans(kafka.require(self.source))
            ends = checkpoint.position() | self._offsets
            self._read(
                {p: range(max(s.start, starts.get(p, 0)), ends.get(p, 0)) for p, s in held.items()},
                -1,
            )
        state.schema, state.decoding, state.key = self._schema.json(), self.decoding, self.key

    def catch_up(self, before: Sequence[Offsets], after: Sequence[Offsets], number: int) -> None:
        """Take all that the topic has now, for a batch that takes Spark's readers that far."""
        present = self._kafka.readable_spans(self._kafka.require(self.source))
        ends = {p: span.stop for p, span in present.items()}
        ours = (each for each in after if any(self.source.reads(p.topic) for p in each))
        ends |= {p: max(end, ends.get(p, 0)) for each in ours for p, end in each.items()}
        starts = {p: start for each in before for p, start in each.items()} | self._offsets
        self._read({p: range(starts.get(p, 0), end) for p, end in ends.items()}, number)
        for partition, end in ends.items():
            offsets = self.store.state.offsets.setdefault(partition.topic, {})
            offsets[str(partition.partition)] = max(end, starts.get(partition, 0))

    def apply(self, records: DataFrame, number: int) -> tuple[DataFrame, Hashes] | None:
        """Return the entries that the records touch, and their hashes. `records` is read often."""
        store, source = self.store, self.source
        entries = changes.as_entries(records, source)
        hashes, is_truncated, has_new_keys = Hashes(entries.select(HASH)), False, False
        if hashes.few == []:
            return None
        if source.format == "debezium":
            for topic, position in changes.last_truncates(entries).items():
                store.state.truncates[topic] = max(position, store.state.truncates.get(topic, 0))
                is_truncated = True
            other_key = F.coalesce(F.col(CHANGE)["old_key"], F.col(CHANGE)["new_key"])
            others = entries.where(other_key.isNotNull()).select(F.xxhash64(other_key))
            if has_new_keys := not others.isEmpty():
                hashes = Hashes(hashes.values.union(others))
        if store.state.segments:
            old = store.everything() if is_truncated else store.find(hashes)
            entries = old.drop(VERSION).withColumn(IS_NEW, F.lit(False)).unionByName(entries)
        is_small = hashes.few is not None and not is_truncated
        if has_new_keys:
            entries = changes.with_inherited_values(entries)
        entries = entries.coalesce(1) if is_small else entries
        latest = changes.latest(entries, source, store.state.truncates)
        touched = store.read([store.add(latest, is_small=is_small)])
        store.state.batch = number
        return touched, Hashes(touched.select(HASH)) if is_truncated else hashes

    def incomplete(self, number: int) -> Iterator[DeadLetter]:
        """A batch's events that leave out a value which no earlier one had."""
        if self.source.format != "debezium" or self.store.state.batch != number:
            return
        last = self.store.read(list(self.store.state.segments)[-1:])
        found = last.where(F.col(IS_NEW) & ~F.col(IS_LIVE) & ~F.col(CHANGE)["deleted"])
        place = "_topic", "_partition", "_offset"
        for topic, partition, offset, names in found.select(
            *place, F.col(CHANGE)["unchanged"]
        ).collect():
            reason = f"the event leaves out the unchanged '{names[0]}', and no earlier one had it"
            yield DeadLetter(topic, partition, offset, None, None, reason)

    @property
    def _offsets(self) -> dict[TopicPartition, int]:
        topics = self.store.state.offsets.items()
        return {TopicPartition(t, int(p)): end for t, ends in topics for p, end in ends.items()}

    def _read(self, spans: Mapping[TopicPartition, range], number: int) -> None:
        if spans := {partition: span for partition, span in spans.items() if span}:
            records = reading.snapshot(self._spark, self._kafka, self.source, spans).persist()
            try:
                self.apply(records, number)
            finally:
                records.unpersist()

    def _locations(self) -> list[str]:
        if self._store is None:
            raise PipelineError("A Pipeline's table has rows only in its run. Use read_topic.")
        self.before_reading()
        return self._store.locations


def _key_columns(source: Source, kafka: Kafka) -> list[str]:
    """Debezium's keys name the columns of the primary key."""
    if source.format == "debezium":
        columns = {member.key: member.name for member in parse_schema(source.schema)}
        spans = kafka.spans(kafka.require(source))
        for record in kafka.read({p: span[-100:] for p, span in spans.items()}):
            fields = debezium.key_fields(record.key or b"")
            if fields and columns.keys() >= set(fields):
                return [columns[field] for field in fields]
    return ["_key"]
