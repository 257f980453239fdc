"""Casts, and those that Spark adds by itself, by its ANSI rules."""

from collections.abc import Sequence
from functools import reduce

from kcli.pipeline.sql.kinds import (
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    MOST_DIGITS,
    STRING,
    TIMESTAMP,
    VOID,
    WHOLE_DIGITS,
    SqlType,
    array,
    decimal,
)
from kcli.pipeline.sql.translation.syntax import Untranslatable
from kcli.pipeline.sql.translation.terms import Term, doubt, quote, typed

_BLANKS = r"[\x00-\x20]*"
_PLAIN = r"[+-]?(\d+\.?\d*|\.\d+)"
_DAY = r"[1-9]\d{3}-\d\d-\d\d"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?(Z|[+-](0\d|1[0-7]):[0-5]\d)?)?"
_MAY_BE_A_TIME = r"[-+\dT].*|(?i:epoch|now|today|tomorrow|yesterday).*"
# The text that both engines read alike, and other text that Spark might read.
_TEXTS = {
    "whole": (r"[+-]?\d+", r"[+-]?\d+"),
    "decimal": (_PLAIN, rf"{_PLAIN}([eE].*)?"),
    "double": (rf"{_PLAIN}([eE][+-]?\d\d?)?", rf"(?i)[+-]?(inf|nan|0x).*|{_PLAIN}[def].*"),
    "boolean": ("(?i)t|true|y|yes|1|f|false|n|no|0", "(?i)t|true|y|yes|1|f|false|n|no|0"),
    "date": (rf"{_DAY}([T ].*)?", _MAY_BE_A_TIME),
    "timestamp": (rf"{_DAY}([T ]{_CLOCK})?", _MAY_BE_A_TIME),
}


def cast(term: Term, to: SqlType, *, or_null: bool = False) -> Term:
    """The result keeps the name, as it does when Spark adds the cast."""
    if term.kind == to:
        return term
    if term.kind == STRING and not to.parts:
        return Term(_from_text(term.sql, to, or_null), to, term.name)
    verb = "TRY_CAST" if or_null else "CAST"
    return Term(f"{verb}({_prepared(term, to)} AS {to.duckdb})", to, term.name)


def _prepared(term: Term, to: SqlType) -> str:
    """What DuckDB's own cast can take the rest of the way."""
    sql, kind = term.sql, term.kind
    if kind == VOID or (kind.name == to.name == "array" and _is_plain(kind.item, to.item)):
        return sql
    if kind == DOUBLE and to == STRING:
        is_plain = f"{sql} = 0 OR abs({sql}) >= 1e-3 AND abs({sql}) < 1e7"
        return f"CASE WHEN NOT ({is_plain}) THEN {doubt('an exponent as text')} ELSE {sql} END"
    if kind.name == "decimal" and to == STRING:  # DuckDB may leave out the 0 before the point.
        return rf"regexp_replace(CAST({sql} AS string), '^(-?)\.', '\10.')"
    if to == STRING and (kind.is_whole or kind.is_time or kind == BOOLEAN):
        return sql
    if {kind.name, to.name} == {"double", "decimal"}:  # Spark goes by the digits that it prints.
        is_exact = kind.name == "decimal" and kind.precision <= 15
        return sql if is_exact else digits_of(sql) if kind == DOUBLE else f"CAST({sql} AS string)"
    if kind.is_number and to.is_number:
        return f"trunc({sql})" if to.is_whole and not kind.is_whole else sql
    if kind.is_number and to == BOOLEAN:
        return f"{sql} <> 0"
    if (kind == BOOLEAN and to.is_number) or (kind.is_time and to.is_time):
        return sql
    if kind == TIMESTAMP and to == BIGINT:
        return f"epoch_us(date_trunc('second', {sql})) // 1000000"
    if kind == TIMESTAMP and to == DOUBLE:
        return f"epoch_us({sql}) / 1e6"
    if kind.is_whole and to == TIMESTAMP:
        return f"make_timestamp(CAST({sql} AS bigint) * 1000000)"
    if kind.is_number and to == TIMESTAMP:
        return f"make_timestamp(CAST(trunc({sql} * 1000000) AS bigint))"
    raise Untranslatable(f"a cast from {kind} to {to}")


