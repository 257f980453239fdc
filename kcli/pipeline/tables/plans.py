"""Takes a query's plan apart, so that its upper steps can run on just the rows that changed."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from kcli.pipeline.spark.jvm import catalyst, scala_seq
from kcli.pipeline.spark.lineage import (
    alias,
    carried,
    each,
    from_plan,
    has_pattern,
    id_of,
    inlined_plan,
    plan_of,
    projection,
    selecting,
    steps,
)

GROUP = "_kcli_group"
_NAMING = {"SubqueryAlias", "View", "ResolvedHint"}
# Steps whose result for a row does not depend on other rows.
_BY_ROW = _NAMING | {"Project", "Filter", "Generate", "Repartition", "RepartitionByExpression"}
_CHOOSING = {"Filter", "GlobalLimit", "LocalLimit", "Offset"}
_BY_RANK = _CHOOSING | {"Sort", "Window"}
_KEEPS_A_SIDE = {"Inner": (0, 1), "Cross": (0, 1), "RightOuter": (1,)}
_KEEPS_A_SIDE |= dict.fromkeys(("LeftOuter", "LeftSemi", "LeftAnti"), (0,))
# What differs in each run's plan of one query: ids, addresses, and the seeds of random functions.
_UNSTABLE = re.compile(
    r"#\d+|(?<=\w)@[0-9a-f]{5,8}\b(?![.@])|(?<=lambda )\w+|(?<=CTERelation[DR]ef )\d+"
    r"|\b(?:randn?|Some)\(-?\d{10,}\)"
)


class UpperPlan:
    """The steps from `base` up to a query's result, each with the index of its input."""

    def __init__(self, spark: SparkSession, path: Sequence[tuple[Any, int]], base: Any) -> None:
        self._spark, self._path, self.base = spark, path, base
        self._kinds = {step.nodeName() for step, _ in path}

    @property
    def is_by_row(self) -> bool:
        """Whether only a change to a row of `base` changes what is made from it."""
        if not self._kinds <= _BY_ROW:
            return False
        top = self._path[-1][0] if self._path else self.base
        filters = [step for step, _ in self._path if step.nodeName() == "Filter"]
        by_the_clock = any(has_pattern(step, "CURRENT_LIKE") for step in filters)
        return not by_the_clock and not has_pattern(top, "PLAN_EXPRESSION")

    @property
    def may_add_rows(self) -> bool:
        return bool(self._kinds & {"Join", "Generate"})

    def lets_rows_leave(self, key: Sequence[str]) -> bool:
        """Whether a row that is made from a group of `base`, an aggregate, can lose its place."""
        groups = each(self.base.groupingExpressions())
        # Two sessions become one when a record falls between them.
        is_session = any(
            g.nodeName() == "AttributeReference" and g.name() == "session_window" for g in groups
        )
        if is_session or self._kinds & (_BY_RANK - {"Filter", "Sort"}):
            return True
        top, results = self.base, each(self.base.aggregateExpressions())
        varying = {id_of(r) for r in results if has_pattern(r, "AGGREGATE_EXPRESSION")}
        for top, _ in self._path:
            if top.nodeName() == "Project":
                varying = {id_of(r) for r in each(top.projectList()) if _uses(r) & varying}
            elif top.nodeName() in ("Filter", "Join", "Generate") and _uses(top) & varying:
                return True
        names = [name.lower() for name in key]
        return any(id_of(c) in varying and c.name().lower() in names for c in each(top.output()))

    def groups(self) -> DataFrame:
        """The rows of `base`, an aggregate, and then what each is grouped by.

        What the steps do not use is null, so that Spark keeps the state of the whole query.
        """
        spark, base = self._spark, self.base
        used = {id_of(c) for c in each((self._path[-1][0] if self._path else base).output())}
        for step, _ in reversed(self._path):
            parts = each(step.projectList()) if step.nodeName() == "Project" else None
            parts = [step] if parts is None else [part for part in parts if id_of(part) in used]
            used = used.union(*map(_uses, parts))
        results = [
            result
            if id_of(result) in used
            else catalyst("expressions.Literal").create(None, result.dataType())
            for result in each(base.aggregateExpressions())
        ]
        named = {f"_kcli_result{n}": result for n, result in enumerate(results)}
        named |= {f"{GROUP}{n}": group for n, group in enumerate(each(base.groupingExpressions()))}
        new_id = catalyst("expressions.NamedExpression").newExprId
        columns = scala_seq(alias(value, name, new_id()) for name, value in named.items())
        wider = catalyst("plans.logical.Aggregate")(
            base.groupingExpressions(), columns, base.child(), base.hint()
        )
        return from_plan(spark, wider)

    def selected(self, names: Sequence[str]) -> list[str] | None:
        """The result's names for these columns of `base`; None if some are not selected."""
        columns, top = each(self.base.output()), self.base
        groups = [{id_of(c) for c in columns if c.name() == name} for name in names]
        for top, _ in self._path:
            groups = carried(top, groups) if top.nodeName() == "Project" else groups
        return selecting(top, groups)

    def over(self, rows: DataFrame, *, keep_all: bool = False) -> DataFrame:
        """Run the steps on `rows`: `base`'s columns, and then any more to carry to the result."""
        plan = plan_of(rows)
        given, wanted = each(plan.output()), each(self.base.output())
        extra, pairs = given[len(wanted) :], zip(given, wanted, strict=False)
        renamed = [alias(new, old.name(), old.exprId()) for new, old in pairs]
        plan = projection(renamed + extra, plan)
        for step, index in self._path:
            kind = step.nodeName()
            if kind == "Project":
                plan = projection(each(step.projectList()) + extra, plan)
            elif kind not in _NAMING and not (keep_all and kind in _CHOOSING):
                plan = _with_input(step, index, plan)
        return from_plan(rows.sparkSession, plan)


