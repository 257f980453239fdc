"""Reads Debezium's encodings of a database's values. It needs no Spark session.

A field is described by `field`, its part of an event's schema, which is empty if there is none.
"""

import base64
import hashlib
import json
import re
import uuid
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Context, Decimal, DecimalException, Inexact, InvalidOperation
from typing import Any

from pyspark.sql import types

from kcli.pipeline.definition.ddl import quoted

Field = Mapping[str, Any]

_UNCHANGED = "__debezium_unavailable_value"
_AS_BASE64 = base64.b64encode(_UNCHANGED.encode()).decode()
_AS_UUID = str(uuid.UUID(bytes=hashlib.md5(_UNCHANGED.encode()).digest(), version=3))
_TEXTS = (_UNCHANGED, _AS_BASE64, _UNCHANGED.encode().hex())
_PLACEHOLDERS = (
    *_TEXTS,
    *([text] for text in (*_TEXTS, _AS_UUID)),
    list(_UNCHANGED.encode()),
    {_UNCHANGED: _UNCHANGED},
    json.dumps({_UNCHANGED: _UNCHANGED}, separators=(",", ":")),
)
_EPOCH = datetime(1970, 1, 1)
_NANOSECONDS_IN = {"": 10**6, "Micro": 10**3, "Nano": 1}
_LAST_MS = 253_402_300_799_999
_INFINITE = 9_223_372_036_800_000_000
_PRIMITIVES = {"int8": "TINYINT", "int16": "SMALLINT", "int32": "INT", "int64": "BIGINT"}
_PRIMITIVES |= {"float": "FLOAT", "double": "DOUBLE", "boolean": "BOOLEAN", "bytes": "BINARY"}
_BITS = {"byte": 8, "short": 16, "integer": 32, "long": 64}
_TIME = re.compile(r"(|Micro|Nano)(Timestamp|Time|Duration)")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?", re.ASCII)


def is_unchanged(value: object) -> bool:
    """PostgreSQL does not log a large value that an update leaves as it was."""
    return isinstance(value, str | list | dict) and value in _PLACEHOLDERS


def column_type(field: Field) -> str:
    """Spark's type for a field."""
    name, parameters = _name(field), field.get("parameters") or {}
    if name == "Decimal":
        precision = int(parameters.get("connect.decimal.precision", 38))
        scale = int(parameters["scale"])
        return f"DECIMAL({precision}, {scale})" if 0 <= scale <= precision <= 38 else "STRING"
    if name == "VariableScaleDecimal":
        return "DECIMAL(38, 18)"
    if name.endswith("Date"):
        return "DATE"
    if name.endswith("Timestamp"):
        return "TIMESTAMP" if name == "ZonedTimestamp" else "TIMESTAMP_NTZ"
    if name == "Bits" or _TIME.fullmatch(name):
        return "STRING"
    match field["type"]:
        case "array":
            return f"ARRAY<{column_type(field['items'])}>"
        case "map":
            return f"MAP<STRING, {column_type(field['values'])}>"
        case "struct":
            parts = (f"{quoted(part['field'])}: {column_type(part)}" for part in field["fields"])
            return f"STRUCT<{', '.join(parts)}>"
    return _PRIMITIVES.get(field["type"], "STRING")


def as_plain_json(value: Any, field: Field, kind: types.DataType) -> object:
    """A value as Spark reads it from JSON into `kind`. Raises `ValueError` if it is not one."""
    if value is None:
        return None
    match kind, value:
        case types.ArrayType(), list():
            return [as_plain_json(item, field.get("items", {}), kind.elementType) for item in value]
        case types.MapType(), dict():
            inner = field.get("values", {})
            return {key: as_plain_json(item, inner, kind.valueType) for key, item in value.items()}
        case types.StructType(), dict():
            parts = fields_of(field)
            return {
                part.name: as_plain_json(
                    value.get(part.name), parts.get(part.name, {}), part.dataType
                )
                for part in kind
            }
    try:
        if isinstance(kind, types.IntegralType) and type(value) is int:
            return _fitted(value, kind)  # Also a day or a time, as the number that it was sent as.
        return _fitted(_named(value, field) if field else _unnamed(value, kind), kind)
    except (OverflowError, DecimalException):
        raise ValueError(f"it does not fit {kind.simpleString().upper()}") from None


def fields_of(struct: Field) -> dict[str, Field]:
    return {field["field"]: field for field in struct.get("fields", ())}


