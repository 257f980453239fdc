"""Applies a file's SQL or Python function to its sources."""

import contextlib
import inspect
import runpy
import sys
import threading
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path

from pyspark import cloudpickle
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from kcli.pipeline.definition import sql_text
from kcli.pipeline.definition.ddl import quoted
from kcli.pipeline.definition.spellings import RECORD_COLUMNS
from kcli.pipeline.errors import PipelineError, explained, from_spark, spark_cause
from kcli.pipeline.plan import Transform
from kcli.pipeline.spark.folders import hadoop_path

# Views, the working directory and `sys.path` are shared by a program's pipelines.
_ONE_AT_A_TIME = threading.RLock()


def apply(spark: SparkSession, transform: Transform, tables: Mapping[str, DataFrame]) -> DataFrame:
    with _ONE_AT_A_TIME, _working_in(spark, transform.folder):
        with explained(about=transform.place):
            for name, table in tables.items():
                table.createOrReplaceTempView(quoted(name))
            if transform.sql:
                return without_clashes(_query(spark, transform, tables))
        if transform.file is not None:
            return without_clashes(_call(transform, tables))
    (table,) = tables.values()
    return table.drop(*RECORD_COLUMNS)


def without_clashes(rows: DataFrame) -> DataFrame:
    """A join of whole sources has the record's columns of each, and no one record."""
    names = rows.columns
    return rows.drop(*RECORD_COLUMNS) if all(names.count(c) > 1 for c in RECORD_COLUMNS) else rows


@contextlib.contextmanager
def _working_in(spark: SparkSession, folder: Path) -> Iterator[None]:
    """Have Spark look in `folder` for the files that a query names."""
    path, configuration = hadoop_path(spark, f"file://{folder}")
    files = path.getFileSystem(configuration)
    before = files.getWorkingDirectory()
    files.setWorkingDirectory(path)
    try:
        yield
    finally:
        files.setWorkingDirectory(before)


def _query(spark: SparkSession, transform: Transform, tables: Mapping[str, DataFrame]) -> DataFrame:
    finished, rest = sql_text.split(transform.sql)
    statements = [*finished, rest] if rest else finished
    sql = statements[0] if len(statements) == 1 else transform.sql
    # Spark would carry out a command at once, even for `check`.
    spark._jsparkSession.sessionState().sqlParser().parseQuery(sql)
    try:
        return spark.sql(sql)
    except AnalysisException as error:
        if error.getCondition() != "TABLE_OR_VIEW_NOT_FOUND":
            raise
        name = (error.getMessageParameters() or {}).get("relationName", "").replace("`", "")
        raise PipelineError(
            f"{transform.place}the table '{name}' is not among the sources: {', '.join(tables)}."
        ) from None


def _call(transform: Transform, tables: Mapping[str, DataFrame]) -> DataFrame:
    """Sources go to parameters of their names if there are such, and else in the file's order."""
    assert transform.file is not None
    if str(transform.file.parent) not in sys.path:
        sys.path.insert(0, str(transform.file.parent))
    try:
        imported = set(sys.modules)
        function = runpy.run_path(str(transform.file))[transform.function]
        _send_to_executors(set(sys.modules) - imported, transform.file.parent)
        by_name = tables.keys() <= inspect.signature(function).parameters.keys()
        rows = function(**tables) if by_name else function(*tables.values())
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(transform.file)]
        place = f"{transform.file}:{lines[-1]}: " if lines else transform.place
        cause = spark_cause(error) if from_spark(error) else f"{type(error).__name__}: {error}"
        raise PipelineError(place + cause) from None
    if not isinstance(rows, DataFrame):
        problem = f"{transform.function} returned {type(rows).__name__}, not a DataFrame."
        raise PipelineError(transform.place + problem)
    return rows


def _send_to_executors(modules: set[str], folder: Path) -> None:
    """They cannot import the modules beside a function's file, so those travel with its UDFs."""
    for name in modules:
        file = Path(getattr(sys.modules[name], "__file__", None) or "")
        if file == folder / f"{name}.py" or folder / name.partition(".")[0] in file.parents:
            cloudpickle.register_pickle_by_value(sys.modules[name])  # type: ignore[no-untyped-call]
