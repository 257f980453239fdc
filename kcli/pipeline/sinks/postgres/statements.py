"""The statements that store rows in a PostgreSQL table. Each takes a JSON array of rows as $1.

None names the table's row type: `line` or `date` would mean a built-in type, and a row of that
type would have to satisfy the domains of columns that the query does not write.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from psycopg import sql

_WHOLE = ("smallint", "integer", "bigint")
_BINARY_FRACTIONS = ("real", "double precision")
_NUMBERS = (*_WHOLE, *_BINARY_FRACTIONS, "numeric", "money")
_EXACT_ARRAYS = tuple(f"{item}[]" for item in (*_WHOLE, "numeric"))
_TIMES = ("date", "timestamp with time zone", "timestamp without time zone")


class StoredType(NamedTuple):
    """A column's type as it was declared, and the type under any domain and modifier."""

    declared: str
    base: str


class TargetColumn(NamedTuple):
    """A column of the query. `sent` is the type that would be created for it."""

    name: str
    sent: str
    stored: StoredType

    @property
    def read_as(self) -> str:
        """The type that takes the value out of JSON whole."""
        if self.sent == "text" and self.stored.base in ("json", "jsonb"):
            return "text"
        if self.stored.declared in (self.sent, "numeric"):
            return self.stored.declared
        if self.sent in _WHOLE and self.stored.base in _WHOLE:
            return self.stored.declared
        if self.sent.startswith(_NUMBERS) and self.stored.base in _NUMBERS:
            return "numeric"
        if self.sent == "text" and self.stored.base == "numeric":
            return "numeric"
        if self.sent == "jsonb" and self.stored.base in _EXACT_ARRAYS:
            return "numeric[]"
        if self.sent.startswith(("timestamp", "text")) and self.stored.base in _TIMES:
            return _TIMES[-1] if self.stored.base == "date" else self.stored.base
        return self.stored.declared

    @property
    def value(self) -> str:
        """An explicit cast would cut text to fit, so it is used only between like types."""
        column, declared = f"r.{named(self.name)}", self.stored.declared
        return column if self.read_as == declared else f"CAST({column} AS {declared})"

    @property
    def is_rounded(self) -> str | None:
        """A condition, or None if the column holds every value."""
        column, base = f"r.{named(self.name)}", self.stored.base
        if self.read_as in (self.stored.declared, "text"):
            return None
        if self.read_as == "numeric[]":
            kept = f"{self.value}::numeric[]"
            return f"{kept} <> {column} AND {kept} <> {column}::float8[]::numeric[]"
        if self.read_as != "numeric":
            return f"{self.value} <> {column}"
        kept = f"{self.value}{'::text' * (base in _BINARY_FRACTIONS)}::numeric"
        if self.sent in _BINARY_FRACTIONS and base not in _WHOLE:
            # Past 15 digits a double is noise: 0.1 + 0.2 belongs in numeric(10, 2).
            return f"{kept} NOT IN ({column}, {column}::{self.sent}::numeric)"
        return f"{kept} <> {column}"


@dataclass(frozen=True)
class Statements:
    """`nulls` names the key's columns that are null in each of a statement's rows."""

    table: str
    columns: Sequence[TargetColumn]
    key: Sequence[str]

    def upsert(self, nulls: Collection[str] = ()) -> str:
        names = listed(column.name for column in self.columns)
        values = ", ".join(column.value for column in self.columns)
        insert = f"INSERT INTO {self.table} ({names}) SELECT {values} FROM {_rows(self.columns)}"
        others = [column for column in self.columns if column.name not in self.key]
        if not nulls:
            changes = ", ".join(f"{named(c.name)} = excluded.{named(c.name)}" for c in others)
            action = f"UPDATE SET {changes}" if changes else "NOTHING"
            return f"{insert} ON CONFLICT ({listed(self.key)}) DO {action}"
        # In most unique indexes, one null does not conflict with another.
        matches = self._matches(nulls)
        insert += f" WHERE NOT EXISTS (SELECT FROM {self.table} t WHERE {matches})"
        changes = ", ".join(f"{named(column.name)} = {column.value}" for column in others)
        update = f"UPDATE {self.table} t SET {changes} FROM {_rows(self.columns)} WHERE {matches}"
        return f"WITH _kcli_updated AS ({update}) {insert}" if changes else insert

    def delete(self, nulls: Collection[str] = ()) -> str:
        rows = _rows(column for column in self.columns if column.name in self.key)
        return f"DELETE FROM {self.table} t USING {rows} WHERE {self._matches(nulls)}"

    def first_rounded(self, *, keys_only: bool) -> str | None:
        """A query for the index of a column that would change some value; None if none can."""
        columns = [c for c in self.columns if c.name in self.key or not keys_only]
        cases = [
            f"WHEN {c.is_rounded} THEN {self.columns.index(c)}" for c in columns if c.is_rounded
        ]
        return f"SELECT min(CASE {' '.join(cases)} END) FROM {_rows(columns)}" if cases else None

    def _matches(self, nulls: Collection[str]) -> str:
        return " AND ".join(
            f"t.{named(column.name)} "
            + ("IS NULL" if column.name in nulls else f"= {column.value}")
            for column in self.columns
            if column.name in self.key
        )


def named(name: str) -> str:
    return sql.Identifier(name).as_string()


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(named, names))


def _rows(columns: Iterable[TargetColumn]) -> str:
    definitions = ", ".join(f"{named(column.name)} {column.read_as}" for column in columns)
    return f"json_to_recordset($1::json) AS r({definitions})"
