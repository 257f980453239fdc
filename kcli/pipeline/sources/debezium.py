"""Reads Debezium's change events, which are JSON with or without their schema."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pyspark.sql.types import DataType

from kcli.pipeline.definition.ddl import quoted
from kcli.pipeline.definition.spellings import RECORD_COLUMNS
from kcli.pipeline.errors import PipelineError
from kcli.pipeline.sources.debezium_values import (
    Field,
    as_plain_json,
    column_type,
    fields_of,
    is_unchanged,
)

OLD_KEY, NEW_KEY = "__debezium.oldkey", "__debezium.newkey"
CHANGE_TYPE = (
    "STRUCT<key: STRING, deleted: BOOLEAN, starts: BOOLEAN, unchanged: ARRAY<STRING>, "
    "position: BIGINT, old_key: STRING, moved_at: BIGINT, new_key: STRING>"
)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class ChangeEvent(NamedTuple):
    """A truncate has no `key`. One that `starts` a row owes nothing to its key's earlier events.

    `position` is in the database's log. When a key changes, a delete names the `new_key` and a
    create the `old_key`, both at the position `moved_at`.
    """

    key: str | None
    deleted: bool
    starts: bool = False
    unchanged: Sequence[str] = ()
    position: int | None = None
    old_key: str | None = None
    moved_at: int | None = None
    new_key: str | None = None


class Decoded(NamedTuple):
    """`row` is plain JSON. A record that is no event has only a `fault`."""

    row: str = "{}"
    change: ChangeEvent | None = None
    fault: str | None = None


class EventReader(NamedTuple):
    """`columns` has the name and type of the column for each field.

    `on_new_field` is the message to stop with at a field that has none, if any; {} is its column.
    """

    columns: Mapping[str, tuple[str, DataType]]
    on_new_field: str = ""

    def read(
        self, key: bytes | None, value: bytes | None, old_key: bytes | None, new_key: bytes | None
    ) -> Decoded:
        try:
            event, fields = (None, {}) if value is None else _event(value)
        except _MALFORMED:
            return Decoded(fault="the value is not one of Debezium's change events in JSON")
        if event is not None and event["op"] == "t":
            return Decoded(change=ChangeEvent(None, True, position=_position(event)))
        if key is None:
            return Decoded(fault="the event has no key; its table needs a primary key")
        everything = [name for name, _ in self.columns.values()]
        if event is None:  # The tombstone after a delete, or all that compaction left of it.
            return Decoded(change=ChangeEvent(_key_text(key), True, unchanged=everything))
        change = ChangeEvent(_key_text(key), event["op"] == "d", True, position=_position(event))
        if change.deleted and new_key is not None:  # Its values are kept for the new key.
            change = change._replace(starts=False, unchanged=everything, new_key=_key_text(new_key))
        if change.deleted:
            return Decoded(change=change)
        if old_key is not None:
            change = change._replace(old_key=_key_text(old_key), moved_at=change.position)
        return self._row(event["after"], fields, change._replace(starts=event["op"] != "u"))

    def _row(
        self, after: dict[str, Any], fields: Mapping[str, Field], change: ChangeEvent
    ) -> Decoded:
        if self.on_new_field and not after.keys() <= self.columns.keys():
            for name in after.keys() - self.columns.keys() - set(RECORD_COLUMNS):
                if after[name] is not None:
                    ddl = column_type(fields[name]) if name in fields else "STRING"
                    raise PipelineError(self.on_new_field.replace("{}", f"{quoted(name)} {ddl}"))
        if after.keys().isdisjoint(self.columns):
            return Decoded(fault="the row has none of the schema's fields")
        row, unchanged = {}, []
        for name, (column, kind) in self.columns.items():
            if is_unchanged(value := after.get(name)):
                unchanged.append(column)
                continue
            try:
                row[column] = as_plain_json(value, fields.get(name, {}), kind)
            except _MALFORMED as error:
                return Decoded(fault=f"the field '{name}' cannot be read: {error}")
        return Decoded(json.dumps(row), change._replace(unchanged=unchanged))


def described_columns(values: Iterable[bytes]) -> str:
    """Spark's DDL for the columns that events' schemas have. Of two types, the later counts."""
    columns: dict[str, str] = {}
    for value in values:
        try:
            columns |= {name: column_type(field) for name, field in _event(value)[1].items()}
        except _MALFORMED:
            continue
    return ", ".join(
        f"{quoted(n)} {kind}" for n, kind in columns.items() if n not in RECORD_COLUMNS
    )


def plain_rows(values: Iterable[bytes]) -> list[bytes]:
    """The rows of events as they were sent, less their unchanged values."""
    rows = []
    for value in values:
        try:
            given = _event(value)[0]["after"].items()
        except _MALFORMED:
            continue
        rows.append(json.dumps({n: each for n, each in given if not is_unchanged(each)}).encode())
    return rows


def key_fields(key: bytes) -> list[str]:
    try:
        return list(_payload(key)[0].keys())
    except _MALFORMED:
        return []


def _payload(data: bytes) -> tuple[Any, Field]:
    whole = json.loads(data)
    if isinstance(whole, dict) and whole.keys() == {"schema", "payload"}:
        return whole["payload"], whole["schema"] or {}
    return whole, {}


def _event(value: bytes) -> tuple[dict[str, Any], dict[str, Field]]:
    """An event, and the schema of each field of its row."""
    event, schema = _payload(value)
    has_row = event["op"] in ("c", "r", "u") and isinstance(event["after"], dict)
    if not has_row and event["op"] != "d" and (event["op"] != "t" or _position(event) is None):
        raise ValueError
    return event, fields_of(fields_of(schema).get("after", {}))


def _key_text(key: bytes) -> str:
    """The same with or without a schema."""
    try:
        return json.dumps(
            _payload(key)[0], separators=(",", ":"), ensure_ascii=False, sort_keys=True
        )
    except _MALFORMED:
        return key.decode(errors="backslashreplace")


def _position(event: Mapping[str, Any]) -> int | None:
    """PostgreSQL's place in its log, or else when the connector made the event."""
    source = event.get("source")
    lsn, ms = source.get("lsn") if isinstance(source, dict) else None, event.get("ts_ms")
    places = lsn, event.get("ts_ns"), ms * 10**6 if type(ms) is int else None
    return next((place for place in places if type(place) is int and 0 <= place < 1 << 63), None)
