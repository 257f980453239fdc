"""Avro as plain JSON: a union is its value, and bytes are a character each, as in Avro's own JSON.

A decimal is a string of digits. Other logical types stay as they are stored, so nothing is lost.
"""

import contextlib
import json
import math
from decimal import Decimal
from typing import Any

from kcli.client import avro
from kcli.config.text import read_text
from kcli.errors import ConfigError

_INTEGER_BITS = {"int": 31, "long": 63}


class AvroJson:
    """Both directions raise ValueError."""

    def __init__(self, path: str, *, from_cells: bool = False) -> None:
        text = read_text(path)
        try:
            self._schema = avro.parse_schema(json.loads(text, object_hook=_stored_type))
        except (ValueError, ConfigError) as error:
            raise ConfigError(f"Cannot read the schema {path}: {str(error).rstrip('.')}.") from None
        self._named: dict[str, Any] = {}
        self._learn_names(self._schema)
        self._from_cells = from_cells

    def encode(self, text: str) -> bytes:
        """Text that is not JSON of the schema may still be a string of it, without quotes."""
        try:
            datum = self._fit(json.loads(text, parse_float=Decimal), self._schema, "")
        except (ValueError, RecursionError) as error:
            try:
                datum = self._fit(text, self._schema, "")
            except ValueError:
                is_json = not isinstance(error, json.JSONDecodeError | RecursionError)
                raise ValueError(str(error) if is_json else f"it is not JSON: {error}") from None
        return avro.encode(datum, self._schema)

    def decode(self, data: bytes, prefixed: bool | None, setting: str) -> str:
        """Unless told, it tries with and without a registry's prefix. Only one of them may fit."""
        texts, failure = set(), None
        may_be_prefixed = len(data) >= 5 and data[0] == 0
        for has_prefix in {False, may_be_prefixed} if prefixed is None else {prefixed}:
            try:
                datum = avro.decode(
                    avro.split_prefix(data)[1] if has_prefix else data, self._schema
                )
                texts.add(json.dumps(_plain(datum), ensure_ascii=False, separators=(",", ":")))
            except ValueError as error:
                failure = error
        if len(texts) > 1:
            raise ValueError(
                "it is Avro both with and without a registry's prefix; "
                f"say which with --formatter-property {setting}=true or false"
            )
        if not texts:
            raise ValueError(str(failure)[0].lower() + str(failure)[1:])
        return texts.pop()

    def _learn_names(self, schema: Any) -> None:
        if isinstance(schema, list):
            for index, branch in enumerate(schema):
                if isinstance(branch, dict) and branch["type"] in _INTEGER_BITS:
                    schema[index] = branch["type"]  # In a nested union, fastavro knows only these.
                self._learn_names(branch)
        elif isinstance(schema, dict):
            if "name" in schema:
                self._named[schema["name"]] = schema
            self._learn_names([schema.get("items"), schema.get("values")])
            self._learn_names([field["type"] for field in schema.get("fields", ())])

    def _fit(self, value: Any, schema: Any, path: str, strict: bool = False) -> Any:
        """Return a JSON value as fastavro wants it. Unless `strict`, a string may be a number."""
        if isinstance(schema, list):
            return self._fit_union(value, schema, path, strict)
        if isinstance(schema, str):
            schema = self._named.get(schema) or {"type": schema}
        kind = schema["type"]
        if kind == "record" and isinstance(value, dict):
            return self._fit_record(value, schema["fields"], path, strict)
        if kind == "array" and isinstance(value, list):
            items = schema["items"]
            return [self._fit(v, items, f"{path}[{i}]", strict) for i, v in enumerate(value)]
        if kind == "map" and isinstance(value, dict):
            values = schema["values"]
            return {k: self._fit(v, values, f"{path}.{k}", strict) for k, v in value.items()}
        with contextlib.suppress(ValueError, ArithmeticError):
            return _fit_scalar(value, schema, strict)
        raise _misfit(value, schema.get("logicalType") or schema.get("name", kind), path)

    def _fit_record(
        self, value: dict[str, Any], fields: list[Any], path: str, strict: bool
    ) -> dict[str, Any]:
        if extra := value.keys() - {field["name"] for field in fields}:
            raise ValueError(f"the schema has no field {f'{path}.{min(extra)}'.lstrip('.')}")
        record = {}
        for field in fields:
            name, kind = field["name"], field["type"]
            place = f"{path}.{name}"
            if name not in value and "default" not in field and "null" not in _branches(kind):
                raise ValueError(f"the field {place.lstrip('.')} is missing")
            record[name] = self._fit(value.get(name, field.get("default")), kind, place, strict)
        return record

    def _fit_union(self, value: Any, branches: list[Any], path: str, strict: bool) -> Any:
        names = [b if isinstance(b, str) else b.get("name", b["type"]) for b in branches]
        if self._from_cells and value == "" and "null" in names:
            return None
        failure = None
        choices = list(zip(names, branches, strict=True))
        if type(value) is int:  # A float would take it too, and might round it.
            choices.sort(key=lambda choice: choice[0] not in _INTEGER_BITS)
        for is_strict in (True,) if strict else (True, False):
            for name, branch in choices:
                try:
                    datum = self._fit(value, branch, path, is_strict)
                except ValueError as error:
                    failure = failure if branch == "null" else error
                else:
                    # Unless the branch is named, fastavro chooses again.
                    return (name, datum) if name in _INTEGER_BITS else datum
        if isinstance(value, dict) and len(value) == 1 and (name := min(value)) in names:
            # Avro's own JSON names the branch.
            return name, self._fit(value[name], branches[names.index(name)], path, strict)
        if failure is not None and len(set(names) - {"null"}) == 1:
            raise failure
        raise _misfit(value, " or ".join(names), path)


def _fit_scalar(value: Any, schema: dict[str, Any], strict: bool) -> Any:
    kind, is_text = schema["type"], isinstance(value, str)
    is_number = type(value) in (int, float, Decimal) or (is_text and not strict)
    if schema.get("logicalType") == "decimal":
        if (is_number or is_text) and Decimal(str(value)).is_finite():
            return Decimal(str(value))
    elif kind in _INTEGER_BITS and is_number:
        limit, number = 1 << _INTEGER_BITS[kind], Decimal(value)
        if -limit <= number < limit and number == int(number):
            return int(number)
    elif kind in ("float", "double") and is_number:
        return float(value)
    elif kind in ("bytes", "fixed") and is_text and len(value) == schema.get("size", len(value)):
        return value.encode("latin-1")
    elif kind == "boolean" and is_text and not strict and value.lower() in ("true", "false"):
        return value.lower() == "true"
    elif (kind, type(value)) in (("string", str), ("boolean", bool), ("null", type(None))) or (
        kind == "enum" and value in schema["symbols"]
    ):
        return value
    raise ValueError


def _misfit(value: Any, wanted: str, path: str) -> ValueError:
    shown = json.dumps(value, ensure_ascii=False, default=float)[:60]
    return ValueError(f"{path.lstrip('.') or 'it'} must be {wanted}, not {shown}")


def _branches(schema: Any) -> list[Any]:
    return schema if isinstance(schema, list) else [schema]


def _stored_type(schema: dict[str, Any]) -> dict[str, Any]:
    if schema.get("logicalType") != "decimal":
        schema.pop("logicalType", None)
    return schema


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)  # JSON has no such number, so it becomes a string.
    return value
