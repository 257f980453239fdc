"""Intervals, time zones and patterns. A timestamp is in UTC, and DuckDB knows of no zone in it."""

import re

from kcli.pipeline.sql.kinds import BIGINT, DATE, INT, STRING, TIMESTAMP, SqlType, struct
from kcli.pipeline.sql.translation.casts import cast, implicit
from kcli.pipeline.sql.translation.syntax import Untranslatable
from kcli.pipeline.sql.translation.terms import UNNAMED, Term, constant, quote, typed

MONTHS, DAYS, SECONDS = (
    SqlType("interval month"),
    SqlType("interval day"),
    SqlType("interval second"),
)
INTERVALS = (MONTHS, DAYS, SECONDS)
_UNITS = {
    "year": (MONTHS, 12),
    "month": (MONTHS, 1),
    "week": (DAYS, 7 * 86400),
    "day": (DAYS, 86400),
    "hour": (SECONDS, 3600),
    "minute": (SECONDS, 60),
    "second": (SECONDS, 1),
}
_LETTERS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m"}
_LETTERS |= {"dd": "%d", "d": "%-d", "EEEE": "%A", "EEE": "%a", "E": "%a", "HH": "%H", "H": "%-H"}
_LETTERS |= {"hh": "%I", "h": "%-I", "a": "%p", "mm": "%M", "ss": "%S", "SSS": "%g", "SSSSSS": "%f"}
_TRUNCATIONS = {unit: unit for unit in (*_UNITS, "quarter", "millisecond")}
_TRUNCATIONS |= {"yyyy": "year", "yy": "year", "mon": "month", "mm": "month", "dd": "day"}


def interval(amount: str, unit: str) -> Term:
    """Its value is in months or in seconds."""
    unit = unit.lower().removesuffix("s")
    if unit not in _UNITS or not re.fullmatch(r"-?\d{1,9}", amount):
        raise Untranslatable(f"the interval {amount} {unit}")
    (kind, size), count = _UNITS[unit], int(amount)
    shown = f"{count:02}" if kind == SECONDS else count
    name = UNNAMED if unit == "week" or count < 0 else f"INTERVAL '{shown}' {unit.upper()}"
    return _interval(kind, count * size)._replace(name=name)


def _interval(kind: SqlType, value: int) -> Term:
    sql = f"to_months({value})" if kind == MONTHS else f"to_microseconds({value * 10**6})"
    return Term(sql, kind, value=value)


def shifted(operator: str, left: Term, right: Term) -> Term:
    """A sum or a difference with a time or an interval in it."""
    if operator == "+" and right.kind.is_time:
        return shifted(operator, right, left)._replace(name=UNNAMED)
    sql, kinds = f"{left.sql} {operator} {right.sql}", {left.kind, right.kind}
    if operator == "+" and kinds <= {DAYS, SECONDS}:
        return _interval(SECONDS if SECONDS in kinds else DAYS, left.value + right.value)
    if left.kind == DATE and right.kind == INT:
        verb = "date_add" if operator == "+" else "date_sub"
        return typed(sql, DATE, f"{verb}({left.name}, {right.name})")
    if not left.kind.is_time or right.kind not in INTERVALS:
        raise Untranslatable(f"{left.kind} {operator} {right.kind}")
    name = UNNAMED if kinds == {DATE, DAYS} else f"{left.name} {operator} {right.name}"
    return typed(sql, TIMESTAMP if right.kind == SECONDS else left.kind, name)


def difference(unit: str, start: Term, end: Term) -> Term:
    """In whole units. Months have rules of their own."""
    kind, seconds = _UNITS.get(unit.lower(), (MONTHS, 0))
    if kind == MONTHS and unit.lower() != "millisecond":
        raise Untranslatable(f"a difference in the unit {unit}")
    first, last = (f"epoch_us({implicit(time, TIMESTAMP).sql})" for time in (start, end))
    name = f"timestampdiff({unit}, {start.name}, {end.name})"
    return typed(f"({last} - {first}) // {seconds * 10**6 or 1000}", BIGINT, name)


def first_day(day: Term, unit: Term) -> Term:
    if constant(unit, str).lower() not in ("year", "yyyy", "quarter", "month", "mm", "week"):
        raise Untranslatable(f"the unit '{unit.value}'")
    return cast(truncated(unit, implicit(day, DATE)), DATE)


def truncated(unit: Term, time: Term) -> Term:
    if (known := _TRUNCATIONS.get(constant(unit, str).lower())) is None:
        raise Untranslatable(f"the unit '{unit.value}'")
    return typed(f"date_trunc('{known}', {implicit(time, TIMESTAMP).sql})", TIMESTAMP)


def formatted(time: Term, pattern: Term) -> Term:
    def translate(match: re.Match[str]) -> str:
        if not (known := match[2] or match[3] or _LETTERS.get(match[0])):
            raise Untranslatable(f"'{match[0]}' in a pattern of time")
        return known

    pieces = r"([a-zA-Z])\1*|'([\w ]+)'(?!')|([-:/., _])|."
    ours = re.sub(pieces, translate, constant(pattern, str), flags=re.DOTALL)
    return typed(f"strftime({implicit(time, TIMESTAMP).sql}, {quote(ours)})", STRING)


def from_seconds(seconds: Term, pattern: Term) -> Term:
    return formatted(cast(implicit(seconds, BIGINT), TIMESTAMP), pattern)


def from_utc(time: Term, zone: Term) -> Term:
    return typed(_local(implicit(time, TIMESTAMP).sql, constant(zone, str)), TIMESTAMP)


def to_utc(time: Term, zone: Term) -> Term:
    """Of a time that comes twice, Spark takes the first and DuckDB the second."""
    local, name = implicit(time, TIMESTAMP).sql, constant(zone, str)
    before = f"({local} - to_days(1))"
    by_old_offset = f"({local} - ({_local(before, name)} - {before}))"
    if "/" not in name:
        return typed(by_old_offset, TIMESTAMP)
    is_right = f"{_local(by_old_offset, name)} = {local}"
    later = f"timezone('UTC', timezone('{name}', {local}))"
    return typed(f"CASE WHEN {is_right} THEN {by_old_offset} ELSE {later} END", TIMESTAMP)


def _local(sql: str, zone: str) -> str:
    if offset := re.fullmatch(r"([+-])(0\d|1[0-7]):([0-5]\d)", zone):
        return f"({sql} {offset[1]} to_minutes({int(offset[2]) * 60 + int(offset[3])}))"
    if not re.fullmatch(r"UTC|GMT|[A-Z][a-z]+(/[A-Z][\w-]+)+", zone):
        raise Untranslatable(f"the time zone '{zone}'")
    return f"timezone('{zone}', timezone('UTC', {sql}))"


def tumbling_window(time: Term, length: Term) -> Term:
    amount, _, unit = constant(length, str).partition(" ")
    size = interval(amount, unit)
    if size.kind == MONTHS or size.value <= 0 or time.kind != TIMESTAMP:
        raise Untranslatable(f"a window of {length.value} over {time.kind}")
    micros, step = f"epoch_us({time.sql})", size.value * 10**6
    start = f"make_timestamp({micros} - ({micros} % {step} + {step}) % {step})"
    kind = struct((("start", TIMESTAMP), ("end", TIMESTAMP)))
    return Term(f"struct_pack(f0 := {start}, f1 := {start} + {size.sql})", kind, "window")
