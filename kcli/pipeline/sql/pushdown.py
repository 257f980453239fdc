"""Finds which of a topic's records a query can use, so that no others are fetched.

The query still applies its own filters, so a selection may be too wide, but never too narrow.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from kcli.client.offset_ranges import Window
from kcli.pipeline.errors import PipelineError
from kcli.pipeline.sql.fetching import Selection
from kcli.pipeline.sql.kinds import STRING, TIMESTAMP
from kcli.pipeline.sql.on_duckdb import QueryFailure
from kcli.pipeline.sql.translation.casts import cast
from kcli.pipeline.sql.translation.expressions import is_aggregate, value
from kcli.pipeline.sql.translation.functions import is_of_one_row
from kcli.pipeline.sql.translation.queries import scope_of_nothing
from kcli.pipeline.sql.translation.syntax import Untranslatable, conjuncts, only

_FLIPPED: dict[type, type] = {exp.LT: exp.GT, exp.LTE: exp.GTE, exp.EQ: exp.EQ}
_FLIPPED |= {exp.GT: exp.LT, exp.GTE: exp.LTE}
_COLUMNS = ("_partition", "_offset", "_timestamp")
_FAR = 1 << 63
Evaluate = Callable[[str], int | None]


def selection_for(table: exp.Table, evaluate: Evaluate) -> Selection:
    """`table` is the query's only use of its topic. `evaluate` computes DuckDB's SQL."""
    select, selection, is_exact = table.parent and table.parent.parent, Selection(), True
    if not isinstance(select, exp.Select) or not _has_only(table, "this", "alias"):
        return selection
    joins = select.args.get("joins") or ()
    is_reshaped = select.args.get("pivots") or any(join.args.get("pivots") for join in joins)
    if table.alias_column_names or is_reshaped or not all(map(_is_plain, joins)):
        return selection
    owners = {table.alias_or_name.lower(), *([] if joins else [""])}
    for test in conjuncts(where.this) if (where := select.args.get("where")) else ():
        narrowed = None
        with contextlib.suppress(Untranslatable, PipelineError, QueryFailure):
            narrowed = _narrowed(selection, test, owners, evaluate)
        selection = narrowed[0] if narrowed else selection
        is_exact &= bool(narrowed and narrowed[1])
    return replace(selection, limit=_plain_limit(select)) if is_exact else selection


def _is_plain(join: exp.Join) -> bool:
    """Any other, such as one to the nearest row, might match another row if some are gone."""
    return _has_only(join, "this", "side", "kind", "on", "using")


def _has_only(node: exp.Expr, *known: str) -> bool:
    try:
        only(node, *known)
    except Untranslatable:
        return False
    return True


def _narrowed(
    selection: Selection, test: exp.Expr, owners: set[str], evaluate: Evaluate
) -> tuple[Selection, bool] | None:
    """Also returns whether the selection does all that the test does."""
    kind, column, bounds = type(test), test.this, [test.expression]
    if kind in _FLIPPED and not isinstance(column, exp.Column):
        kind, column, bounds = _FLIPPED[kind], test.expression, [test.this]
    elif kind is exp.Between and _has_only(test, "this", "low", "high"):
        bounds = [test.args["low"], test.args["high"]]
    elif kind is exp.In and _has_only(test, "this", "expressions"):
        bounds = test.expressions
    elif kind not in _FLIPPED:
        return None
    if not isinstance(column, exp.Column) or column.db or column.table.lower() not in owners:
        return None
    if (name := column.name.lower()) not in _COLUMNS or not bounds:
        return None
    numbers = [_number(bound, name == "_timestamp", evaluate) for bound in bounds]
    first, last = (min(numbers), max(numbers)) if kind is exp.In else (numbers[0], numbers[-1])
    start = -_FAR if kind in (exp.LT, exp.LTE) else first + (kind is exp.GT)
    stop = _FAR if kind in (exp.GT, exp.GTE) else last + (kind is not exp.LT)
    if name == "_partition":
        allowed = numbers if kind is exp.In else range(start, stop)
        return replace(selection, partitions=(*selection.partitions, allowed)), True
    if name == "_offset":
        offsets = range(max(start, selection.offsets.start), min(stop, selection.offsets.stop))
        return replace(selection, offsets=offsets), kind is not exp.In
    # From microseconds to the first millisecond at or after them.
    starts = [-(-start // 1000) if start > -_FAR else None, selection.window.from_ms]
    stops = [-(-stop // 1000) if stop < _FAR else None, selection.window.until_ms]
    window = Window(
        max((ms for ms in starts if ms is not None), default=None),
        min((ms for ms in stops if ms is not None), default=None),
    )
    return replace(selection, window=window), kind is not exp.In


def _number(node: exp.Expr, is_time: bool, evaluate: Evaluate) -> int:
    """A time is in microseconds."""
    if node.find(exp.Query, exp.Window) or is_aggregate(node):
        raise Untranslatable("a bound that is not constant")
    term, number = value(node, scope_of_nothing()), None
    if is_time and (term.kind.is_time or term.kind == STRING):
        number = evaluate(f"epoch_us({cast(term, TIMESTAMP).sql})")
    elif not is_time and term.kind.is_whole:
        number = evaluate(term.sql)
    if number is None:
        raise Untranslatable("a bound that is not a number")
    return number


def _plain_limit(select: exp.Select) -> int | None:
    """How many records give the rows of a SELECT that makes one row of each."""
    if not _has_only(select, "expressions", "from_", "where", "limit", "offset", "with_"):
        return None
    parts = (part for column in select.expressions for part in column.walk())
    calls = (part for part in parts if isinstance(part, exp.Func | exp.Window | exp.Query))
    if not all(
        isinstance(call, exp.Cast | exp.Case | exp.If) or _is_scalar(call) for call in calls
    ):
        return None
    clauses = [select.args[word] for word in ("limit", "offset") if select.args.get(word)]
    is_plain = all(_has_only(c, "expression") and c.text("expression").isdecimal() for c in clauses)
    if not is_plain or not select.args.get("limit"):
        return None
    return sum(int(clause.text("expression")) for clause in clauses)


def _is_scalar(call: exp.Expr) -> bool:
    return isinstance(call, exp.Anonymous) and is_of_one_row(call.name.lower())
