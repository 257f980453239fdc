"""Writes DuckDB's values as JSON, just as Spark writes its own."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from kcli.pipeline.sql.kinds import Fields, SqlType

_ESCAPE = re.compile(r"\\(?:u00..|.)")
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Answer(NamedTuple):
    """Each line is a JSON object with every column, in order. Two columns may share a name.

    A command has no columns.
    """

    columns: list[tuple[str, str]]
    lines: Iterable[str]


def java_double(number: float) -> str:
    if not math.isfinite(number):
        return _encode(number)
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    exact = Decimal(repr(number))
    digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    return f"{'-' * (number < 0)}{digits[0]}.{digits[1:] or 0}E{exact.adjusted()}"


def row_writer(columns: Fields) -> Callable[[Sequence[Any]], str]:
    writers = [(f"{json_string(name)}:", _writer(kind)) for name, kind in columns]

    def write(row: Sequence[Any]) -> str:
        members = [
            name + ("null" if cell is None else write(cell))
            for (name, write), cell in zip(writers, row, strict=True)
        ]
        return "{" + ",".join(members) + "}"

    return write


def _writer(kind: SqlType) -> Callable[[Any], str]:
    if kind.name == "struct":
        write_row = row_writer(kind.parts)
        return lambda fields: write_row(fields.values())
    if kind.name == "array":
        write = _writer(kind.item)
        return lambda items: f"[{','.join('null' if i is None else write(i) for i in items)}]"
    return _PLAIN.get(kind.name, str)


def json_string(text: str) -> str:
    """Spark's hexadecimal digits are capitals."""
    if "\\u" not in (encoded := _encode(text)):
        return encoded
    return _ESCAPE.sub(lambda escape: escape[0][:2] + escape[0][2:].upper(), encoded)


_PLAIN: dict[str, Callable[[Any], str]] = {
    "string": json_string,
    "boolean": _encode,
    "double": lambda number: (
        java_double(number) if math.isfinite(number) else f'"{_encode(number)}"'
    ),
    "date": lambda day: f'"{day}"',
    "timestamp": lambda time: f'"{time.isoformat(timespec="microseconds")}Z"',
}
