"""What Spark's plan of a query says about its rows."""

from collections.abc import Iterator, Sequence
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from kcli.pipeline.definition.ddl import quoted
from kcli.pipeline.errors import PipelineError, spark_cause
from kcli.pipeline.spark.jvm import catalyst, scala_none, scala_seq, sql_class

ORIGIN = "_kcli_origin"
ORIGIN_COLUMNS = ("_topic", "_partition", "_offset", "_timestamp")
# Steps that can make two rows of one record.
_MULTIPLYING = {"Expand", "Generate", "Join", "LateralJoin", "MapInArrow", "MapInPandas", "Union"}
_GROUPING = {"Aggregate", "Deduplicate", "DeduplicateWithinWatermark", "Distinct"}


def choose_mode(rows: DataFrame, modes: Sequence[str]) -> str:
    """Return the first of Spark's output modes that the query allows."""
    causes = []
    for mode in modes:
        try:
            output_mode = getattr(sql_class("streaming.OutputMode"), mode.title())()
            checker = catalyst("analysis.UnsupportedOperationChecker")
            checker.checkForStreaming(plan_of(rows), output_mode)
        except (PySparkException, Py4JJavaError) as error:
            causes.append(spark_cause(error))
        else:
            return mode
    raise PipelineError(f"Spark cannot stream this query: {causes[0]}")


def with_origin(rows: DataFrame, *more: str) -> DataFrame:
    """Add ORIGIN: the place of each row's record and `more` of its columns, if there is one."""
    names = [*ORIGIN_COLUMNS, *more]
    # Spark stores every column that enters a join of streams, so their number must stay as it is.
    if _joins_streams(plan_of(rows)):
        names = list(ORIGIN_COLUMNS)
        wide = _with_dropped(rows, names)
    elif (wide := _with_dropped(rows, names)) is None:
        flat = _flattened(rows)
        if (united := _with_origin_in_union(flat, more)) is not None:
            return united.select(*map(quoted, rows.columns), ORIGIN)
        wide = _with_dropped(flat, names)
    if wide is None:
        return with_origin(rows) if more else rows
    return wide.select(*map(quoted, rows.columns), F.struct(*names).alias(ORIGIN))


def _with_origin_in_union(rows: DataFrame, more: Sequence[str]) -> DataFrame | None:
    """Spark carries no column through UNION ALL, so each branch is given its own."""
    spark, above, plan = rows.sparkSession, [], plan_of(rows)
    while plan.nodeName() in ("Filter", "Project"):
        above.append(plan)
        plan = plan.child()
    if plan.nodeName() != "Union":
        return None
    try:
        branches = [with_origin(from_plan(spark, part), *more) for part in each(plan.children())]
        if not all(ORIGIN in branch.columns for branch in branches):
            return None
        plan = plan.withNewChildren(scala_seq([plan_of(branch) for branch in branches]))
        for step in reversed(above):
            plan = step.withNewChildren(scala_seq([plan]))
        return _with_dropped(from_plan(spark, plan), [ORIGIN])
    except PySparkException:  # Only the first branch needs names that tell its columns apart.
        return None


def _with_dropped(rows: DataFrame, names: Sequence[str]) -> DataFrame | None:
    """Return the rows with these columns, selected or not.

    To filter by a column that a SELECT dropped, Spark carries it up to the filter and drops it
    after. The plan under that filter is the one that we want.
    """
    try:
        probe = rows.where(F.struct(*names).isNotNull())
    except PySparkException:
        return None
    plan = plan_of(probe)
    while plan.nodeName() != "Filter":
        plan = plan.child()
    return from_plan(rows.sparkSession, plan.child())


def _flattened(rows: DataFrame) -> DataFrame:
    """Spark carries no column out of a subquery or a WITH, so take their walls away."""
    rule = catalyst("analysis.EliminateSubqueryAliases")
    return from_plan(rows.sparkSession, rule.apply(inlined_plan(rows)))


def _joins_streams(plan: Any) -> bool:
    joins = (step for step in steps(plan) if step.nodeName() == "Join")
    return any(join.left().isStreaming() and join.right().isStreaming() for join in joins)


def is_one_row_per_record(rows: DataFrame) -> bool:
    """Of duplicates, Spark keeps any one, and may keep another when it runs the batch again."""
    return not any(step.nodeName() in _MULTIPLYING | _GROUPING for step in steps(plan_of(rows)))


