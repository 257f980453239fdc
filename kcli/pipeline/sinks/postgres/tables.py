"""Reads and changes the definition of a PostgreSQL table. `table` is its name, quoted."""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg import sql

from kcli.pipeline.sinks.postgres.statements import Statements, StoredType, listed, named

Connection = psycopg.Connection[Any]

_COLUMNS = """
    WITH RECURSIVE layers AS (
        SELECT attname, format_type(atttypid, atttypmod) AS declared, atttypid AS kind
        FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attname, declared, typbasetype FROM layers JOIN pg_type t ON t.oid = kind
        WHERE typtype = 'd'
    )
    SELECT attname, declared, format_type(kind, NULL) FROM layers JOIN pg_type t ON t.oid = kind
    WHERE typtype <> 'd'
"""
_CONSTRAINTS = """
    SELECT conname, contype = 'p', ARRAY(
        SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)
    )
    FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype <> 'n'
"""
_UNIQUE_INDEXES = """
    SELECT indexrelid::regclass::text, conname, indisprimary, ARRAY(
        SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey)
    )
    FROM pg_index LEFT JOIN pg_constraint ON conindid = indexrelid AND conrelid = indrelid
    WHERE indrelid = to_regclass($1) AND indisunique
"""
_OFFSET_COMMENT = """
    SELECT col_description(attrelid, attnum) FROM pg_attribute
    WHERE attrelid = to_regclass($1) AND attname = '_offset'
"""
_NOTE = "For kcli, the ids of the first topics that these offsets came from: "
_IS_PUBLISHED = """
    SELECT 1 FROM pg_publication_tables
    WHERE format('%I.%I', schemaname, tablename)::regclass = to_regclass($1)
"""


def run(connection: Connection, statement: str, *values: object) -> list[Any]:
    cursor = connection.execute(statement.encode(), values or None)
    return cursor.fetchall() if cursor.description else []


def stored_columns(connection: Connection, table: str) -> dict[str, StoredType]:
    """A missing table has none."""
    return {name: StoredType(*types) for name, *types in run(connection, _COLUMNS, table)}


def note_topic_ids(connection: Connection, table: str, ids: dict[str, str]) -> dict[str, str]:
    """The note is a comment on `_offset`, if it has no other and the user may give it one."""
    comment = run(connection, _OFFSET_COMMENT, table)[0][0] or _NOTE + "{}"
    with contextlib.suppress(ValueError, psycopg.errors.InsufficientPrivilege):
        noted = dict(json.loads(comment.removeprefix(_NOTE)))
        if (ids := ids | noted) != noted:
            text = sql.Literal(_NOTE + json.dumps(ids)).as_string(connection)
            run(connection, f"COMMENT ON COLUMN {table}._offset IS {text}")
    return ids


def widened_key(connection: Connection, table: str, key: Sequence[str], column: str) -> str:
    """The statements that add a column of text to the table, and to its unique key."""
    steps, kind = [f"ALTER TABLE {table} ADD {named(column)} text NOT NULL DEFAULT ''"], "UNIQUE"
    for index, constraint, is_primary, names in run(connection, _UNIQUE_INDEXES, table):
        if set(names) == set(key):
            kind = "PRIMARY KEY" if is_primary else kind
            steps.append(
                f"ALTER TABLE {table} DROP CONSTRAINT {named(constraint)}"
                if constraint
                else f"DROP INDEX {index}"
            )
    return "; ".join([*steps, f"ALTER TABLE {table} ADD {kind} ({listed([*key, column])})"])


def allow_null_keys(connection: Connection, statements: Statements) -> None:
    """Make the primary key a unique one, if the table is just as the sink creates them.

    Any other keeps its owner's rules. So does one whose key a reference or replication needs.
    """
    table, key = statements.table, statements.key
    if not _plain_primary_key(connection, statements):
        return
    refusals = psycopg.errors.InsufficientPrivilege, psycopg.errors.DependentObjectsStillExist
    with contextlib.suppress(*refusals), connection.transaction():
        run(connection, f"LOCK TABLE {table}")
        if not (constraint := _plain_primary_key(connection, statements)):
            return  # Another task came first.
        unique = "UNIQUE" + " NULLS NOT DISTINCT" * (connection.info.server_version >= 150000)
        run(connection, f"ALTER TABLE {table} DROP CONSTRAINT {named(constraint)}")
        changes = "".join(f"ALTER {named(name)} DROP NOT NULL, " for name in key)
        run(connection, f"ALTER TABLE {table} {changes}ADD {unique} ({listed(key)})")


def _plain_primary_key(connection: Connection, statements: Statements) -> str | None:
    match run(connection, _CONSTRAINTS, statements.table):
        case [(str(name), True, columns)] if set(columns) == set(statements.key):
            has_others = len(stored_columns(connection, statements.table)) > len(statements.columns)
            return None if has_others or run(connection, _IS_PUBLISHED, statements.table) else name
    return None
