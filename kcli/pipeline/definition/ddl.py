"""Reads and writes a schema such as "id STRING, at TIMESTAMP". It needs no Spark.

It is Spark's DDL, and one thing more: `name TYPE FROM field` reads a field of another name.
"""

import re
from dataclasses import dataclass
from functools import cache

from kcli.common.errors import nearest

_TYPES = (
    "array bigint binary boolean byte char character date dec decimal double float int integer "
    "interval long map numeric real short smallint string struct time timestamp timestamp_ltz "
    "timestamp_ntz tinyint varchar variant"
)
_TOKEN = re.compile(r"--.*|`(?:[^`]|``)*`|'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\"|\w+|\S")
_AFTER_A_TYPE = ("", ",", ">", "FROM", "NOT", "COMMENT")
_DETAILS = re.compile(r"(\([0-9,]+\))?( COLLATE \S+| WITH(OUT| LOCAL) TIME ZONE)?", re.IGNORECASE)
_DEEPEST = 30


@dataclass(frozen=True)
class ArrayOf:
    item: "Kind"


@dataclass(frozen=True)
class MapOf:
    item: "Kind"


@dataclass(frozen=True)
class SchemaMember:
    """A column, or a field of a struct. `key` is what records call it."""

    name: str
    kind: "Kind"
    key: str


Members = tuple[SchemaMember, ...]
# A plain type is its text, such as "DECIMAL(10,2)".
Kind = str | ArrayOf | MapOf | Members


def quoted(name: str) -> str:
    """A name for Spark, in which a dot or a space is only a character."""
    return "`" + name.replace("`", "``") + "`"


@cache
def parse_schema(schema: str) -> Members:
    """Raises `ValueError`."""
    tokens = [token for token in _TOKEN.findall(schema) if not token.startswith("--")]
    if tokens.count("<") != tokens.count(">") or tokens.count("(") != tokens.count(")"):
        raise ValueError("its brackets do not match")
    return _Parser(tokens).members("", 0)


def column_types(schema: str) -> dict[str, str]:
    """Return each column's outermost type, in lower case. Raises `ValueError`."""
    return {m.name: outermost(m.kind).lower() for m in parse_schema(schema)}


def outermost(kind: Kind) -> str:
    return re.split(r"\W", type_text(kind), maxsplit=1)[0]


def spark_ddl(schema: str) -> str:
    """The schema of the rows, which does not say where their columns come from."""
    return schema_text(parse_schema(schema), keys=False)


def schema_text(members: Members, *, keys: bool = True, separator: str = " ") -> str:
    return ", ".join(
        f"{quoted(m.name)}{separator}{type_text(m.kind, keys=keys)}"
        + (f" FROM {quoted(m.key)}" if keys and m.key != m.name else "")
        for m in members
    )


def type_text(kind: Kind, *, keys: bool = False) -> str:
    match kind:
        case ArrayOf(item):
            return f"ARRAY<{type_text(item, keys=keys)}>"
        case MapOf(item):
            return f"MAP<STRING, {type_text(item, keys=keys)}>"
        case tuple():
            return f"STRUCT<{schema_text(kind, keys=keys, separator=': ')}>"
    return kind


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self._left = tokens[::-1]

    def members(self, end: str, depth: int) -> Members:
        members: dict[str, SchemaMember] = {}
        while not members or self._skip(","):
            member = self._member(depth)
            if members.setdefault(member.name.lower(), member) is not member:
                advice = f"another name, as in {member.name}_2 STRING FROM {member.name}"
                raise ValueError(
                    f"it has the column '{member.name}' twice, since SQL ignores case; "
                    f"give one {advice}"
                )
        self._expect(end, member.name)
        return tuple(members.values())

    def _member(self, depth: int) -> SchemaMember:
        if self._next() in ("", ",", ">"):
            raise ValueError("it has a comma with no column")
        name = key = self._name()
        self._skip(":")
        if self._next() in ("", ",", ">"):
            raise ValueError(f"the column '{name}' has no type")
        if not self._next().isidentifier():
            raise ValueError(f"the name that starts with '{name}{self._next()}' needs `backticks`")
        kind = self._kind(name, depth)
        if self._skip("FROM"):
            key = self._name()
        if self._skip("NOT"):
            self._expect("NULL", name)
        if self._skip("COMMENT"):
            self._take()
        return SchemaMember(name, kind, key)

    def _kind(self, name: str, depth: int) -> Kind:
        word = self._take()
        if depth > _DEEPEST:
            raise ValueError(f"it is nested more than {_DEEPEST} deep")
        if word.lower() not in _TYPES.split():
            guess = nearest(word.lower(), _TYPES.split())
            advice = f"; did you mean {guess.upper()}" if guess else ""
            raise ValueError(f"the column '{name}' has the unknown type '{word}'{advice}")
        if (word := word.upper()) not in ("ARRAY", "MAP", "STRUCT"):
            return self._plain(word, name)
        self._expect("<", name)
        if word == "STRUCT":
            return () if self._skip(">") else self.members(">", depth + 1)
        if word == "MAP":
            if not self._skip("STRING"):
                raise ValueError(f"the keys of the map '{name}' must be STRING")
            self._expect(",", name)
        item = self._kind(name, depth + 1)
        self._expect(">", name)
        return ArrayOf(item) if word == "ARRAY" else MapOf(item)

    def _plain(self, word: str, name: str) -> str:
        details = ""
        while self._next() not in _AFTER_A_TYPE or details.count("(") > details.count(")"):
            token = self._take().upper()
            if not token:
                raise ValueError("its brackets do not match")
            details += f" {token}" if token.isidentifier() else token
        if word != "INTERVAL" and not _DETAILS.fullmatch(details):
            raise ValueError(f"the column '{name}' has '{details.strip()}' where a comma should be")
        return "STRING" if word in ("CHAR", "CHARACTER", "VARCHAR") else word + details

    def _name(self) -> str:
        token = self._take()
        return token[1:-1].replace("``", "`") if token.startswith("`") else token

    def _next(self) -> str:
        return self._left[-1].upper() if self._left else ""

    def _take(self) -> str:
        return self._left.pop() if self._left else ""

    def _skip(self, token: str) -> bool:
        if found := self._next() == token:
            self._take()
        return found

    def _expect(self, token: str, name: str) -> None:
        if not self._skip(token):
            found = f"'{self._take()}'" if self._left else "its end"
            raise ValueError(f"the column '{name}' has {found} where '{token or ','}' should be")
