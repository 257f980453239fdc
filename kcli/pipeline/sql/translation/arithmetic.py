"""Sums, products and quotients, with Spark's precision and its errors."""

from kcli.pipeline.sql.kinds import BIGINT, DOUBLE, MOST_DIGITS, STRING, VOID, SqlType, decimal
from kcli.pipeline.sql.translation.casts import as_decimal, cast, digits_of, unified
from kcli.pipeline.sql.translation.syntax import Untranslatable
from kcli.pipeline.sql.translation.terms import Term, constant, fail, typed

_LEAST_SCALE = 6


def calculate(operator: str, left: Term, right: Term, *, or_null: bool = False) -> Term:
    """`or_null` is for a division by zero."""
    name, kinds = f"({left.name} {operator} {right.name})", (left.kind, right.kind)
    is_known = all(kind.is_number or kind in (VOID, STRING) for kind in kinds)
    if not is_known or not any(kind.is_number for kind in kinds):
        raise Untranslatable(f"{left.kind} {operator} {right.kind}")
    if any(kind.name == "decimal" for kind in kinds) and not {DOUBLE, STRING} & {*kinds}:
        if VOID in kinds or operator == "div":
            raise Untranslatable(f"{left.kind} {operator} {right.kind}")
        kind, sql = _of_decimals(operator, left, right)
    else:
        left, right = unified([left, right])
        if operator == "div" and not left.kind.is_whole:
            raise Untranslatable(f"div of {left.kind}")
        kind = {"/": DOUBLE, "div": BIGINT}.get(operator, left.kind)
        symbol = "//" if operator == "div" else operator
        sql = f"{cast(left, kind).sql} {symbol} {cast(right, kind).sql}"
    if operator in ("/", "div", "%") and not right.value:
        by_zero = "NULL" if or_null else fail("Division by zero. try_divide gives null instead")
        is_zero = f"{right.sql} = 0 AND {left.sql} IS NOT NULL"
        sql = f"CASE WHEN {is_zero} THEN {by_zero} ELSE {sql} END"
    return typed(sql, kind, name)


def _of_decimals(operator: str, left: Term, right: Term) -> tuple[SqlType, str]:
    (_, p1, s1, _), (_, p2, s2, _) = _narrowest(left), _narrowest(right)
    scale = max(s1, s2)
    if operator == "/":
        scale = max(_LEAST_SCALE, s1 + p2 + 1)
        kind = _fitted(p1 - s1 + s2 + scale, scale)
        return kind, quotient(left, right, kind.scale)
    if operator == "*":
        kind, scales = _fitted(p1 + p2 + 1, s1 + s2), (s1, s2)
    elif operator == "%":
        kind, scales = _fitted(min(p1 - s1, p2 - s2) + scale, scale), (scale, scale)
    else:
        kind, scales = _fitted(max(p1 - s1, p2 - s2) + scale + 1, scale), (scale, scale)
    one, other = (
        cast(term, decimal(MOST_DIGITS, scale)).sql
        for term, scale in zip((left, right), scales, strict=True)
    )
    return kind, f"{one} {operator} {other}"


def quotient(left: Term, right: Term, scale: int) -> str:
    """To one digit more than `scale`, for a cast to round. DuckDB itself would use doubles."""
    one, other = (
        f"CAST(replace(CAST({t.sql} AS string), '.', '') AS hugeint)" for t in (left, right)
    )
    if (shift := scale + 1 - left.kind.scale + right.kind.scale) < 0 or scale >= MOST_DIGITS - 1:
        raise Untranslatable("a quotient of so many digits")
    whole = f"CAST({one} * CAST('{10**shift}' AS hugeint) // {other} AS decimal(38, 0))"
    return f"{whole} * CAST('0.{'0' * scale}1' AS decimal(38, {scale + 1}))"


def _narrowest(term: Term) -> SqlType:
    if type(term.value) is int and term.kind.name != "tinyint":
        return decimal(len(str(abs(term.value))), 0)
    return as_decimal(term.kind)


def _fitted(precision: int, scale: int) -> SqlType:
    """Spark gives up digits after the point to keep those before it."""
    if precision > MOST_DIGITS:
        scale = max(MOST_DIGITS - (precision - scale), min(scale, _LEAST_SCALE))
    return decimal(precision, scale)


def numeric(term: Term) -> Term:
    """Where any number will do, Spark takes text for a double."""
    if not (term.kind.is_number or term.kind in (STRING, VOID)):
        raise Untranslatable(f"{term.kind} in place of a number")
    return term if term.kind.is_number else cast(term, DOUBLE)


def rounded(term: Term, places: Term) -> Term:
    term, scale = numeric(term), constant(places, int)
    sql, kind = term.sql, term.kind
    if not 0 <= scale <= 15:
        raise Untranslatable(f"rounding to {scale} places")
    if kind.name == "decimal":
        scale = min(scale, kind.scale)
        return cast(term, decimal(kind.precision - kind.scale + 1 + scale, scale))
    if kind == DOUBLE:
        digits = f"CAST(CAST({digits_of(sql)} AS decimal(38, {scale})) AS string)"
        sql = f"CASE WHEN abs({sql}) < 1e16 THEN CAST({digits} AS double) ELSE {sql} END"
    return typed(sql, kind)


def to_whole(function: str, term: Term) -> Term:
    """`function` is floor or ceil."""
    term = numeric(term)
    kind = term.kind
    if kind.name == "decimal":
        result = decimal(kind.precision - kind.scale + 1, 0) if kind.scale else kind
        return typed(f"{function}({term.sql})", result)
    return typed(term.sql if kind.is_whole else f"{function}({term.sql})", BIGINT)
