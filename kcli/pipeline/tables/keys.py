"""Chooses the key by which a sink is told of the rows that enter and leave a result."""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from kcli.pipeline.definition.ddl import quoted
from kcli.pipeline.errors import PipelineError
from kcli.pipeline.sinks.base import Sink, as_json
from kcli.pipeline.sinks.keyed import KeyedSink
from kcli.pipeline.spark.lineage import grouping_columns
from kcli.pipeline.tables.plans import UpperPlan, inlined

# The hash of the table's key, or of the group, that a row is made from. Null if it is not known.
SOURCE = "_kcli_source"
# The `_key` of the table's row that a row is made from.
SOURCE_KEY = "_kcli_key"
_KEY, _ONLY_ROW = "_key", "_row"


class ResultKey(NamedTuple):
    """`added` are the columns that the query did not select.

    With `is_source`, two rows have one key just when they have one SOURCE. With `is_whole_row`,
    any change to a row changes its key.
    """

    columns: Sequence[str]
    added: Sequence[str] = ()
    is_source: bool = False
    is_whole_row: bool = False

    def add_to(self, rows: DataFrame) -> DataFrame:
        if not self.added:
            return rows
        if not self.is_whole_row:
            return rows.withColumn(self.added[0], F.col(SOURCE_KEY) if self.is_source else F.lit(1))
        text = as_json([F.col(quoted(n)) for n in rows.columns if not n.startswith("_kcli_")])
        copy = F.row_number().over(Window.partitionBy(text, SOURCE).orderBy(text))
        key = F.concat_ws("#", text, SOURCE, F.nullif(copy, F.lit(1)))
        return rows.withColumn(self.added[0], key)


def key_as_text() -> Column:
    """`_key` for a sink that holds only text, where two keys of other bytes would become one."""
    key = F.col(_KEY)
    is_text = F.is_valid_utf8(key) & ~key.contains("\0") & ~key.startswith("\\x")
    return F.when(is_text, key).otherwise(F.concat(F.lit("\\x"), F.hex(key)))


def choose_key(
    rows: DataFrame, sink: Sink, upper: UpperPlan | None = None, table_key: Sequence[str] = ()
) -> ResultKey:
    """`upper` is the query's steps above one table, whose rows `table_key` tells apart."""
    names = [name.lower() for name in rows.columns]
    has_one_source = upper is not None and not upper.may_add_rows
    selected = None
    if upper is not None and has_one_source:
        selected = upper.selected(table_key) or upper.selected([_KEY])
    if sink.given_key:
        given = sink.columns_named(sink.given_key, rows)
        return ResultKey(given, is_source=set(given) == set(selected or ()))
    if selected:
        return ResultKey(selected, is_source=True)
    if has_one_source and _KEY not in names:
        return ResultKey([_KEY], [_KEY], is_source=True)
    if (groups := grouping_columns(inlined(rows))) is not None:
        return ResultKey(groups) if groups else ResultKey([_ONLY_ROW], [_ONLY_ROW])
    if isinstance(sink, KeyedSink):
        raise PipelineError(
            f"{sink.place}the sink needs a 'key': this query's rows are not one for each row of "
            "a table, or one for each group that it selects.",
            hint="Name the columns that tell its rows apart, as in key: [id].",
        )
    name = _ONLY_ROW if _KEY in names else _KEY
    return ResultKey([name], [name], is_whole_row=True)
