"""What a sink holds of a query's result, so that it is sent only the difference."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, BooleanType, StringType, StructField, StructType

from kcli.pipeline.definition.ddl import quoted
from kcli.pipeline.sinks.base import DELETED, JSON_OPTIONS, as_json
from kcli.pipeline.tables.journal import StoredDelivery, TableJournal
from kcli.pipeline.tables.keys import SOURCE, ResultKey
from kcli.pipeline.tables.store import HASH, VERSION, Hashes, Store, conformed

# Of rows with one key, the sink gets that for which this is greatest.
ORDER = "_kcli_order"
NO_ORDER = "CAST(NULL AS STRUCT<_timestamp: TIMESTAMP, _partition: INT, _offset: BIGINT>)"
_ID, _DIGEST, _IS_STALE = "_kcli_id", "_kcli_digest", "_kcli_is_stale"
_WAS, _STAYS, _IS_SENT, _IS_LINK = "_kcli_was", "_kcli_stays", "_kcli_is_sent", "_kcli_is_link"


class StoredResult:
    """Each row is stored under the hash of its key. If that is not SOURCE, a link is stored there.

    Rows come with SOURCE and ORDER. `schema` has their other columns.
    """

    def __init__(
        self, spark: SparkSession, journal: TableJournal, schema: StructType, key: ResultKey
    ) -> None:
        self._spark, self._schema, self._key = spark, schema.toNullable(), key
        identity = [HASH, _ID, SOURCE, _DIGEST, _IS_LINK]
        self.store = Store(spark, journal, "result", identity, F.col(_STAYS))

    def replace(self, rows: DataFrame, doubtful: DataFrame | None = None) -> str:
        """Make `rows` the whole result, and return the segment that has the difference.

        `doubtful` has keys that the sink may hold although they are not stored here.
        """
        entries = self._entries(rows)
        if self.store.state.segments:
            old = self.store.everything().where(F.col(_STAYS) & ~F.col(_IS_LINK))
            old = old.select(*map(quoted, self._key.columns), HASH, _ID, SOURCE, ORDER, _DIGEST)
            old = old.withColumns({_WAS: F.lit(True), _STAYS: F.lit(False)})
            entries = entries.unionByName(old, allowMissingColumns=True)
        compared = self._compared(entries, doubtful).where(F.col(_STAYS) | F.col(_IS_SENT))
        return self.store.replace(self._stored(compared))

    def revise(self, sources: Hashes, rows: DataFrame, doubtful: DataFrame | None = None) -> str:
        """Put `rows` in the place of all that were made from `sources`."""
        entries, is_small = self._entries(rows), sources.few is not None
        try:
            both = entries
            if self.store.state.segments:
                hashes = sources
                if not self._key.is_source:
                    links = self.store.find(sources).where(F.col(_STAYS) & F.col(_IS_LINK))
                    keys = links.select(F.xxhash64(_ID)).union(entries.persist().select(HASH))
                    hashes = Hashes(
                        keys
                        if doubtful is None
                        else keys.union(self._doubts(doubtful).select(HASH))
                    )
                old = self.store.find(hashes).where(F.col(_STAYS) & ~F.col(_IS_LINK))
                if self._key.is_source:  # They were found by their sources.
                    old = old.withColumn(_IS_STALE, F.lit(True))
                else:
                    old = sources.mark(old, SOURCE, _IS_STALE)
                old = old.withColumns({_WAS: F.lit(True), _STAYS: ~F.col(_IS_STALE)})
                both = entries.unionByName(old.select(*map(quoted, entries.columns)))
                is_small = is_small and hashes.few is not None
            compared = self._compared(both.coalesce(1) if is_small else both, doubtful)
            changed = compared.where(~(F.col(_WAS) & F.col(_STAYS)) | F.col(_IS_SENT))
            rank = F.col(_STAYS).cast("int")
            return self.store.add(self._stored(changed), is_small=is_small, rank=rank)
        finally:
            entries.unpersist()

    def repeat(self, rows: Sequence[str]) -> str:
        """Return a segment that sends the keys of these rows of JSON again, as they are now."""
        texts = self._spark.createDataFrame([(row,) for row in rows], "text STRING")
        key = (_field(F.col("text"), self._schema[name]) for name in self._key.columns)
        keys = texts.select(*key, F.lit(0).cast("long").alias(SOURCE))
        live = self.store.everything().where(F.col(_STAYS) & ~F.col(_IS_LINK)).drop(VERSION)
        live = live.join(self._identified(keys).select(_ID), _ID, "semi")
        compared = self._compared(live.withColumn(_WAS, F.lit(False)), keys)
        return self.store.add(self._stored(compared.where(_IS_SENT)), is_small=True)

    def conform(self) -> None:
        """Keep the stored rows of a query whose columns have changed."""
        if not self.store.state.segments:
            return
        old = self.store.everything().where(_STAYS).drop(VERSION)
        ours = [field for field in old.schema if field.name.startswith("_kcli_")]
        if [field for field in old.schema if field not in ours] != self._schema.fields:
            self.store.replace(conformed(old, StructType([*self._schema.fields, *ours])))

    def changes(self, delivery: StoredDelivery | None) -> DataFrame:
        """The rows to send, with DELETED. With no delivery, there are none."""
        stays = StructType([*self._schema.fields, StructField(_STAYS, BooleanType())])
        if delivery is None:
            sent = self.store.read([], stays.json())
        else:
            sent = self.store.read([delivery.segment], delivery.schema).where(_IS_SENT)
        return conformed(sent, stays).withColumn(DELETED, ~F.col(_STAYS)).drop(_STAYS)

    def _entries(self, rows: DataFrame) -> DataFrame:
        columns = [F.col(quoted(name)) for name in self._schema.names]
        return self._identified(rows.select(*columns, SOURCE, ORDER)).withColumns(
            {_DIGEST: F.xxhash64(as_json(columns)), _WAS: F.lit(False), _STAYS: F.lit(True)}
        )

    def _identified(self, rows: DataFrame) -> DataFrame:
        texts = F.array(*(F.col(quoted(name)).cast("string") for name in self._key.columns))
        hashed = F.col(SOURCE) if self._key.is_source else F.xxhash64(texts)
        return rows.withColumns({_ID: texts, HASH: hashed})

    def _doubts(self, rows: DataFrame) -> DataFrame:
        keys = self._identified(rows.select(*map(quoted, self._key.columns), SOURCE))
        return keys.withColumns({_DIGEST: F.lit(0), _WAS: F.lit(True), _STAYS: F.lit(False)})

    def _compared(self, entries: DataFrame, doubtful: DataFrame | None) -> DataFrame:
        """Mark, for each key whose row in the sink must change, the one entry that says how."""
        if doubtful is not None:
            entries = entries.unionByName(self._doubts(doubtful), allowMissingColumns=True)
        best_first = Window.partitionBy(_ID).orderBy(*map(F.desc, (_STAYS, ORDER, _DIGEST, _WAS)))
        all_of_a_key = best_first.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
        before = F.max(F.when(F.col(_WAS), F.struct(ORDER, _DIGEST))).over(all_of_a_key)[_DIGEST]
        differs = ~before.eqNullSafe(F.when(F.col(_STAYS), F.col(_DIGEST)))
        return entries.withColumn(_IS_SENT, (F.row_number().over(best_first) == 1) & differs)

    def _stored(self, entries: DataFrame) -> DataFrame:
        """Entries that are gone, and links, keep only their key."""
        if self._key.is_source:
            entries = entries.withColumn(_IS_LINK, F.lit(False))
        else:
            entries = entries.withColumn(_IS_LINK, F.explode(F.array(F.lit(False), F.lit(True))))
            entries = entries.where(~F.col(_IS_LINK) | F.col(SOURCE).isNotNull())
        is_link = F.col(_IS_LINK)
        values: dict[str, Column] = {
            name: F.when(F.col(_STAYS) & ~is_link, F.col(quoted(name)))
            for name in self._schema.names
            if name not in self._key.columns
        }
        values[HASH] = F.when(is_link, F.col(SOURCE)).otherwise(F.col(HASH))
        return entries.withColumns(values | {_IS_SENT: F.col(_IS_SENT) & ~is_link}).drop(_WAS)


def _field(row: Column, field: StructField) -> Column:
    """One field of a row of JSON. PostgreSQL is sent bytes in hex, and a search index in base64."""
    is_bytes = field.dataType == BinaryType()
    schema = StructType().add(field.name, StringType() if is_bytes else field.dataType)
    value = F.from_json(row, schema, JSON_OPTIONS)[field.name]
    if is_bytes:
        from_hex = F.unhex(F.substr(value, F.lit(3)))
        value = F.when(value.startswith("\\x"), from_hex).otherwise(F.unbase64(value))
    return value.alias(field.name)