def _name(field: Field) -> str:
    return str(field.get("name", "")).rpartition(".")[2]


def _named(value: Any, field: Field) -> object:
    """What a value means, by its schema."""
    name = _name(field)
    if name == "Decimal" and isinstance(value, str):
        return _decimal(value, int(field["parameters"]["scale"]))
    if name == "VariableScaleDecimal":
        return _decimal(value["value"], value["scale"])
    if name == "Bits":
        bits = int.from_bytes(base64.b64decode(value), "little")
        length = int(field["parameters"]["length"])
        return f"{bits:0{length if length < (1 << 31) - 1 else 1}b}"
    if name == "Date":
        return (_EPOCH + timedelta(days=value)).date()
    if not (match := _TIME.fullmatch(name)):
        return value
    if match[2] == "Timestamp":
        return _moment(value, _NANOSECONDS_IN[match[1]])
    seconds = Decimal(value) * _NANOSECONDS_IN[match[1]] / 10**9
    if match[2] == "Duration":
        return f"PT{seconds:f}S"
    minutes, rest = divmod(seconds, 60)
    return f"{minutes // 60:02f}:{minutes % 60:02f}:{'0' * (rest < 10)}{rest:f}"


def _unnamed(value: Any, kind: types.DataType) -> object:
    """What a value means, by its column's type."""
    if isinstance(value, dict) and value.keys() == {"scale", "value"}:
        return _decimal(value["value"], value["scale"])
    if isinstance(kind, types.DecimalType) and isinstance(value, str):
        is_number = _NUMBER.fullmatch(value)
        if is_number and ("." in value or "-" in value or len(value) % 4):
            return Decimal(value)
        if is_number and not kind.scale:
            raise ValueError(f"'{value}' may be a number or base64, and the event has no schema")
        return _decimal(value, kind.scale)
    if type(value) is not int:
        return value
    if isinstance(kind, types.DateType):
        return (_EPOCH + timedelta(days=value)).date()
    if not isinstance(kind, types.TimestampType | types.TimestampNTZType):
        return value
    if 0 < abs(value) <= _LAST_MS:
        raise ValueError(
            f"{value} may be milliseconds or microseconds, and the event has no schema; "
            "take a BIGINT and use timestamp_millis or timestamp_micros"
        )
    return _moment(value, 1000 if abs(value) <= _LAST_MS * 1000 else 1)


def _decimal(text: str, scale: int) -> Decimal:
    unscaled = int.from_bytes(base64.b64decode(text, validate=True), signed=True)
    return Decimal(f"{unscaled}e{-scale}")


def _moment(count: int, nanoseconds_each: int) -> datetime | str:
    if abs(count) > _INFINITE:
        return "infinity" if count > 0 else "-infinity"
    return _EPOCH + timedelta(microseconds=count * nanoseconds_each // 1000)


def _fitted(value: Any, kind: types.DataType) -> object:
    is_number = type(value) in (int, float, Decimal)
    match kind:
        case types.StringType() | types.VarcharType() | types.CharType() | types.VariantType():
            if isinstance(value, date | Decimal):
                return value.isoformat() if isinstance(value, date) else f"{value:f}"
            return value  # Spark reads any JSON into a string, as its text.
        case types.IntegralType() if is_number and value == int(value):
            limit = 1 << _BITS[kind.typeName()] - 1
            if -limit <= value < limit:
                return int(value)
        case types.DecimalType() if is_number or _NUMBER.fullmatch(str(value)):
            exact = Context(prec=kind.precision, traps=[Inexact, InvalidOperation])
            return f"{Decimal(str(value)).quantize(Decimal(f'1e-{kind.scale}'), context=exact):f}"
        case types.FloatType() | types.DoubleType():
            if value in ("NaN", "Infinity", "-Infinity"):
                return value
            if is_number or _NUMBER.fullmatch(str(value)):
                return float(value)
        case types.BooleanType() if isinstance(value, bool):
            return value
        case types.BinaryType() if isinstance(value, str):
            return base64.b64encode(base64.b64decode(value, validate=True)).decode()
        case types.DateType() if type(value) in (date, str):
            return date.fromisoformat(str(value).removesuffix("Z")).isoformat()
        case types.TimestampType() | types.TimestampNTZType() if isinstance(value, date | str):
            moment = datetime.fromisoformat(str(value))
            return (
                moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
            ).isoformat() + "Z" * isinstance(kind, types.TimestampType)
    raise ValueError(f"it does not fit {kind.simpleString().upper()}")
