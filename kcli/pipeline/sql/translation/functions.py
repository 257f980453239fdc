"""The functions of one row that are translated."""

import inspect
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from kcli.pipeline.sql.kinds import BIGINT, BOOLEAN, DATE, DOUBLE, INT, STRING, TIMESTAMP, SqlType
from kcli.pipeline.sql.translation import arithmetic, nested, patterns, times
from kcli.pipeline.sql.translation.casts import cast, condition, implicit, orderable, unified
from kcli.pipeline.sql.translation.syntax import Untranslatable
from kcli.pipeline.sql.translation.terms import (
    NULL,
    UNNAMED,
    Term,
    constant,
    doubt,
    names,
    number,
    text,
    typed,
)

Build = Callable[..., Term]
TRUE = Term("true", BOOLEAN, "true", value=True)
_USUAL_TIME = text("yyyy-MM-dd HH:mm:ss")
_PARTS = {name: name for name in ("year", "quarter", "month", "day", "hour", "minute", "dayofweek")}
_PARTS |= {"week": "weekofyear", "dow": "dayofweek", "doy": "dayofyear"}


class Scalar(NamedTuple):
    build: Build
    defaults: Sequence[Term] = ()  # Of its last arguments. A column's name shows them.
    name: str = ""  # What a column's name calls it, if not what the query did.


def _plain(template: str, result: SqlType, *takes: SqlType) -> Build:
    """A function that is null if any argument is."""

    def build(*arguments: Term) -> Term:
        sqls = [implicit(term, kind).sql for term, kind in zip(arguments, takes, strict=True)]
        are_there = " AND ".join(f"{sql} IS NOT NULL" for sql in sqls)
        sql = template.format(*sqls)
        return typed(f"CASE WHEN {are_there} THEN {sql} END" if len(sqls) > 1 else sql, result)

    places = inspect.Parameter.POSITIONAL_ONLY
    parameters = [inspect.Parameter(f"a{place}", places) for place in range(len(takes))]
    build.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return build


def _among(function: str, first: Term, *rest: Term) -> Term:
    terms = unified([first, *rest])
    result = typed(f"{function}({', '.join(term.sql for term in terms)})", terms[0].kind)
    return result if function == "coalesce" else orderable(result)


def choice(branches: Sequence[tuple[Term, Term]], otherwise: Term) -> Term:
    *results, last = unified([*(result for _, result in branches), otherwise])
    tests = (condition(test) for test, _ in branches)
    cases = " ".join(f"WHEN {t} THEN {r.sql}" for t, r in zip(tests, results, strict=True))
    return typed(f"CASE {cases} ELSE {last.sql} END", last.kind)


def compared(operator: str, left: Term, right: Term) -> Term:
    one, other = (orderable(term).sql for term in unified([left, right]))
    symbol = "IS NOT DISTINCT FROM" if operator == "<=>" else operator
    name = f"({left.name} {operator} {right.name})"
    for bound, term in ((left, right), (right, left)):
        if isinstance(bound.value, Decimal) and term.kind.is_whole:
            name = UNNAMED  # Spark may round the bound, even in the name.
    return Term(f"({one} {symbol} {other})", BOOLEAN, name)


def concat(*terms: Term) -> Term:
    return typed(" || ".join(["''", *(implicit(term, STRING).sql for term in terms)]), STRING)


def _concat_ws(separator: Term, first: Term, *rest: Term) -> Term:
    if first.kind.parts and not rest:
        return _among("coalesce", nested.joined(first, separator), text(""))
    sqls = (implicit(term, STRING).sql for term in (separator, first, *rest))
    return typed(f"concat_ws({', '.join(sqls)})", STRING)


def _md5(term: Term) -> Term:
    if term.kind != STRING:
        raise Untranslatable(f"md5 of {term.kind}")
    return typed(f"md5({term.sql})", STRING)


def _absolute(term: Term) -> Term:
    term = arithmetic.numeric(term)
    return typed(f"abs({term.sql})", term.kind)


def _unix_timestamp(time: Term, _: Term) -> Term:
    if not time.kind.is_time:
        raise Untranslatable(f"unix_timestamp of {time.kind}")
    return typed(f"epoch_us({cast(time, TIMESTAMP).sql}) // 1000000", BIGINT)


