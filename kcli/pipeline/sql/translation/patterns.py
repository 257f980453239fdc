"""LIKE, regular expressions and JSON paths, as far as Java and DuckDB read them alike."""

import re

from kcli.pipeline.sql.kinds import BOOLEAN, STRING, array
from kcli.pipeline.sql.translation.casts import implicit
from kcli.pipeline.sql.translation.syntax import Untranslatable
from kcli.pipeline.sql.translation.terms import Term, constant, doubt, quote, typed

_ESCAPE = r"\\[dDwWsStn]|\\[!-/:-@\[-`{-~]"
_CLASS = rf"\[\^?(?:{_ESCAPE}|[^\[\]\\&])+\]"
_REPEAT = r"(?:[*+?]|\{\d+(?:,\d*)?\})\??"
# A repeated group is left out, since the engines may capture different rounds of it.
_COMMON = re.compile(
    rf"(?:(?:{_ESCAPE}|{_CLASS}|[^\\\[\]{{}}()*+?|^$])(?:{_REPEAT})?|\((?:\?:)?|\)\??|[|^$])+"
)
_LINE_ENDS = r"[\x0b\r\x{85}\x{2028}\x{2029}]"
_IN_ANY_CASE = "(?i)"
_FOLDED_TO_ASCII = r"[\x{17f}\x{212a}]"  # By DuckDB. Java ignores the case of ASCII alone.
# Their other case is several letters, or depends on their neighbours.
_SPECIAL_CASES = {
    "upper": r"[ßŉǰΐΰև\x{1e96}-\x{1e9e}\x{1f50}-\x{1fff}\x{fb00}-\x{fb17}]",
    "lower": "Σ",
}


def _without(characters: str, term: Term, reason: str) -> str:
    sql = implicit(term, STRING).sql
    return f"CASE WHEN regexp_matches({sql}, '{characters}') THEN {doubt(reason)} ELSE {sql} END"


def in_case(function: str, term: Term) -> Term:
    sql = _without(_SPECIAL_CASES[function], term, "the case of a letter")
    if function == "lower":  # Spark keeps the dot.
        sql = f"replace({sql}, 'İ', 'i\u0307')"
    return typed(f"{function}({sql})", STRING)


def like(term: Term, pattern: Term) -> Term:
    subject, sql = implicit(term, STRING).sql, implicit(pattern, STRING).sql
    if not re.fullmatch(r"(?:[^\\]|\\[\\_%])*", str(pattern.value or "\\")):
        sql = _without(r"\\", pattern, "an escape in a pattern")
    return typed(rf"{subject} LIKE {sql} ESCAPE '\'", BOOLEAN)


def _arguments(term: Term, pattern: Term, *, repeatedly: bool = False) -> str:
    regex = constant(pattern, str)
    body = regex.removeprefix(_IN_ANY_CASE) if regex.isascii() else regex
    try:
        is_common = _COMMON.fullmatch(body) and not (repeatedly and _may_be_empty(regex))
    except re.error:
        is_common = False
    if not is_common:
        raise Untranslatable(f"the regular expression '{regex}'")
    doubtful = [_LINE_ENDS] if re.search(r"[.$]|\\[sS]", regex) else []
    doubtful += [r"\n$"] * ("$" in regex) + [_FOLDED_TO_ASCII] * (body != regex)
    if doubtful:
        reason = "a line end or a rare letter under a pattern"
        return f"{_without('|'.join(doubtful), term, reason)}, {quote(regex)}"
    return f"{implicit(term, STRING).sql}, {quote(regex)}"


def _may_be_empty(regex: str) -> bool:
    """The engines go on differently after an empty match."""
    return re.fullmatch(regex, "") is not None


def matches(term: Term, pattern: Term) -> Term:
    return typed(f"regexp_matches({_arguments(term, pattern)})", BOOLEAN)


def extracted(term: Term, pattern: Term, group: Term) -> Term:
    arguments = _arguments(term, pattern)
    if not 0 <= constant(group, int) <= len(re.findall(r"(?<![\\\[])\((?!\?)", pattern.value)):
        raise Untranslatable(f"the group {group.value}")
    return typed(f"regexp_extract({arguments}, {group.value})", STRING)


def replaced(term: Term, pattern: Term, replacement: Term, start: Term) -> Term:
    if constant(start, int) != 1 or re.search(r"\\|\$(?!\d(?!\d))", constant(replacement, str)):
        raise Untranslatable("this use of regexp_replace")
    ours = quote(replacement.value.replace("$", "\\"))
    arguments = _arguments(term, pattern, repeatedly=True)
    return typed(f"regexp_replace({arguments}, {ours}, 'g')", STRING)


def split(term: Term, pattern: Term, limit: Term) -> Term:
    if constant(limit, int) > 0 or "^" in constant(pattern, str).replace("[^", ""):
        raise Untranslatable("this use of split")
    return typed(f"string_split_regex({_arguments(term, pattern, repeatedly=True)})", array(STRING))


def json_value(term: Term, path: Term) -> Term:
    if not re.fullmatch(r"\$(\.[A-Za-z_]\w*|\[\d+\])+", constant(path, str)):
        raise Untranslatable(f"the path '{path.value}'")
    sql = implicit(term, STRING).sql
    found = f"json_extract({sql}, '{path.value}')"
    # Spark also reads some JSON that is not valid, and differs over fractions and nulls.
    is_doubtful = rf"""regexp_matches({found}, '^[^"].*\d[.eE]|^\d\.')"""
    is_doubtful += f" OR CAST({found} AS string) = 'null'" * path.value.endswith("]")
    failure = doubt("a fraction or a null in JSON")
    return typed(
        f"CASE WHEN NOT regexp_matches({sql}, '^\\s*[{{[]') THEN NULL"
        f" WHEN {is_doubtful} THEN {failure} ELSE {found} ->> '$' END",
        STRING,
    )
