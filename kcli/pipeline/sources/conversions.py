"""Spark SQL that reads a value with one meaning as its column's type, and any other as null.

Spark's own readers guess: to them "12,50" is 1250, and "20260101" is a count of days. So each
value reaches these as text. That of a JSON number starts with MARK.
"""

import re

from kcli.pipeline.definition.ddl import outermost
from kcli.pipeline.definition.spellings import DOUBLE_DIGITS, DOUBLE_LIMIT, NUMBER

MARK = "\x7f#"
WHOLE_BITS = {"TINYINT": 8, "BYTE": 8, "SMALLINT": 16, "SHORT": 16, "INT": 32, "INTEGER": 32}
WHOLE_BITS |= {"BIGINT": 64, "LONG": 64}
DECIMALS = ("DECIMAL", "DEC", "NUMERIC")

_DECIMAL = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d{1,3})?"
_NOT_FINITE = r"(?i:[+-]?(?:nan|inf|infinity))"
_DAY = r"\d{4}-\d\d?-\d\d?"
_CLOCK = r"\d\d?:\d\d:\d\d(?:\.\d++)?"
# Not abbreviations: CST is in Chicago, Havana and Shanghai.
_ZONE = r" ?(?:Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?|[A-Z][a-z]++/[\w/+-]++)"
# Other ways to write a time, and what makes each the usual one.
_RESPELLINGS = (
    (r"\A((?:19|20)\d\d)(\d\d)(\d\d)(?=\z|[Tt ])", "$1-$2-$3"),
    (r"\A(\d{4})/(\d\d?)/", "$1-$2-"),
    (r"(?<=\d)[Tt](\d\d):?(\d\d)", "T$1:$2"),
    (r"(?<=T\d\d:\d\d)(\d\d)", ":$1"),
    (r"\A([\d-]++[T ]\d\d?:\d\d)(?!:)", "$1:00"),
    (r"(?<=:\d\d),(?=\d)", "."),
    (r"(?<=\d)z\z", "Z"),
    (r"(Z|[+-]\d\d:\d\d)\[[\w/+-]++\]\z", "$1"),
)
_FIRST_SECOND, _END = -62_135_596_800, 253_402_300_800  # The years 1 to 9999.


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("${", "$\\{") + "'"


def matches(text: str, pattern: str) -> str:
    return f"{text} RLIKE " + literal(rf"\A(?:{pattern})\z")


def unmarked(text: str) -> str:
    """A value as the record has it. In an object or an array, each number loses its quotes too."""
    numbers = literal(rf'"{MARK}([\w.+-]++)"|\A{MARK}([\w.+-]++)\z')
    return f"if(contains({text}, '{MARK}'), regexp_replace({text}, {numbers}, '$1$2'), {text})"


def precision_and_scale(decimal: str) -> tuple[int, int]:
    precision, scale, *_ = [*map(int, re.findall(r"\d+", decimal) or ["10"]), 0]
    return precision, scale


def converted(raw: str, kind: str) -> str:
    """`raw` is named many times, so it should be cheap."""
    word, text = outermost(kind), _bare(raw)
    if word == "STRING":
        return f"CAST({unmarked(raw)} AS {kind})" if "COLLATE" in kind else unmarked(raw)
    if word in WHOLE_BITS:
        plain = matches(text, r"-?\d++")
        exact = f"try_cast({_decimal(text, 'DECIMAL(38,0)')} AS {kind})"
        return f"if({plain}, try_cast({text} AS {kind}), {exact})"
    if word in DECIMALS:
        return _decimal(text, kind)
    if word in ("DOUBLE", "FLOAT", "REAL"):
        number = f"try_cast({text} AS {kind})"
        return (
            f"CASE WHEN {matches(text, _DECIMAL)} THEN {_finite(text, number)} "
            f"WHEN {matches(text, _NOT_FINITE)} THEN {number} END"
        )
    if word == "DATE":
        return _time(text, kind, rf"{_DAY}(?:[T ]00:00:00(?:\.0++)?(?:{_ZONE})?)?")
    if word == "TIMESTAMP_NTZ" or "WITHOUT" in kind:
        return _time(raw, kind, f"{_DAY}(?:[T ]{_CLOCK})?")
    if word.startswith("TIMESTAMP"):
        written = _time(raw, kind, f"{_DAY}(?:[T ]{_CLOCK}(?:{_ZONE})?)?")
        return f"if(startswith({raw}, '{MARK}'), {_from_seconds(text)}, {written})"
    if word == "BINARY":
        return f"try_to_binary({raw}, 'base64')"
    return f"try_cast({text} AS {kind})"