def is_grouped(rows: DataFrame) -> bool:
    return any(step.nodeName() in ("Aggregate", "Distinct") for step in steps(plan_of(rows)))


def grouping_columns(rows: DataFrame) -> list[str] | None:
    """The columns that tell groups, or deduplicated rows, apart; None if some are not selected."""
    plan = plan_of(rows)
    return None if (groups := _grouping(plan)) is None else selecting(plan, groups)


def selecting(plan: Any, groups: Sequence[set[int]]) -> list[str] | None:
    """The names of a plan's columns that are in `groups`; None unless each group has one."""
    selected = {id_of(column) for column in each(plan.output())}
    if not all(carriers & selected for carriers in groups):
        return None
    keys = set().union(*groups)
    return [column.name() for column in each(plan.output()) if id_of(column) in keys]


def _grouping(step: Any) -> list[set[int]] | None:
    """For each thing that a plan groups by, return the ids of the columns that carry it."""
    kind = step.nodeName()
    if kind == "Aggregate":
        results = each(step.aggregateExpressions())
        return [_carriers(results, [group]) for group in each(step.groupingExpressions())]
    if kind in _GROUPING:
        return [{id_of(key)} for key in each(step.output() if kind == "Distinct" else step.keys())]
    if kind in _MULTIPLYING or step.children().size() != 1:
        return None
    child = step.children().head()
    groups = _grouping(child)
    if groups is None or kind != "Project":
        return groups
    return carried(step, groups)


def carried(project: Any, groups: Sequence[set[int]]) -> list[set[int]]:
    """For each group of a projection's inputs, return the ids of the results that carry one."""
    results, inputs = each(project.projectList()), each(project.child().output())
    return [_carriers(results, [c for c in inputs if id_of(c) in group]) for group in groups]


def _carriers(results: Sequence[Any], values: Sequence[Any]) -> set[int]:
    return {id_of(result) for result in results if any(_keeps(result, value) for value in values)}


def _keeps(result: Any, value: Any) -> bool:
    """Whether results differ wherever values do. A label made from a window is taken to."""
    if value.nodeName() == "AttributeReference" and value.name() in ("window", "session_window"):
        aggregates = any(part.nodeName() == "AggregateExpression" for part in steps(result))
        return not aggregates and _inputs(result) == {id_of(value)}
    result, value = (e.child() if e.nodeName() == "Alias" else e for e in (result, value))
    if result.semanticEquals(value):
        return True
    to_text = result.nodeName() == "Cast" and result.dataType().typeName() == "string"
    return to_text and bool(result.child().semanticEquals(value))


def _inputs(expression: Any) -> set[int]:
    return {id_of(column) for column in each(expression.references().toSeq())}


def id_of(expression: Any) -> int:
    return int(expression.exprId().id())


def plan_of(rows: DataFrame) -> Any:
    return rows._jdf.queryExecution().analyzed()


def from_plan(spark: SparkSession, plan: Any) -> DataFrame:
    dataset = sql_class("classic.Dataset").ofRows(spark._jsparkSession, plan)
    return DataFrame(dataset, spark)


def inlined_plan(rows: DataFrame) -> Any:
    """The plan with each query of a WITH where it is used."""
    return catalyst("optimizer.InlineCTE")(True, False, False).apply(plan_of(rows))


def with_ids_of(old: Any, new: Any) -> Any:
    """The plan `new`, fit to stand in the place of `old`, whose columns it has."""
    pairs = zip(each(new.output()), each(old.output()), strict=True)
    return projection([alias(now, was.name(), was.exprId()) for now, was in pairs], new)


def projection(columns: Sequence[Any], plan: Any) -> Any:
    return catalyst("plans.logical.Project")(scala_seq(columns), plan)


def alias(value: Any, name: str, new_id: Any) -> Any:
    value, nothing = value.child() if value.nodeName() == "Alias" else value, scala_seq()
    return catalyst("expressions.Alias")(value, name, new_id, nothing, scala_none(), nothing)


def has_pattern(tree: Any, pattern: str) -> bool:
    """Whether a plan or an expression has a part of this `TreePattern`."""
    return bool(tree.containsPattern(getattr(catalyst("trees.TreePattern"), pattern)()))


def steps(tree: Any) -> Iterator[Any]:
    yield tree
    for child in each(tree.children()):
        yield from steps(child)


def each(sequence: Any) -> list[Any]:
    return [sequence.apply(index) for index in range(sequence.size())]
