"""The rows of a query that ends, as lines of JSON."""

import warnings
from collections.abc import Iterator, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from kcli.pipeline.definition.source import Source
from kcli.pipeline.errors import PipelineWarning
from kcli.pipeline.sinks.base import as_json
from kcli.pipeline.sources.reading import count_left_out
from kcli.pipeline.sql.printing import Answer


def collect(rows: DataFrame, sources: Sequence[Source]) -> Answer:
    """The query runs as its lines are read."""
    columns = [(field.name, field.dataType.simpleString()) for field in rows.schema]
    if not columns:  # It was a command, and has run.
        return Answer([], [])
    numbered = rows.toDF(*(f"c{index}" for index in range(len(columns))))
    named = [F.col(f"c{index}").alias(name) for index, name in enumerate(rows.columns)]
    return Answer(columns, _lines(numbered.select(as_json(named)), sources))


def _lines(documents: DataFrame, sources: Sequence[Source]) -> Iterator[str]:
    yield from (line for (line,) in documents.toLocalIterator(True))
    for source in sources:
        if count := count_left_out(documents._jdf.queryExecution(), source):
            message = f"Records of '{source.name}' left out as they cannot be decoded: {count:,}."
            warnings.warn(message, PipelineWarning, stacklevel=1)
