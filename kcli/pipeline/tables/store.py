"""Rows by key, in Parquet files in the checkpoint.

Each write adds a segment, whose entries replace older ones. Segments are sorted by a hash of the
key and have small pages, so that Parquet's page index finds a few keys without reading the rest.
"""

import json
import secrets
from collections.abc import Sequence
from functools import cached_property

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from kcli.pipeline.errors import PipelineError, spark_cause
from kcli.pipeline.spark.folders import hadoop_path
from kcli.pipeline.state.checkpoint import RESET
from kcli.pipeline.tables.journal import StoreState, TableJournal

HASH = "_kcli_hash"
VERSION = "_kcli_version"
FEW_KEYS = 10_000
_KEYS_IN_A_LIST = 100  # Spark makes a chain of ORs from a list, and Java recurses along it.
_MOST_SEGMENTS = 8
_PARQUET = {
    "parquet.page.row.count.limit": "256",
    # For each key that it looks for, Parquet copies the whole index of a row group.
    "parquet.block.row.count.limit": "32768",
    f"parquet.enable.dictionary#{HASH}": "false",
}


def working_session(spark: SparkSession) -> SparkSession:
    """A copy of a session, with the settings that lookups need."""
    copy = SparkSession(spark.sparkContext, spark._jsparkSession.cloneSession())
    copy.conf.set("spark.sql.parquet.pushdown.inFilterThreshold", _KEYS_IN_A_LIST)
    copy.conf.set("spark.sql.limit.initialNumPartitions", 1000)
    return copy


class Hashes:
    """The values in a DataFrame's one column: as a list if they are few, and else for a join."""

    def __init__(self, values: DataFrame) -> None:
        self.values = values.toDF("_kcli_wanted")

    @cached_property
    def few(self) -> list[int] | None:
        found = self.values.limit(FEW_KEYS + 1).collect()
        return None if len(found) > FEW_KEYS else sorted({value for (value,) in found})

    def mark(self, rows: DataFrame, column: str, name: str) -> DataFrame:
        """Add the column `name`, which says whether `column` is among them."""
        if self.few is not None:
            return rows.withColumn(name, F.expr(_is_among(column, self.few)))
        wanted = F.col("_kcli_wanted")
        joined = rows.join(self.values.distinct(), F.col(column) == wanted, "left")
        return joined.withColumn(name, wanted.isNotNull()).drop(wanted)


def _is_among(column: str, values: Sequence[int]) -> str:
    """A search tree of sorted `values`, so that a row or a row group meets only those near it."""
    if len(values) <= _KEYS_IN_A_LIST:
        return f"{column} IN ({', '.join(f'{n}L' for n in values)})" if values else "false"
    half = len(values) // 2
    lower = f"{column} < {values[half]}L AND {_is_among(column, values[:half])}"
    upper = f"{column} >= {values[half]}L AND {_is_among(column, values[half:])}"
    return f"({lower} OR {upper})"


def newest(entries: DataFrame, identity: Sequence[str]) -> DataFrame:
    order = Window.partitionBy(*identity).orderBy(F.desc(VERSION))
    ranked = entries.withColumn("_kcli_rank", F.row_number().over(order))
    return ranked.where("_kcli_rank = 1").drop("_kcli_rank")


def conformed(entries: DataFrame, schema: StructType) -> DataFrame:
    """Entries that were stored with other columns, with these."""
    try:
        return entries.to(schema)
    except AnalysisException as error:
        problem = f"The rows in the checkpoint do not fit the new columns: {spark_cause(error)}"
        raise PipelineError(problem, hint=RESET) from None


class Store:
    """Entries have HASH and the columns of `identity`. Changes count once the journal is saved.

    `is_needed` is false of an entry that only hides older ones.
    """

    def __init__(
        self,
        spark: SparkSession,
        journal: TableJournal,
        name: str,
        identity: Sequence[str],
        is_needed: Column,
    ) -> None:
        self._spark, self._journal = spark, journal
        self._identity, self._is_needed = identity, is_needed
        self.state = journal.state.stores.setdefault(name, StoreState())

    @property
    def locations(self) -> list[str]:
        return [self._journal.location(name) for name in self.state.segments]

    def everything(self) -> DataFrame:
        return newest(self.read(list(self.state.segments)), self._identity)

    def find(self, hashes: Hashes) -> DataFrame:
        entries = self.read(list(self.state.segments))
        if hashes.few is None:
            found = entries.join(hashes.values, F.col(HASH) == F.col("_kcli_wanted"), "semi")
        else:
            found = entries.where(_is_among(HASH, hashes.few)).coalesce(1)
        return newest(found, self._identity)

    def read(self, segments: Sequence[str], schema: str = "") -> DataFrame:
        reader = self._spark.read.schema(
            StructType.fromJson(json.loads(schema or self.state.schema))
        )
        return reader.parquet(*map(self._journal.location, segments))

    def add(self, entries: DataFrame, *, is_small: bool, rank: Column | None = None) -> str:
        """Return the new segment. Of two entries for one identity, that of `rank` 1 counts."""
        if len(self.state.segments) >= _MOST_SEGMENTS:
            self._merge()
        self.state.version += 2
        version = F.lit(self.state.version).cast("long")
        version = version if rank is None else version + rank
        return self._write(entries.withColumn(VERSION, version), is_small=is_small)

    def replace(self, entries: DataFrame) -> str:
        self.state.segments = {}
        return self.add(entries, is_small=False)

    def _merge(self) -> None:
        """Only segments of like size are merged, so an entry is rewritten a few times in all."""
        names, sizes = list(self.state.segments), list(self.state.segments.values())
        first = len(names) - 2
        while first and sizes[first - 1] <= 2 * sum(sizes[first:]):
            first -= 1
        merged = newest(self.read(names[first:]), self._identity)
        for name in names[first:]:
            del self.state.segments[name]
        kept = merged if first else merged.where(self._is_needed)
        self._write(kept, is_small=sum(sizes[first:]) < 4 << 20)

    def _write(self, entries: DataFrame, *, is_small: bool) -> str:
        name = f"segment-{secrets.token_hex(6)}"
        location = self._journal.location(name)
        if is_small:
            entries = entries.coalesce(1)
        else:  # Each file has a range of hashes, so that a key is looked for in one.
            files = int(self._spark.conf.get("spark.sql.shuffle.partitions") or 1)
            share = (F.shiftright(HASH, 32) + (1 << 31)) * files
            entries = entries.repartitionById(files, F.shiftright(share, 32).cast("int"))
        entries.sortWithinPartitions(HASH).write.options(**_PARQUET).parquet(location)
        path, configuration = hadoop_path(self._spark, location)
        size = path.getFileSystem(configuration).getContentSummary(path).getLength()
        self.state.segments[name], self.state.schema = size, entries.schema.toNullable().json()
        return name
