"""Avro to plain JSON, from which `encoder` makes the same datum.

Bytes are a character each, as in Avro's own JSON, and a decimal is a string of digits. Other
logical types stay as they are stored, so nothing is lost.
"""

import json
import math
from typing import Any

from kcli.formats.avro.encoder import AvroEncoder
from kcli.formats.avro.scalars import decimal_text
from kcli.formats.avro.types import AvroSchema, AvroType
from kcli.serdes import avro


class AvroDecoder:
    """`ids` are those that a prefix may name. With none, the first that is read stands for all."""

    def __init__(
        self, schema: AvroSchema, field: str, prefixed: bool | None, ids: list[int]
    ) -> None:
        self._schema, self._field, self._prefixed = schema, field, prefixed
        self._ids, self._is_told = ids, bool(ids)
        self._encoder = AvroEncoder(schema)

    def decode(self, data: bytes) -> bytes:
        """Unless told, it tries with and without a registry's prefix. Raises ValueError."""
        may_be_prefixed = len(data) >= 5 and data[0] == 0
        tries = sorted({False, may_be_prefixed}) if self._prefixed is None else [self._prefixed]
        readings, failure = [], ""
        for has_prefix in tries:
            try:
                number, body = avro.split_prefix(data) if has_prefix else (None, data)
                readings.append((number, avro.decode(body, self._schema.stored)))
            except ValueError as error:
                failure = str(error)
        if len(readings) > 1:
            raise ValueError(
                "it is Avro both with and without a registry's prefix; "
                f"say which with --formatter-property {self._field}.schema.prefix=true or false"
            )
        if not readings:
            raise ValueError(failure[0].lower() + failure[1:])
        number, datum = readings[0]
        if number is not None:
            self._check_id(number)
        try:
            value = self._plain(datum, self._schema.root)
            return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    def _check_id(self, number: int) -> None:
        """Another schema's bytes often fit this one too, with fields swapped."""
        self._ids = self._ids or [number]
        if number in self._ids:
            return
        setting, ids = f"{self._field}.schema.id", ",".join(map(str, self._ids))
        if self._is_told:
            raise ValueError(f"its prefix names schema {number}, and {setting} is {ids}")
        raise ValueError(
            f"its prefix names schema {number}, and earlier records named {ids}; say which the "
            f"file is with --formatter-property {setting}=N"
        )

    def _plain(self, datum: Any, type_: AvroType) -> Any:
        kind = type_.kind
        if kind == "union" and datum is not None:
            return self._of_union(datum, type_)
        if kind == "record":
            return {name: self._plain(datum[name], part) for name, part in type_.parts.items()}
        if kind == "map":
            return {name: self._plain(item, type_.parts[""]) for name, item in datum.items()}
        if kind == "array":
            return [self._plain(item, type_.parts[""]) for item in datum]
        if isinstance(datum, bytes):
            return decimal_text(datum, type_) if type_.logical else datum.decode("latin-1")
        if isinstance(datum, float) and not math.isfinite(datum):
            return json.dumps(datum)  # JSON has no such number, so it becomes a string.
        return datum

    def _of_union(self, holder: dict[str, Any], union: AvroType) -> Any:
        """The value alone, unless it would take another branch on its way back."""
        ((name, datum),) = holder.items()
        branch = union.parts[name]
        value = self._plain(datum, branch)
        return value if self._encoder.finds(value, union, branch) else {name: value}
