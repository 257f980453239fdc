"""Sends rows to PostgreSQL, from an executor.

Nothing is kept in a session between statements, so a pooler may give each to another server.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import psycopg

from kcli.pipeline.errors import PipelineError
from kcli.pipeline.sinks.keyed import KeyedRow, attempts
from kcli.pipeline.sinks.postgres.statements import Statements, named
from kcli.pipeline.sinks.postgres.tables import Connection, allow_null_keys, run
from kcli.pipeline.state.dead_letters import DeadLetter

# The classes of SQLSTATE that blame a row: cardinality, data, constraints, limits and triggers.
_ROW_FAULTS = ("21", "22", "23", "54", "P0")


def connect(settings: dict[str, Any]) -> Connection:
    # A raw cursor takes $1, so that a % in a name is only a character.
    return psycopg.connect(
        **settings, autocommit=True, prepare_threshold=None, cursor_factory=psycopg.RawCursor
    )


def cause_of(error: psycopg.Error) -> str:
    message = error.diag.message_primary or str(error)
    return message.strip().partition("\n")[0].removeprefix("connection failed: ")


def store_all(
    settings: dict[str, Any], statements: Statements, chunks: Iterable[list[KeyedRow]]
) -> Iterator[DeadLetter]:
    connection: Connection | None = None
    try:
        for chunk in chunks:
            for _ in attempts():
                try:
                    if connection is None or connection.closed:
                        connection = connect(settings)
                    yield from list(_store(connection, statements, chunk))
                    break
                except psycopg.OperationalError as error:  # A restart, or a deadlock.
                    cause = cause_of(error)
            else:
                raise PipelineError(f"Cannot write to PostgreSQL: {cause}")
    except psycopg.Error as error:
        raise PipelineError(f"Cannot write to PostgreSQL: {cause_of(error)}") from None
    finally:
        if connection is not None:
            connection.close()


def _store(
    connection: Connection, statements: Statements, items: list[KeyedRow]
) -> Iterator[DeadLetter]:
    """One bad row fails a statement, so halve the rows until it stands alone."""
    try:
        fault = _apply(connection, statements, items)
    except psycopg.Error as error:
        if not (error.sqlstate or "").startswith(_ROW_FAULTS):
            raise
        fault = cause_of(error)
    if fault and len(items) == 1:
        yield items[0].rejected(f"PostgreSQL rejected the row: {fault}")
    elif fault:
        yield from _store(connection, statements, items[: len(items) // 2])
        yield from _store(connection, statements, items[len(items) // 2 :])


def _apply(connection: Connection, statements: Statements, items: list[KeyedRow]) -> str | None:
    """Store each key's last row, or say what the table would round."""
    alike: dict[tuple[bool, tuple[str, ...]], list[str]] = {}
    for item in {item.key: item for item in items}.values():
        fields = json.loads(item.row) if item.has_null_key else None
        nulls = tuple(name for name in statements.key if fields[name] is None) if fields else ()
        alike.setdefault((item.is_deleted, nulls), []).append(item.row)
    # Deletes go first, since they may free a value that is unique.
    for (is_deleted, nulls), each in sorted(alike.items(), reverse=True):
        rows = f"[{','.join(each)}]"
        if fault := _rounding(connection, statements, rows, keys_only=is_deleted):
            return fault
        statement = statements.delete(nulls) if is_deleted else statements.upsert(nulls)
        try:
            run(connection, statement, rows)
        except psycopg.errors.NotNullViolation as error:
            if error.diag.column_name not in nulls:
                raise
            allow_null_keys(connection, statements)
            run(connection, statement, rows)
    return None


def _rounding(
    connection: Connection, statements: Statements, rows: str, *, keys_only: bool
) -> str | None:
    query = statements.first_rounded(keys_only=keys_only)
    try:
        if not query or (index := run(connection, query, rows)[0][0]) is None:
            return None
    except psycopg.errors.FeatureNotSupported as error:  # Its word for NaN as an integer.
        return cause_of(error)
    name, _, stored = statements.columns[index]
    return (
        f"the column {named(name)} is {stored.declared}, which would round its value; "
        "round it in the query, or widen the column"
    )