def digits_of(double: str) -> str:
    """Its shortest text. DuckDB misrounds a negative exponent, which comes below 0.0001."""
    small = f"printf('%.18f', {double})"
    return f"CASE WHEN abs({double}) < 1e-4 THEN {small} ELSE CAST({double} AS string) END"


def _is_plain(kind: SqlType, to: SqlType) -> bool:
    return kind == VOID or (kind.is_whole and (to.is_number or to == STRING))


def _from_text(sql: str, to: SqlType, or_null: bool) -> str:
    if (patterns := _TEXTS.get("whole" if to.is_whole else to.name)) is None:
        raise Untranslatable(f"a cast from string to {to}")
    same, doubtful = patterns
    sql = f"trim({sql}, ' ')"
    given = {
        BOOLEAN: f"lower({sql}[1]) IN ('t', 'y', '1')",
        DATE: f"{sql}[1:10]",
        TIMESTAMP: f"TRY_CAST({sql} AS timestamptz)",
    }.get(to, sql)
    read = f"TRY_CAST({given} AS {to.duckdb})"
    read = f"CASE WHEN regexp_full_match({sql}, {quote(same)}) THEN {read} END"
    why = f"'The value ''' || {sql} || ''' cannot be cast to {str(to).upper()}'"
    if not or_null:
        fails = f"{sql} IS NOT NULL"
    else:
        pattern = quote(rf"(?s){_BLANKS}({doubtful}){_BLANKS}|.*[\x7f\p{{Nd}}].*[^\x00-\x7e].*")
        fails = f"regexp_full_match({sql}, {pattern}) AND NOT {sql} SIMILAR TO {quote(same)}"
    return f"coalesce({read}, CASE WHEN {fails} THEN error({why}) END)"


def implicit(term: Term, to: SqlType) -> Term:
    """Make an argument the type that its function takes."""
    kind = term.kind
    is_alike = (kind.is_number and to.is_number) or (kind.is_time and to.is_time)
    if not (is_alike or kind in (to, VOID, STRING) or to == STRING):
        raise Untranslatable(f"{kind} in place of {to}")
    return cast(term, to)


def unified(terms: Sequence[Term]) -> list[Term]:
    kind = reduce(wider, (term.kind for term in terms))
    return [cast(term, kind) for term in terms]


def wider(one: SqlType, other: SqlType) -> SqlType:
    if one == other or VOID in (one, other):
        return other if one == VOID else one
    if STRING in (one, other):
        kind = other if one == STRING else one
        if kind.is_number:
            return BIGINT if kind.is_whole else DOUBLE
        if kind.is_time or kind == BOOLEAN:
            return kind
    elif one.is_whole and other.is_whole:
        return max(one, other, key=lambda kind: WHOLE_DIGITS[kind.name])
    elif one.is_number and other.is_number:
        if DOUBLE in (one, other):
            return DOUBLE
        one, other = as_decimal(one), as_decimal(other)
        scale = max(one.scale, other.scale)
        digits = max(one.precision - one.scale, other.precision - other.scale)
        if digits + scale <= MOST_DIGITS:
            return decimal(digits + scale, scale)
    elif one.is_time and other.is_time:
        return TIMESTAMP
    elif one.name == other.name == "array":
        return array(wider(one.item, other.item))
    raise Untranslatable(f"{one} beside {other}")


def as_decimal(kind: SqlType) -> SqlType:
    return decimal(WHOLE_DIGITS[kind.name], 0) if kind.is_whole else kind


def condition(term: Term) -> str:
    if term.kind not in (BOOLEAN, VOID):
        raise Untranslatable(f"{term.kind} as a condition")
    return typed(term.sql, BOOLEAN).sql if term.kind == VOID else term.sql


def orderable(term: Term) -> Term:
    """The engines put the nulls inside an array or a struct at opposite ends."""
    if term.kind.parts:
        raise Untranslatable(f"the order of {term.kind.name}s")
    return term
