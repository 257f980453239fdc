"""The files of a Parquet sink's folder, which all have one schema."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pyspark.errors import ArithmeticException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from kcli.pipeline.sinks.base import as_json, own_columns
from kcli.pipeline.sinks.widening import is_wider
from kcli.pipeline.spark.folders import hadoop_path, open_folder, parquet_reader, spark_location
from kcli.pipeline.spark.jvm import java_class


class ParquetFiles:
    """Names are relative to `path`. Drafts go in `aside`, which readers pass over."""

    def __init__(self, spark: SparkSession, path: str, aside: str) -> None:
        self._spark, self._path, self.aside = spark, path, aside
        self.folder = open_folder(path, spark)

    def data(self, under: str = "") -> list[str]:
        """The Parquet files that a reader would take, each run's in the order of their batches."""
        return sorted(self._walk(under), key=lambda name: name.rpartition("/")[2])

    def draft(self, rows: DataFrame, *by: str) -> list[str]:
        rows.write.mode("overwrite").partitionBy(*by).parquet(self._location(self.aside))
        return self.data(f"{self.aside}/")

    def remove(self, names: Sequence[str]) -> None:
        """Remove files, and the folders that they leave empty."""
        for name in names:
            self.folder.delete(name)
        for parent in {name.rpartition("/")[0] for name in names}:
            empty = parent
            while empty and not self.folder.names(empty):
                self.folder.delete(empty)
                empty = empty.rpartition("/")[0]

    def count(self, name: str) -> int:
        with self._footer(name) as reader:
            return int(reader.getRecordCount())

    def schema(self, name: str) -> StructType:
        return self._read([name]).schema

    def unlike(self, names: Sequence[str], schema: StructType) -> list[list[str]]:
        """The files that have another schema, in lists of those that are alike."""
        alike: dict[str, list[str]] = {}
        for name in names:
            with self._footer(name) as reader:
                written = reader.getFileMetaData().getSchema().toString()
            alike.setdefault(written, []).append(name)
        wanted = schema.simpleString()
        return [each for each in alike.values() if self.schema(each[0]).simpleString() != wanted]

    def fit(self, alike: Sequence[str], schema: StructType) -> bool:
        """Whether these files could have `schema` with no value lost or changed."""
        rows = self._read(alike)
        if not is_wider(rows.schema, schema):
            return False
        if is_wider(rows.schema, schema, by_fields_only=True):
            return True
        back = rows.to(schema.toNullable()).to(rows.schema)
        before, after = (each.select(as_json(own_columns(each))) for each in (rows, back))
        try:
            return before.exceptAll(after).isEmpty()
        except ArithmeticException:
            return False

    def rewrite(self, name: str, schema: StructType) -> None:
        """The file keeps its name, so a crash or a replay doubles nothing."""
        (draft,) = self.draft(self._read([name]).to(schema.toNullable()).coalesce(1))
        self.folder.move(draft, name)

    def _walk(self, under: str) -> Iterator[str]:
        for name in self.folder.names(under):
            if name.startswith((".", "_")):
                continue
            if "=" in name:
                yield from self._walk(f"{under}{name}/")
            elif name.endswith(".parquet"):
                yield under + name

    def _read(self, names: Sequence[str]) -> DataFrame:
        reader = parquet_reader(self._spark).option("recursiveFileLookup", True)
        return reader.parquet(*map(self._location, names))

    def _location(self, name: str) -> str:
        return spark_location(self._path, name)

    @contextmanager
    def _footer(self, name: str) -> Iterator[Any]:
        path = hadoop_path(self._spark, self._location(name))
        file = java_class("org.apache.parquet.hadoop.util.HadoopInputFile").fromPath(*path)
        reader = java_class("org.apache.parquet.hadoop.ParquetFileReader").open(file)
        try:
            yield reader
        finally:
            reader.close()
