"""A table's records as changes, and the rows that they leave."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.window import WindowSpec

from kcli.pipeline.definition.ddl import quoted
from kcli.pipeline.definition.source import Source
from kcli.pipeline.definition.spellings import RECORD_COLUMNS
from kcli.pipeline.sources.decoding import CHANGE
from kcli.pipeline.tables.store import HASH

AGE = "_kcli_age"
IS_LIVE = "_kcli_is_live"
# Whether an entry is from the records that were just read, and not from the store.
IS_NEW = "_kcli_is_new"
_IN_ORDER = (AGE, "_topic", "_partition", "_offset", IS_NEW)


def as_entries(records: DataFrame, source: Source) -> DataFrame:
    if source.format == "debezium":
        records = records.withColumn("_key", F.col(CHANGE)["key"])
    added = {HASH: F.xxhash64("_key"), AGE: F.col("_timestamp"), IS_NEW: F.lit(True)}
    return records.withColumns(added | {IS_LIVE: F.col(CHANGE)["deleted"].eqNullSafe(False)})


def own_columns(entries: DataFrame) -> list[str]:
    return [name for name in entries.columns if not name.startswith("_kcli_")]


def live_rows(entries: DataFrame) -> DataFrame:
    return entries.where(IS_LIVE).select(*map(quoted, own_columns(entries)))


def latest(entries: DataFrame, source: Source, truncates: dict[str, int]) -> DataFrame:
    """The last entry of each key. Taking some of them again, or in another order, gives the same.

    In a partition they go by offset. Between partitions they go by time, and a record counts as
    no older than its key's earlier ones, whatever its producer's clock said.
    """
    in_partition = Window.partitionBy(HASH, "_key", "_topic", "_partition").orderBy("_offset")
    entries = entries.withColumn(AGE, F.max(AGE).over(in_partition))
    if source.format == "debezium":
        entries = _truncated(_with_unchanged_values(entries.where("_key IS NOT NULL")), truncates)
        is_whole = F.size(F.col(CHANGE)["unchanged"]) == 0
        entries = entries.withColumn(IS_LIVE, ~F.col(CHANGE)["deleted"] & is_whole)
    is_last = F.lead(F.lit(1)).over(_history()).isNull()
    return entries.withColumn("_kcli_last", is_last).where("_kcli_last").drop("_kcli_last")


def last_truncates(entries: DataFrame) -> dict[str, int]:
    """For each topic, the place in its database's log before which all rows are gone."""
    found = entries.where("_key IS NULL").groupBy("_topic").agg(F.max(F.col(CHANGE)["position"]))
    return dict(map(tuple, found.collect()))


def with_inherited_values(entries: DataFrame) -> DataFrame:
    """When a row's key changes, the values that its event leaves out are under its old key."""
    change, fields = F.col(CHANGE), _fields(entries)
    in_partition = Window.partitionBy(HASH, "_key", "_topic", "_partition").orderBy("_offset")
    entries = entries.withColumn(AGE, F.max(AGE).over(in_partition))
    while True:  # Once more for each time that one row's key changed in this batch.
        known = _with_unchanged_values(entries.where("_key IS NOT NULL"))
        left = known.where(change["new_key"].isNotNull() & (F.size(change["unchanged"]) == 0))
        values = F.struct(*map(quoted, fields))
        given = left.groupBy(
            F.col("_key").alias("_kcli_from"), change["new_key"].alias("_kcli_to")
        ).agg(
            F.collect_list(F.struct(change["position"].alias("at"), values.alias("row"))).alias(
                "_kcli_given"
            )
        )
        is_heir = (change["old_key"] == F.col("_kcli_from")) & (F.col("_key") == F.col("_kcli_to"))
        joined = entries.join(given, is_heir & (F.size(change["unchanged"]) > 0), "left")
        found = F.get(F.filter("_kcli_given", lambda each: each["at"] == change["moved_at"]), 0)
        joined = joined.withColumn("_kcli_found", found["row"]).localCheckpoint()
        row = F.col("_kcli_found")
        if joined.where(row.isNotNull()).isEmpty():
            return entries
        filled = {
            name: F.when(row.isNotNull() & _is_unchanged(name), row[name]).otherwise(
                F.col(quoted(name))
            )
            for name in fields
        }
        whole = F.when(row.isNull(), change["unchanged"]).otherwise(F.array().cast("array<string>"))
        filled[CHANGE] = change.withField("unchanged", whole)
        entries = joined.withColumns(filled).select(*map(quoted, entries.columns))


def _history() -> WindowSpec:
    return Window.partitionBy(HASH, "_key").orderBy(*_IN_ORDER)


def _fields(entries: DataFrame) -> Sequence[str]:
    return [name for name in own_columns(entries) if name not in RECORD_COLUMNS]


def _is_unchanged(name: str) -> Column:
    return F.array_contains(F.col(CHANGE)["unchanged"], name)


def _with_unchanged_values(entries: DataFrame) -> DataFrame:
    """An event leaves out large values that did not change, so take those of the one before.

    An event that starts a row takes nothing from the earlier rows of its key.
    """
    change, so_far = F.col(CHANGE), _history().rowsBetween(Window.unboundedPreceding, 0)

    def last(value: Column, is_given: Column) -> Column:
        given = F.when(is_given | change["starts"], F.struct(value.alias("it")))
        return F.last(given, ignorenulls=True).over(so_far)["it"]

    fields = _fields(entries)
    values = {name: last(F.col(quoted(name)), ~_is_unchanged(name)) for name in fields}
    unknown = [
        F.when(~F.coalesce(last(~_is_unchanged(n), ~_is_unchanged(n)), F.lit(False)), n)
        for n in fields
    ]
    filled = change.withField("unchanged", F.array_compact(F.array(*unknown)))
    for name in ("old_key", "moved_at", "new_key", "position"):
        is_given = change[name].isNotNull()
        filled = filled.withField(name, last(change[name], is_given))
    return entries.withColumns(values | {CHANGE: filled})


def _truncated(entries: DataFrame, truncates: dict[str, int]) -> DataFrame:
    change, is_gone = F.col(CHANGE), F.lit(False)
    for topic, position in truncates.items():
        is_gone |= (F.col("_topic") == topic) & (change["position"] < position)
    deleted = change["deleted"] | F.coalesce(is_gone, F.lit(False))
    return entries.withColumn(CHANGE, change.withField("deleted", deleted))
