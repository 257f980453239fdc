"""SQL in which each topic is a table."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from kcli.errors import did_you_mean
from kcli.pipeline import reading
from kcli.pipeline.ddl import quoted
from kcli.pipeline.errors import PipelineError
from kcli.pipeline.inference import infer_schema, take_sample
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.results import Result, collect
from kcli.pipeline.source import Source
from kcli.pipeline.sql_text import possible_names, tokens

_SHOW_TABLES = re.compile(r"show (tables|topics)[ ;]*", re.IGNORECASE)


def query(text: str, kafka: Kafka, launch: Callable[[], SparkSession], limit: int | None) -> Result:
    topics = [name for name in kafka.admin.topics.find() if not name.startswith("__")]
    if _SHOW_TABLES.fullmatch(" ".join(tokens(text))):
        return Result([("topic", "string")], [f'{{"topic":"{name}"}}' for name in topics])
    sources = [described(Source(name, topic=name), kafka) for name in _mentioned(text, topics)]
    spark = launch()
    for source in sources:
        reading.snapshot(spark, kafka, source).createOrReplaceTempView(quoted(source.name))
    try:
        rows = spark.sql(text)
    except Exception as error:
        _explain_missing_topic(error, text, topics)
        raise
    return collect(rows if limit is None else rows.limit(limit), sources)


def described(source: Source, kafka: Kafka, *, or_text: bool = True) -> Source:
    """Give a source the schema that its records show. If most are not JSON objects, it is text."""
    values, is_everything = take_sample(kafka, kafka.require(source))
    schema = infer_schema(source, values, widen=not is_everything)
    objects = sum(value.lstrip().startswith(b"{") for value in values)
    if or_text and (not schema or 2 * objects < len(values)):
        return replace(source, format="text")
    if not schema:
        raise PipelineError(f"'{source.name}' has no record to infer a schema from.")
    return replace(source, schema=schema)


def _mentioned(text: str, topics: Collection[str]) -> list[str]:
    """Any word might be a table. Like SQL, ignore case, unless two topics differ only in it."""
    folded = {name.lower(): name for name in topics}
    named = (word if word in topics else folded.get(word.lower()) for word in possible_names(text))
    return list(dict.fromkeys(filter(None, named)))


def _explain_missing_topic(error: Exception, text: str, topics: Collection[str]) -> None:
    for name in topics:
        if not name.isidentifier() and re.search(rf"(?i:from|join)\s+{re.escape(name)}\b", text):
            raise PipelineError(f"The topic '{name}' needs backticks in SQL: `{name}`.") from None
    if isinstance(error, AnalysisException) and error.getCondition() == "TABLE_OR_VIEW_NOT_FOUND":
        name = (error.getMessageParameters() or {}).get("relationName", "").replace("`", "")
        hint = did_you_mean(name, topics, quote="'") or "SHOW TABLES lists the topics."
        raise PipelineError(f"There is no topic '{name}'.", hint=hint) from None
