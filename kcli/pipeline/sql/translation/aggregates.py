"""The functions of many rows that are translated: those of a group, and those of a window."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from kcli.pipeline.sql.kinds import BIGINT, BOOLEAN, DOUBLE, INT, array, decimal
from kcli.pipeline.sql.translation.arithmetic import numeric, quotient
from kcli.pipeline.sql.translation.casts import cast, condition, implicit, orderable
from kcli.pipeline.sql.translation.syntax import Untranslatable
from kcli.pipeline.sql.translation.terms import NULL, UNNAMED, Term, constant, names, number, typed

RANKS = {"row_number": INT, "rank": INT, "dense_rank": INT}
RANKS |= {"percent_rank": DOUBLE, "cume_dist": DOUBLE}
_PICKS = {"first": "first", "first_value": "first", "any_value": "first"}
_PICKS |= {"last": "last", "last_value": "last"}
_SPREADS = {"stddev": "stddev_samp", "std": "stddev_samp", "variance": "var_samp"}
_SPREADS |= {name: name for name in ("stddev_samp", "stddev_pop", "var_samp", "var_pop")}
_OTHERS = "count count_if sum avg mean min max min_by max_by bool_and bool_or"
_OF_LISTS = "collect_list array_agg collect_set median percentile"
AGGREGATES = {*_PICKS, *_SPREADS, *_OTHERS.split(), *_OF_LISTS.split()}
# DuckDB's, whose results depend on the order of the rows.
ORDER_MATTERS = ("first(", "last(", "list(")


class Rows(NamedTuple):
    """Which rows a function is given."""

    distinct: bool = False
    test: Term | None = None
    over: str = ""
    ignores_nulls: bool = False

    def of(self, function: str, *sqls: str, also: str = "") -> str:
        tests = " AND ".join(filter(None, [self.test and condition(self.test), also]))
        call = f"{function}({'DISTINCT ' * self.distinct}{', '.join(sqls)})"
        return f"({call}{f' FILTER (WHERE {tests})' if tests else ''} {self.over})"


def aggregate(function: str, arguments: Sequence[Term], rows: Rows) -> Term:
    if function in _PICKS and len(arguments) == 2:
        rows = rows._replace(ignores_nulls=constant(arguments[1], bool))
        arguments = arguments[:1]
    if rows.ignores_nulls and function not in _PICKS:
        raise Untranslatable(f"IGNORE NULLS in {function}")
    if rows.distinct and rows.over:
        raise Untranslatable("DISTINCT in a window")
    match function, arguments:
        case "min_by" | "max_by", [term, order]:
            result = typed(
                rows.of(
                    f"arg_{function[:3]}_null",
                    term.sql,
                    orderable(order).sql,
                    also=f"{order.sql} IS NOT NULL",
                ),
                term.kind,
            )
        case "percentile", [term, share] if isinstance(share.value, Decimal):
            result, arguments = _percentile(term, share, rows), [term, share, number("1")]
        case "count", [_, _, *_]:
            are_there = " AND ".join(f"{term.sql} IS NOT NULL" for term in arguments)
            row = f"row({', '.join(term.sql for term in arguments)})"
            result = typed(rows.of("count", row, also=are_there), BIGINT)
        case _, [term]:
            result = _of_one(function, term, rows)
        case _:
            raise Untranslatable(f"{function} with {len(arguments)} arguments")
    shown = "collect_list" if function == "array_agg" else function
    name = f"{shown}({'DISTINCT ' * rows.distinct}{names(arguments)})"
    name += f" FILTER (WHERE {rows.test.name})" if rows.test else ""
    return Term(result.sql, result.kind, UNNAMED if rows.ignores_nulls else name)


def _of_one(function: str, term: Term, rows: Rows) -> Term:
    sql, is_there = term.sql, f"{term.sql} IS NOT NULL"
    match function:
        case "count":
            return typed(rows.of("count", sql), BIGINT)
        case "count_if":
            return typed(rows.of("count", sql, also=condition(term)), BIGINT)
        case "sum":
            return _sum(numeric(term), rows)
        case "avg" | "mean":
            return _mean(numeric(term), rows)
        case "min" | "max":
            return typed(rows.of(function, orderable(term).sql), term.kind)
        case "bool_and" | "bool_or":
            return typed(rows.of(function, condition(term)), BOOLEAN)
        case "median":
            return _percentile(term, number("0.5"), rows)
        case "collect_list" | "array_agg" | "collect_set":
            rows = rows._replace(distinct=rows.distinct or function == "collect_set")
            return typed(f"coalesce({rows.of('list', sql, also=is_there)}, [])", array(term.kind))
    if function in _SPREADS:
        return typed(rows.of(_SPREADS[function], implicit(term, DOUBLE).sql), DOUBLE)
    if function not in _PICKS:
        raise Untranslatable(f"{function} with one argument")
    if rows.over:
        if rows.test or rows.distinct:
            raise Untranslatable(f"this use of {function}")
        nulls = " IGNORE NULLS" * rows.ignores_nulls
        return typed(rows.of(f"{_PICKS[function]}_value", sql + nulls), term.kind)
    return typed(rows.of(_PICKS[function], sql, also=is_there * rows.ignores_nulls), term.kind)


def _sum(term: Term, rows: Rows) -> Term:
    kind = term.kind
    if kind.name == "decimal":
        kind = decimal(kind.precision + 10, kind.scale)
    return typed(rows.of("sum", term.sql), BIGINT if kind.is_whole else kind)


def _mean(term: Term, rows: Rows) -> Term:
    count = Term(f"nullif({rows.of('count', term.sql)}, 0)", BIGINT)
    if term.kind.name != "decimal":
        return typed(f"CAST({rows.of('sum', term.sql)} AS double) / {count.sql}", DOUBLE)
    kind = decimal(term.kind.precision + 4, term.kind.scale + 4)
    return typed(quotient(_sum(term, rows), count, kind.scale), kind)


def _percentile(term: Term, share: Term, rows: Rows) -> Term:
    """By Spark's formula, since another would differ in the last digit."""
    if not 0 <= share.value <= 1 or rows.over or not term.kind.is_number:
        raise Untranslatable("this use of a percentile")
    sql = cast(term, DOUBLE).sql
    values = f"list_sort({rows.of('list', sql, also=f'{sql} IS NOT NULL')})"
    at = f"(({rows.of('count', sql)} - 1) * {cast(share, DOUBLE).sql})"
    low, high = (f"{values}[CAST({side}({at}) AS bigint) + 1]" for side in ("floor", "ceil"))
    between = f"(ceil({at}) - {at}) * {low} + ({at} - floor({at})) * {high}"
    return typed(f"CASE WHEN {low} = {high} THEN {low} ELSE {between} END", DOUBLE)


def of_window(function: str, arguments: Sequence[Term], over: str) -> Term:
    """One that has no frame, and needs an order."""
    match function, arguments:
        case _, [] if function in RANKS:
            name = function if function in ("row_number", "cume_dist") else function.upper()
            return typed(f"{function}() {over}", RANKS[function], f"{name}()")
        case "ntile", [count] if constant(count, int) > 0:
            return typed(f"ntile({count.sql}) {over}", INT, f"ntile({count.name})")
        case "lag" | "lead", [term, *rest] if len(rest) <= 2:
            steps, default = [*rest, *[number("1"), NULL][len(rest) :]]
            sqls = f"{term.sql}, {constant(steps, int)}, {implicit(default, term.kind).sql}"
            name = f"{function}({names([term, steps, default])})"
            return typed(f"{function}({sqls}) {over}", term.kind, name)
    raise Untranslatable(f"the window function {function}")