def reads(rows: DataFrame, table_alias: str) -> bool:
    """A plan's text also has its subqueries."""
    return f"SubqueryAlias {table_alias}\n" in _text(plan_of(rows))


def above_table(rows: DataFrame, table_alias: str) -> UpperPlan | None:
    """The query, if each row of its result is made from one row of this table."""
    return _above(
        rows, lambda step: step.nodeName() == "SubqueryAlias" and step.alias() == table_alias
    )


def above_groups(rows: DataFrame) -> UpperPlan | None:
    """What a stream's query does with the groups of its aggregate."""
    return _above(rows, lambda step: step.nodeName() == "Aggregate")


def chooses_groups(rows: DataFrame) -> bool:
    """Whether a stream's query has a filter or a limit anywhere above an aggregate."""
    return any(s.nodeName() in _CHOOSING and _has_groups(s) for s in steps(inlined_plan(rows)))


def inlined(rows: DataFrame) -> DataFrame:
    return from_plan(rows.sparkSession, inlined_plan(rows))


def reading_everything(rows: DataFrame) -> DataFrame:
    """Spark stops reading a batch once a LIMIT has its rows. A shuffle below it reads the rest."""
    spark, plan = rows.sparkSession, plan_of(rows)

    def drained(step: Any) -> Any:
        if not step.isStreaming() or not has_pattern(step, "LIMIT"):
            return step
        inputs = [drained(child) for child in each(step.children())]
        # A sort reads everything, and is only allowed on all the groups of an aggregate.
        if step.nodeName() == "LocalLimit" and not _has_groups(step):
            inputs = [plan_of(from_plan(spark, inputs[0]).repartition(1))]
        return step.withNewChildren(scala_seq(inputs))

    return from_plan(spark, drained(inlined_plan(rows))) if has_pattern(plan, "LIMIT") else rows


def digest(rows: DataFrame, *more: object) -> str:
    """Differs for queries that differ, and is the same for one query in another run."""
    plan = plan_of(rows)
    parts = [_UNSTABLE.sub("", _text(plan)), *more, *_python_code(plan)]
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def _python_code(tree: Any) -> Iterator[int]:
    """`tree` is a plan or an expression."""
    if not has_pattern(tree, "PYTHON_UDF"):
        return
    if tree.nodeName() == "PythonUDF":
        yield tree.func().command().hashCode()
    is_plan = tree.getClass().getName().startswith("org.apache.spark.sql.catalyst.plans.")
    for part in each(tree.children()) + (each(tree.expressions()) if is_plan else []):
        yield from _python_code(part)


def _above(rows: DataFrame, is_base: Callable[[Any], bool]) -> UpperPlan | None:
    step, path = inlined_plan(rows), []
    while not is_base(step):
        if (index := _main_input(step)) is None:
            return None
        path.append((step, index))
        step = step.children().apply(index)
    return UpperPlan(rows.sparkSession, path[::-1], step)


def _main_input(step: Any) -> int | None:
    """The input that each of a step's rows comes from. A stream may be joined with fixed rows."""
    if step.nodeName() in _BY_ROW | _BY_RANK:
        return 0
    if step.nodeName() != "Join":
        return None
    streams = [index for index, side in enumerate(each(step.children())) if side.isStreaming()]
    is_kept = len(streams) == 1 and streams[0] in _KEEPS_A_SIDE.get(step.joinType().toString(), ())
    return streams[0] if is_kept else None


def _has_groups(plan: Any) -> bool:
    return any(step.nodeName() == "Aggregate" and step.isStreaming() for step in steps(plan))


def _uses(tree: Any) -> set[int]:
    return {id_of(column) for column in each(tree.references().toSeq())}


def _with_input(step: Any, index: int, new: Any) -> Any:
    inputs = each(step.children())
    inputs[index] = new
    return step.withNewChildren(scala_seq(inputs))


def _text(plan: Any) -> str:
    return str(plan.treeString(False, False, 1 << 30, False, False))
