"""A DataFrame of Parquet files that are chosen anew each time Spark plans a query.

Spark plans each batch of a stream, but lists the files of a plain DataFrame only once.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from pyspark.java_gateway import ensure_callback_server_started
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from kcli.pipeline.spark.jvm import scala_none, sql_class
from kcli.pipeline.spark.lineage import from_plan


def live_files(
    spark: SparkSession, schema: StructType, locations: Callable[[], Sequence[str]]
) -> DataFrame:
    ensure_callback_server_started(spark.sparkContext._gateway)  # type: ignore[no-untyped-call]
    nothing = scala_none()
    relation = sql_class("execution.datasources.v2.DataSourceV2Relation")
    return from_plan(spark, relation.create(_LiveFiles(spark, schema, locations), nothing, nothing))


class _LiveFiles:
    """Spark's `Table`, whose methods the JVM calls. All but the scan are an empty table's."""

    class Java:
        implements: ClassVar = ["org.apache.spark.sql.connector.catalog.SupportsRead"]

    def __init__(
        self, spark: SparkSession, schema: StructType, locations: Callable[[], Sequence[str]]
    ) -> None:
        self._locations = locations
        self._schema = spark._jsparkSession.parseDataType(schema.json())
        self._empty = self._table([])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._empty, name)

    def equals(self, other: object) -> bool:
        return other is self

    def newScanBuilder(self, options: Any) -> Any:
        return self._table(self._locations()).newScanBuilder(options)

    def _table(self, locations: Sequence[str]) -> Any:
        options = sql_class("util.CaseInsensitiveStringMap")({"paths": json.dumps(locations)})
        source = sql_class("execution.datasources.v2.parquet.ParquetDataSourceV2")()
        return source.getTable(options, self._schema)