def date_part(unit: Term, time: Term) -> Term:
    if (function := _PARTS.get(constant(unit, str).lower())) is None:
        raise Untranslatable(f"the unit '{unit.value}'")
    return call(function, [time])


def _from_seconds(seconds: Term) -> Term:
    if not (seconds.kind.is_whole or seconds.kind == DOUBLE):
        raise Untranslatable(f"{seconds.kind} as seconds")
    return cast(seconds, TIMESTAMP)


def _whole(build: Build) -> Build:
    def checked(term: Term) -> Term:
        if not term.kind.is_whole:
            raise Untranslatable(f"{term.kind} in place of a whole number")
        return build(term)

    return checked


def _count(days: Term) -> Term:
    """Here Spark narrows nothing."""
    if not days.kind.is_whole or days.kind == BIGINT:
        raise Untranslatable(f"{days.kind} as a number of days")
    return cast(days, INT)


def _padded(function: str) -> Scalar:
    template = f"{function}({{0}}, CAST(greatest({{1}}, 0) AS int), {{2}})"
    return Scalar(_plain(template, STRING, STRING, INT, STRING), [text(" ")])


_START = (
    "CAST(CASE WHEN {1} > 0 THEN {1} - 1 WHEN {1} < 0 THEN length({0}) + {1} ELSE 0 END AS bigint)"
)
_SUBSTRING = f"({{0}})[greatest({_START}, 0) + 1 : greatest({_START} + {{2}}, 0)]"
_SPLIT_PART = (
    f"CASE WHEN {{2}} = 0 OR {{1}} = '' THEN {doubt('this use of split_part')}"
    " ELSE split_part({0}, {1}, {2}) END"
)
_OF_A_DATE = {name: f"{name}({{}})" for name in ("year", "quarter", "month", "day", "dayofyear")}
_OF_A_DATE |= {"dayofmonth": "day({})", "weekofyear": "week({})", "weekday": "isodow({}) - 1"}
_OF_A_DATE |= {"dayofweek": "dayofweek({}) + 1"}
_SYNONYMS: dict[str, Build | Scalar] = {
    "coalesce": partial(_among, "coalesce"),
    "ifnull nvl": lambda term, other: _among("coalesce", term, other),
    "nullif": lambda term, other: choice([(compared("=", term, other), NULL)], term),
    "greatest": partial(_among, "greatest"),
    "least": partial(_among, "least"),
    "typeof": lambda term: text(str(term.kind))._replace(value=None),
    # Numbers. Java's logarithms and powers differ from C's in the last digit.
    "abs": _absolute,
    "mod": partial(arithmetic.calculate, "%"),
    "try_divide": lambda left, right: arithmetic.calculate("/", left, right, or_null=True),
    "round": Scalar(arithmetic.rounded, [number("0")]),
    "floor": Scalar(partial(arithmetic.to_whole, "floor"), name="FLOOR"),
    "ceil": Scalar(partial(arithmetic.to_whole, "ceil"), name="CEIL"),
    "ceiling": partial(arithmetic.to_whole, "ceil"),
    "sqrt": Scalar(_plain("sqrt({})", DOUBLE, DOUBLE), name="SQRT"),
    # Text.
    "concat": concat,
    "concat_ws": _concat_ws,
    "upper ucase": partial(patterns.in_case, "upper"),
    "lower lcase": partial(patterns.in_case, "lower"),
    "length len char_length character_length": _plain("length({})", INT, STRING),
    "substr substring": Scalar(
        _plain(_SUBSTRING, STRING, STRING, INT, INT), [number("2147483647")]
    ),
    "left": _plain("left({0}, greatest({1}, 0))", STRING, STRING, INT),
    "right": _plain("right({0}, greatest({1}, 0))", STRING, STRING, INT),
    **{name: _plain(f"{name}({{}}, ' ')", STRING, STRING) for name in ("trim", "ltrim", "rtrim")},
    "lpad": _padded("lpad"),
    "rpad": _padded("rpad"),
    "replace": Scalar(_plain("replace({}, {}, {})", STRING, STRING, STRING, STRING), [text("")]),
    "instr": _plain("instr({}, {})", INT, STRING, STRING),
    "contains": _plain("contains({}, {})", BOOLEAN, STRING, STRING),
    "startswith": _plain("starts_with({}, {})", BOOLEAN, STRING, STRING),
    "endswith": _plain("ends_with({}, {})", BOOLEAN, STRING, STRING),
    "md5": _md5,
    "split_part": _plain(_SPLIT_PART, STRING, STRING, STRING, INT),
    "split": Scalar(patterns.split, [number("-1")]),
    "regexp_extract": Scalar(patterns.extracted, [number("1")]),
    "regexp_replace": Scalar(patterns.replaced, [number("1")]),
    "get_json_object": patterns.json_value,
    # Times.
    **{name: _plain(template, INT, DATE) for name, template in _OF_A_DATE.items()},
    **{name: _plain(f"{name}({{}})", INT, TIMESTAMP) for name in ("hour", "minute", "second")},
    "current_timestamp now": lambda: typed("now()", TIMESTAMP),
    "current_date": lambda: typed("now()", DATE),
    "to_date": lambda term: cast(term, DATE),
    "to_timestamp": lambda term: cast(term, TIMESTAMP),
    "date_trunc": times.truncated,
    "trunc": times.first_day,
    "date_part": date_part,
    "date_format": times.formatted,
    "date_add": lambda day, days: times.shifted("+", implicit(day, DATE), _count(days)),
    "date_sub": lambda day, days: times.shifted("-", implicit(day, DATE), _count(days)),
    "datediff date_diff": _plain("{} - {}", INT, DATE, DATE),
    "add_months": _plain("{} + to_months({})", DATE, DATE, INT),
    "last_day": _plain("last_day({})", DATE, DATE),
    "from_unixtime": Scalar(times.from_seconds, [_USUAL_TIME]),
    "unix_timestamp": Scalar(_unix_timestamp, [_USUAL_TIME]),
    "unix_seconds": lambda time: cast(implicit(time, TIMESTAMP), BIGINT),
    "unix_millis": _plain("epoch_us(date_trunc('millisecond', {})) // 1000", BIGINT, TIMESTAMP),
    "unix_micros": _plain("epoch_us({})", BIGINT, TIMESTAMP),
    "timestamp_seconds": _from_seconds,
    "timestamp_millis": _whole(_plain("make_timestamp({} * 1000)", TIMESTAMP, BIGINT)),
    "timestamp_micros": _whole(_plain("make_timestamp({})", TIMESTAMP, BIGINT)),
    "from_utc_timestamp": times.from_utc,
    "to_utc_timestamp": times.to_utc,
    # Arrays and structs.
    "array": nested.new_array,
    "struct": nested.new_struct,
    "named_struct": nested.named_struct,
    "size cardinality array_size": nested.size,
    "get": lambda term, index: nested.at_index(term, index, or_null=True),
    "element_at": lambda term, position: nested.at_position(term, position),
    "try_element_at": lambda term, position: nested.at_position(term, position, or_null=True),
    "array_contains": nested.contains,
    "array_join": nested.joined,
    "array_min": partial(nested.extreme, "list_min"),
    "array_max": partial(nested.extreme, "list_max"),
    "sort_array": Scalar(nested.in_order, [TRUE]),
}
_SCALARS = {
    name: entry if isinstance(entry, Scalar) else Scalar(entry)
    for synonyms, entry in _SYNONYMS.items()
    for name in synonyms.split()
}


def call(function: str, arguments: Sequence[Term]) -> Term:
    if function == "if" and len(arguments) == 3:
        test, yes, no = arguments
        return choice([(test, yes)], no)._replace(name=f"(IF({names(arguments)}))")
    if (scalar := _SCALARS.get(function)) is None:
        raise Untranslatable(f"the function {function}")
    signature = inspect.signature(scalar.build)
    if len(arguments) == len(signature.parameters) - len(scalar.defaults):
        arguments = [*arguments, *scalar.defaults]
    try:
        signature.bind(*arguments)
    except TypeError:
        raise Untranslatable(f"{function} with {len(arguments)} arguments") from None
    result = scalar.build(*arguments)
    return Term(result.sql, result.kind, f"{scalar.name or function}({names(arguments)})")


def is_of_one_row(function: str) -> bool:
    return function == "if" or function in _SCALARS