def converted_as_inferred(raw: str, kind: str, stop: str) -> str:
    """Nobody chose this type, so text such as "02134" is not made a number.

    A value that a wider type would hold gives `stop`.
    """
    value, text = converted(raw, kind), _bare(raw)
    if kind == "DATE":
        is_time = f"{converted(raw, 'TIMESTAMP')} IS NOT NULL AND NOT startswith({raw}, '{MARK}')"
        return f"coalesce({value}, if({is_time}, {stop}, NULL))"
    stop = f"if(abs(try_cast({text} AS DOUBLE)) < 1e38, {stop}, NULL)"
    if kind == "DOUBLE":
        digits = rf"regexp_replace({text}, '\\A[-0.]++|\\.?0*+\\z|\\.', '')"
        is_large = f"abs(try_cast({text} AS DOUBLE)) >= {DOUBLE_LIMIT}"
        is_long = f"NOT {text} RLIKE '[eE]' AND ({is_large} OR length({digits}) > {DOUBLE_DIGITS})"
        value = f"if(octet_length({raw}) > 15 AND {is_long}, {stop}, {value})"
        rest = f"if({matches(text, _NOT_FINITE)}, try_cast({text} AS DOUBLE), NULL)"
        return f"if({matches(text, NUMBER)}, {value}, {rest})"
    if kind == "BIGINT" or kind.startswith("DECIMAL"):
        return f"if({matches(text, NUMBER)}, coalesce({value}, {stop}), NULL)"
    return value


def _bare(raw: str) -> str:
    return f"trim(replace({raw}, '{MARK}', ''))"


def _finite(text: str, number: str) -> str:
    """A number too large for its type would be infinity."""
    is_short = f"octet_length({text}) < 30 AND NOT contains(upper({text}), 'E')"
    return f"if({is_short} OR abs({number}) < double('inf'), {number}, NULL)"


def _decimal(text: str, kind: str) -> str:
    """A cast would round away the digits that the type has no room for."""
    _, scale = precision_and_scale(kind)
    plain = matches(text, rf"-?\d++(?:\.\d{{0,{scale}}}0*+)?")
    fraction = rf"length(regexp_extract({text}, '\\.(\\d*)'))"
    exponent = f"coalesce(try_cast(regexp_extract({text}, '[eE](.*)') AS INT), 0)"
    digits = f"regexp_replace({text}, '[eE].*|[^0-9]', '')"
    significant = f"length(trim(TRAILING '0' FROM {digits}))"
    places = f"{fraction} - {exponent} - (length({digits}) - {significant})"
    fits = f"{matches(text, _DECIMAL)} AND ({significant} = 0 OR {places} <= {scale})"
    return f"if({plain} OR {fits}, try_cast({text} AS {kind}), NULL)"


def _time(text: str, kind: str, pattern: str) -> str:
    usual = f"trim({text})"
    for other, replacement in _RESPELLINGS:
        usual = f"regexp_replace({usual}, {literal(other)}, '{replacement}')"
    whole = literal(rf"\A(?:{pattern})\z")
    return f"try_cast(if({text} RLIKE {whole}, {text}, regexp_substr({usual}, {whole})) AS {kind})"


def _from_seconds(text: str) -> str:
    seconds = f"try_cast({text} AS DECIMAL(18,6))"
    is_time = f"{matches(text, _DECIMAL)} AND {seconds} >= {_FIRST_SECOND} AND {seconds} < {_END}"
    return f"if({is_time}, timestamp_seconds({seconds}), NULL)"
