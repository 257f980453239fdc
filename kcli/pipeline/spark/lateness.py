"""Event time inside Spark's plans: which rows a query cannot take, and what it has seen.

Spark drops late rows deep in its operators, and tells only how many groups they made. So a source
leaves the same rows out first, by a bound that the driver moves between batches.
"""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from kcli.pipeline.definition.source import Watermark
from kcli.pipeline.spark.jvm import catalyst, java_class, scala_seq, sql_class
from kcli.pipeline.spark.lineage import each, id_of, inlined_plan, plan_of

OBSERVATION_PREFIX = "kcli "
NEVER = -(1 << 62)
_LATE_BEFORE, _CLOCK = "_kcli_late_before", "_kcli_clock"
_DELAY, _WINDOW = "spark.watermarkDelayMs", "spark.timeWindow"
_STATEFUL = {
    "Aggregate",
    "Deduplicate",
    "DeduplicateWithinWatermark",
    "Distinct",
    "FlatMapGroupsInPandasWithState",
    "FlatMapGroupsWithState",
    "TransformWithState",
    "TransformWithStateInPySpark",
}
# Steps that hand on a column of a stream's rows as it is, and in the same batch.
_PASSING = {
    "Deduplicate",
    "Filter",
    "Generate",
    "Join",
    "Project",
    "Repartition",
    "RepartitionByExpression",
    "ResolvedHint",
    "SubqueryAlias",
    "Union",
    "View",
}
_ANY_TIME_US = 1 << 50


class TimeBounds(NamedTuple):
    """What one batch judges times by."""

    late_before_ms: int
    clock_ms: int


class Windows(NamedTuple):
    """Time windows, of which one ends at `an_end_ms`."""

    an_end_ms: int
    slide_ms: int
    size_ms: int

    def last_end(self, until_ms: int) -> int:
        return until_ms - (until_ms - self.an_end_ms) % self.slide_ms


class Lateness:
    """How a query treats the old rows of one source.

    Each step that closes its state by the watermark is in `steps`: as its windows, or else None.
    """

    def __init__(self, bound: Any) -> None:
        self._bound = bound
        self.steps: list[Windows | None] = []

    @property
    def margin_ms(self) -> int:
        """Except in windows, Spark takes a row that is exactly at the watermark to be late."""
        return int(None in self.steps)

    def late_before(self, watermark_ms: int) -> int:
        ends = (step.last_end(watermark_ms) if step else watermark_ms + 1 for step in self.steps)
        return max(ends, default=NEVER)

    def closing(self, time_ms: int) -> int:
        """The watermark that closes all that a row of this time is part of."""
        ends = (step.last_end(time_ms + step.size_ms) for step in self.steps if step)
        return max(ends, default=time_ms)

    def hold_to(self, watermark_ms: int) -> None:
        """For the batches that are planned from now on."""
        self._bound.setTime(self.late_before(watermark_ms))


class WatermarkUses(NamedTuple):
    """`sources` are by name. `others` are the ids of the watermarks that are no source's."""

    sources: dict[str, Lateness]
    others: set[str]


