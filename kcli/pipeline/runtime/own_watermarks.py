"""Gives a source the watermark that a query sets on one of its columns, with `withWatermark`.

Only the source's decoding is replaced. Its reader, the query's steps and their columns stay as they
are, and so does the state in a checkpoint.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pyspark.sql import DataFrame

from kcli.pipeline.definition.source import Source, Watermark
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.sources import reading
from kcli.pipeline.sources.decoding import PARSED
from kcli.pipeline.spark import lateness
from kcli.pipeline.spark.jvm import catalyst, scala_seq
from kcli.pipeline.spark.lineage import (
    each,
    from_plan,
    has_pattern,
    inlined_plan,
    plan_of,
    steps,
    with_ids_of,
)


def moved_to_sources(
    rows: DataFrame, sources: Sequence[Source], kafka: Kafka
) -> tuple[DataFrame, Sequence[Source]]:
    spark, plan = rows.sparkSession, inlined_plan(rows)
    wanted = _wanted(plan, {s.name for s in sources if not s.watermark})
    if not wanted:
        return rows, sources
    timed = {s.name: replace(s, watermark=wanted[s.name]) for s in sources if s.name in wanted}
    bounds = {name: lateness.new_bound() for name in timed}

    def decoded_anew(step: Any) -> Any:
        old = lateness.observation_under(step)
        if old is None or (name := lateness.source_name(old)) not in timed:
            return None
        records = next(s for s in steps(old) if PARSED not in s.schema().fieldNames())
        new = reading.timed_rows(from_plan(spark, records), kafka, timed[name], bounds[name])

        def as_before(part: Any) -> Any:
            """Spark takes two observations of one name only if they are of one DataFrame."""
            if part.nodeName() != "CollectMetrics":
                return None
            return part.copy(part.name(), part.metrics(), part.child(), old.dataframeId())

        return with_ids_of(step, _replaced(plan_of(new), as_before))

    moved = from_plan(spark, _replaced(plan, decoded_anew))
    return moved, [timed.get(source.name, source) for source in sources]


def _wanted(plan: Any, untimed: set[str]) -> dict[str, Watermark]:
    """By source. There are none unless each use of those sources has one, on the same column."""
    if not has_pattern(plan, "EVENT_TIME_WATERMARK"):
        return {}
    found: dict[str, list[Watermark]] = {}
    uses: Counter[str] = Counter()
    for step in steps(plan):
        if step.nodeName() == "CollectMetrics":
            uses[lateness.source_name(step)] += 1
        elif step.nodeName() == "EventTimeWatermark":
            delay_ms = catalyst("plans.logical.EventTimeWatermark").getDelayMs(step.delay())
            for observation, column in lateness.origins(step):
                if (name := lateness.source_name(observation)) in untimed:
                    found.setdefault(name, []).append(Watermark(column, delay_ms))
    for name, marks in found.items():
        if len(marks) != uses[name] or len({mark.column for mark in marks}) > 1:
            return {}
    return {name: max(marks, key=lambda mark: mark.delay_ms) for name, marks in found.items()}


def _replaced(step: Any, new_for: Callable[[Any], Any]) -> Any:
    if (new := new_for(step)) is not None:
        return new
    inputs = [_replaced(child, new_for) for child in each(step.children())]
    return step.withNewChildren(scala_seq(inputs))
