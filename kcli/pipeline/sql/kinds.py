"""Spark's data types, and what DuckDB calls them."""

from typing import NamedTuple

from kcli.pipeline.definition.ddl import quoted

MOST_DIGITS = 38
# Each type of whole number, from the narrowest, with the digits that Spark allows it as a decimal.
WHOLE_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 20}


class SqlType(NamedTuple):
    """`parts` are the named fields of a struct, or the one item of an array."""

    name: str
    precision: int = 0
    scale: int = 0
    parts: tuple[tuple[str, "SqlType"], ...] = ()

    def __str__(self) -> str:
        """As Spark shows it."""
        if self.name == "struct":
            return f"struct<{','.join(f'{name}:{kind}' for name, kind in self.parts)}>"
        if self.name == "array":
            return f"array<{self.item}>"
        return f"decimal({self.precision},{self.scale})" if self.precision else self.name

    @property
    def ddl(self) -> str:
        if self.name == "struct":
            return f"struct<{','.join(f'{quoted(n)}:{kind.ddl}' for n, kind in self.parts)}>"
        return f"array<{self.item.ddl}>" if self.name == "array" else str(self)

    @property
    def duckdb(self) -> str:
        """Fields go by their places, so that no name of a user's gets into DuckDB's SQL."""
        if self.name == "struct":
            fields = (f"f{place} {kind.duckdb}" for place, (_, kind) in enumerate(self.parts))
            return f"STRUCT({', '.join(fields)})"
        if self.name == "array":
            return f"{self.item.duckdb}[]"
        return "int" if self == VOID else str(self)

    @property
    def item(self) -> "SqlType":
        return self.parts[0][1]

    @property
    def is_whole(self) -> bool:
        return self.name in WHOLE_DIGITS

    @property
    def is_number(self) -> bool:
        return self.is_whole or self.name in ("decimal", "double")

    @property
    def is_time(self) -> bool:
        return self in (DATE, TIMESTAMP)


Fields = tuple[tuple[str, SqlType], ...]

VOID = SqlType("void")
BOOLEAN = SqlType("boolean")
INT = SqlType("int")
BIGINT = SqlType("bigint")
DOUBLE = SqlType("double")
STRING = SqlType("string")
DATE = SqlType("date")
TIMESTAMP = SqlType("timestamp")


def decimal(precision: int, scale: int) -> SqlType:
    return SqlType("decimal", min(precision, MOST_DIGITS), min(scale, MOST_DIGITS))


def array(item: SqlType) -> SqlType:
    return SqlType("array", parts=(("", item),))


def struct(fields: Fields) -> SqlType:
    return SqlType("struct", parts=fields)
