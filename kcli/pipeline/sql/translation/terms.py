"""A translated expression, and literals."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from kcli.pipeline.sql.kinds import BIGINT, DOUBLE, INT, MOST_DIGITS, STRING, VOID, SqlType, decimal
from kcli.pipeline.sql.printing import java_double
from kcli.pipeline.sql.translation.syntax import Untranslatable

# In a name, it stands for a part that we cannot spell as Spark would.
UNNAMED = "\0"


class Term(NamedTuple):
    sql: str  # DuckDB's. It needs no brackets around it.
    kind: SqlType
    name: str = UNNAMED  # How Spark writes it in the name of a column.
    label: str | None = None  # The name of a column that is only this, if that is another.
    value: Any = None  # A literal's.
    is_column: bool = False

    @property
    def heading(self) -> str:
        return self.name if self.label is None else self.label


NULL = Term("NULL", VOID, "NULL")


def typed(sql: str, kind: SqlType, name: str = UNNAMED) -> Term:
    """DuckDB has its own ideas of a result's type."""
    return Term(f"CAST({sql} AS {kind.duckdb})", kind, name)


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def fail(reason: str) -> str:
    return f"error({quote(reason)})"


def doubt(subject: str) -> str:
    """For a value that Spark treats otherwise."""
    return fail(f"This needs Spark, for {subject}")


def names(terms: Iterable[Term]) -> str:
    return ", ".join(term.name for term in terms)


def text(value: str) -> Term:
    if UNNAMED in value:
        raise Untranslatable("a NUL in a string")
    return typed(quote(value), STRING, value)._replace(value=value)


def number(digits: str, kind: SqlType | None = None) -> Term:
    value: int | float | Decimal
    if kind == DOUBLE or "e" in digits.lower():
        value = float(digits)
        kind, name = DOUBLE, java_double(value)
    elif "." not in digits and -(1 << 63) <= (value := int(digits)) < 1 << 63:
        kind, name = kind or (INT if -(1 << 31) <= value < 1 << 31 else BIGINT), str(value)
    else:
        value = Decimal(digits)
        scale = len(digits.partition(".")[2])
        if (precision := max(len(value.as_tuple().digits), scale)) > MOST_DIGITS or kind:
            raise Untranslatable(f"the number {digits}")
        kind, name = decimal(precision, scale), UNNAMED if "E" in str(value) else str(value)
    return typed(quote(digits), kind, name)._replace(value=value)


def constant(term: Term, of: type) -> Any:
    """The value of an argument that is translated only as a literal."""
    if type(term.value) is not of:
        raise Untranslatable(f"the argument {term.name.replace(UNNAMED, '...')}")
    return term.value
