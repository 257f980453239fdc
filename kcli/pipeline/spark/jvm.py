"""The JVM's classes, once Spark has started.

Each is asked for by its full name. Given `jvm.org.apache`, Py4J would first search all of Spark's
jars for a class `org`, once for each package that it imports.
"""

from collections.abc import Iterable
from typing import Any

from pyspark import SparkContext


def java_class(name: str) -> Any:
    return getattr(SparkContext._jvm, name)


def sql_class(name: str) -> Any:
    return java_class(f"org.apache.spark.sql.{name}")


def catalyst(name: str) -> Any:
    return sql_class(f"catalyst.{name}")


def scala_seq(items: Iterable[Any] = ()) -> Any:
    return java_class("org.apache.spark.api.python.PythonUtils").toSeq(list(items))


def scala_none() -> Any:
    return java_class("scala.Option").empty()