def with_bounds(records: DataFrame, bounds: TimeBounds | None) -> DataFrame:
    late_before_ms, clock_ms = bounds or (NEVER, time.time_ns() // 1_000_000)
    return records.withColumns({_LATE_BEFORE: F.lit(late_before_ms), _CLOCK: F.lit(clock_ms)})


def new_bound() -> Any:
    return java_class("java.util.Date")(NEVER)


def with_moving_bounds(records: DataFrame, bound: Any) -> DataFrame:
    """The bound is an object in the plan, read anew for each batch. The clock is the batch's."""
    long_type, nothing = sql_class("types.DataTypes").LongType, scala_seq()
    target = catalyst("expressions.Literal").fromObject(bound)
    value = catalyst("expressions.objects.Invoke")(
        target, "getTime", long_type, nothing, nothing, False, False, True
    )
    records = records.withColumn(_CLOCK, F.unix_millis(F.current_timestamp()))
    column = Column(sql_class("classic.ExpressionUtils").column(value))
    return records.withColumn(_LATE_BEFORE, column)


def is_late(event_time: Column) -> Column:
    return F.unix_millis(event_time) < F.col(_LATE_BEFORE)


def is_far_ahead(event_time: Column, watermark: Watermark) -> Column:
    return F.unix_millis(event_time) - F.col(_CLOCK) > watermark.ahead_ms


def survey(rows: DataFrame, mode: str) -> WatermarkUses:
    found = WatermarkUses({}, set())
    for step, user in _watermarks(inlined_plan(rows), None):
        bounds = {source_name(seen): _bound_under(seen) for seen, _ in origins(step)}
        if not bounds or any(bound is None for bound in bounds.values()):
            found.others.add(str(step.nodeId()))
            continue
        for name, bound in bounds.items():
            lateness = found.sources.setdefault(name, Lateness(bound))
            if user is not None:
                lateness.steps += _closings(user, mode)
    return found


def origins(watermark: Any) -> list[tuple[Any, str]]:
    """The sources' observations and columns that a watermark is on. A derived time has none."""
    return _origins(watermark.child(), id_of(watermark.eventTime()))


def observation_under(step: Any) -> Any:
    """A source's observation if `step` is the last of its decoding, and else None."""
    for kind in ("Project", "Project", "Filter"):
        if step.nodeName() != kind:
            return None
        step = step.child()
    is_ours = step.nodeName() == "CollectMetrics" and step.name().startswith(OBSERVATION_PREFIX)
    return step if is_ours else None


def source_name(observation: Any) -> str:
    return str(observation.name().removeprefix(OBSERVATION_PREFIX))


def has_dropped_rows(execution: Any) -> bool:
    """Whether Spark itself has left late rows out of a batch that it has read."""
    counts = (
        s.metrics().get("numRowsDroppedByWatermark") for s in _steps(execution.executedPlan())
    )
    return any(count.isDefined() and count.get().value() > 0 for count in counts)


def has_state(rows: DataFrame) -> bool:
    return any(map(_is_stateful, _steps(plan_of(rows))))


def take_newest(execution: Any) -> dict[str, int]:
    """For each watermark that met rows, return their newest time less its delay.

    Spark is left with none, and so does not move the watermark itself.
    """
    found = {}
    for step in _steps(execution.executedPlan()):
        if step.nodeName() == "EventTimeWatermark":
            times = step.eventTimeStats()
            if times.value().count():
                found[str(step.nodeId())] = times.value().max() - step.delayMs()
            times.reset()
    return found


def _watermarks(step: Any, user: Any) -> Iterator[tuple[Any, Any]]:
    """Each watermark in a plan, with the first step after it that keeps state."""
    if step.nodeName() == "EventTimeWatermark":
        yield step, user
    user = step if _is_stateful(step) else user
    for child in each(step.children()):
        yield from _watermarks(child, user)


def _is_stateful(step: Any) -> bool:
    if step.nodeName() not in _STATEFUL | {"Join"}:
        return False
    return all(child.isStreaming() for child in each(step.children()))


def _origins(step: Any, column: int) -> list[tuple[Any, str]]:
    columns, kind = each(step.output()), step.nodeName()
    ids = [id_of(output) for output in columns]
    if column not in ids or kind not in _PASSING:
        return []
    index, inputs = ids.index(column), each(step.children())
    if (observation := observation_under(step)) is not None:
        return [(observation, columns[index].name())]
    if kind == "Union":
        found = [_origins(part, id_of(part.output().apply(index))) for part in inputs]
        return [origin for some in found for origin in some] if all(found) else []
    if kind == "Project" and (value := step.projectList().apply(index)).nodeName() == "Alias":
        if value.child().nodeName() != "AttributeReference":
            return []
        column = id_of(value.child())
    streams = [part for part in inputs if part.isStreaming()]
    return _origins(streams[0], column) if len(streams) == 1 else []


def _bound_under(observation: Any) -> Any:
    step = observation.child()
    while step.nodeName() == "Project":
        last = step.projectList().last()
        if last.nodeName() == "Alias" and last.name() == _LATE_BEFORE:
            return last.child().targetObject().value()
        step = step.child()
    return None


def _closings(step: Any, mode: str) -> list[Windows | None]:
    if step.nodeName() != "Aggregate":
        inputs = (c for child in each(step.children()) for c in each(child.output()))
        return [None] if any(_has(column, _DELAY) for column in inputs) else []
    times = [group for group in each(step.groupingExpressions()) if _has(group, _DELAY)]
    return [] if mode == "complete" else [_windows(step, group) for group in times]


def _windows(aggregate: Any, group: Any) -> Windows | None:
    """Spark has turned `window` into arithmetic, so this tries it on one time."""
    if not _has(group, _WINDOW):
        return None
    for step in _steps(aggregate.child()):
        if step.nodeName() == "Expand" and step.output().head().exprId() == group.exprId():
            formulas = [projection.head() for projection in each(step.projections())[:2]]
        elif step.nodeName() == "Project" and _defines(step.projectList().head(), group):
            formulas = [step.projectList().head().child()]
        else:
            continue
        if formulas[0].nodeName() != "CreateNamedStruct":
            return None
        (start, end), *earlier = (_try(formula) for formula in formulas)
        slide = start - earlier[0][0] if earlier else end - start
        return None if slide % 1000 else Windows(end // 1000, slide // 1000, (end - start) // 1000)
    return None


def _try(window: Any) -> tuple[int, int]:
    inputs = window.references().toSeq()
    projection = catalyst("expressions.InterpretedProjection")(scala_seq([window]), inputs)
    row = catalyst("InternalRow").fromSeq(scala_seq([_ANY_TIME_US]))
    result = projection.apply(row).getStruct(0, 2)
    return result.getLong(0), result.getLong(1)


def _defines(expression: Any, column: Any) -> bool:
    return bool(expression.nodeName() == "Alias" and expression.exprId() == column.exprId())


def _has(column: Any, mark: str) -> bool:
    return bool(column.nodeName() == "AttributeReference" and column.metadata().contains(mark))


def _steps(plan: Any) -> Iterator[Any]:
    yield plan
    name = plan.nodeName()
    if name == "AdaptiveSparkPlan":
        yield from _steps(plan.executedPlan())
    elif name.endswith("QueryStage"):
        yield from _steps(plan.plan())
    for child in each(plan.children()):
        yield from _steps(child)
