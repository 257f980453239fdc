"""JSON values as Arrow columns.

Arrow's own reader takes the values that fit what is known of their topic. Python takes the rest,
and learns from them.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa

from kcli.pipeline.definition.spellings import (
    DOUBLE_DIGITS,
    DOUBLE_LIMIT,
    ISO_DATE,
    Numeral,
    iso_moment,
)
from kcli.pipeline.sql.kinds import DATE, DOUBLE, TIMESTAMP, SqlType
from kcli.pipeline.sql.printing import json_string
from kcli.pipeline.sql.shapes import (
    JsonLayout,
    parse_json,
)

_TYPES = {"boolean": pa.bool_(), "int": pa.int32(), "bigint": pa.int64(), "double": pa.float64()}
_TYPES |= {"string": pa.string(), "date": pa.date32(), "timestamp": pa.timestamp("us")}
_DEEPEST = 200
_SPARE_BYTES = 1 << 16
_LONG_FRACTION = r"[:,\[]\s*-?(?:0\.0*[1-9]\d{%d}|%s)" % (  # noqa: UP031
    DOUBLE_DIGITS,
    "|".join(rf"[1-9]\d{{{n}}}\.\d{{{DOUBLE_DIGITS - n}}}" for n in range(DOUBLE_DIGITS)),
)


def arrow_type(kind: SqlType) -> Any:
    """With DuckDB's names for fields."""
    if kind.name == "struct":
        return pa.struct([(f"f{at}", arrow_type(part)) for at, (_, part) in enumerate(kind.parts)])
    if kind.name == "array":
        return pa.list_(arrow_type(kind.item))
    return pa.decimal128(kind.precision, kind.scale) if kind.precision else _TYPES[kind.name]


def parse_object(value: bytes) -> dict[str, Any]:
    """Raises ValueError, with the reason."""
    try:
        parsed = parse_json(value.decode().removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start} of its value is not UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its value is not JSON ({error})") from None
    if not isinstance(parsed, dict):
        raise ValueError("its value is JSON, but not an object")
    if value.count(b"[") + value.count(b"{") > _DEEPEST and _is_too_deep(parsed):
        raise ValueError(f"its value has over {_DEEPEST} levels")
    return parsed


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEEPEST):
        parts = (each.values() if isinstance(each, dict) else each for each in level)
        level = [part for part in chain.from_iterable(parts) if isinstance(part, dict | list)]
    return bool(level)


def column_of(objects: Sequence[dict[str, Any] | None], field: JsonLayout) -> Any:
    read = _field_reader(field)
    return pa.array([read(each) if each else None for each in objects], arrow_type(field.kind))


def _field_reader(field: JsonLayout) -> Callable[[dict[str, Any]], Any]:
    read = _reader(field)

    def of_object(fields: dict[str, Any]) -> Any:
        for key in field.keys:
            if (value := fields.get(key)) is not None:
                return read(value)
        return None

    return of_object


def _reader(layout: JsonLayout) -> Callable[[Any], Any]:
    if layout.kind.name == "struct":
        readers = [_field_reader(part) for part in layout.parts]
        return lambda fields: tuple(read(fields) for read in readers)
    if layout.kind.name == "array":
        read = _reader(layout.parts[0])
        return lambda items: [None if item is None else read(item) for item in items]
    plain: dict[str, Callable[[Any], Any]] = {"boolean": bool, "bigint": int, "double": float}
    plain |= {"decimal": Decimal, "date": date.fromisoformat, "timestamp": iso_moment}
    return plain.get(layout.kind.name, _as_text)


def _as_text(value: Any) -> bytes:
    """Half of a surrogate pair becomes a question mark, as in Java."""
    return (value if isinstance(value, str) else _as_json(value)).encode(errors="replace")


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(k)}:{_as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, str):
        return value if isinstance(value, Numeral) else json_string(value)
    return "null" if value is None else str(value).lower()


def suits_arrow(layout: JsonLayout) -> bool:
    parts = layout.walk()
    return not any(part.is_mixed or part.kind.precision or len(part.keys) > 1 for part in parts)


def read_fitting(values: Sequence[bytes | None], layout: JsonLayout) -> dict[str, Any] | None:
    """Return each field's column, or None if a value may have something new to teach."""
    from pyarrow import compute
    from pyarrow import json as arrow_json

    if None in values:
        values = [b"{}" if value is None else value for value in values]
    lines = b"\n".join(values)  # type: ignore[arg-type]
    # Arrow looks for objects, and not for lines: two halves of one would pass as a whole.
    if not lines.count(b"\n") == lines.count(b"}\n{") == len(values) - 1:
        lines = b"\n".join(value.strip().replace(b"\n", b"\t") for value in filter(None, values))
    if lines.count(b"}\n{") != len(values) - 1 or not lines.startswith(b"{"):
        return None
    if any(part.kind == DOUBLE for part in layout.walk()):
        whole = pa.array([lines], pa.large_binary())
        if compute.match_substring_regex(whole, _LONG_FRACTION)[0].as_py():
            return None
    lines = _without_nanoseconds(lines, layout)
    schema = pa.schema(_as_written(layout, is_parsed=False))
    try:
        table = arrow_json.read_json(
            pa.BufferReader(lines),
            arrow_json.ReadOptions(block_size=len(lines) // 2 + _SPARE_BYTES),
            arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        ).cast(pa.schema(_as_written(layout, is_parsed=True)))
    except (pa.ArrowException, UnicodeError):
        return None
    columns = [column.combine_chunks() for column in table.columns]
    if len(table) != len(values) or any(map(_may_be_rounded, columns)):
        return None
    fields = zip(layout.fields(), columns, strict=True)
    return {name: column.view(arrow_type(part.kind)) for (name, part), column in fields}


def _without_nanoseconds(lines: bytes, layout: JsonLayout) -> bytes:
    """Go, Java and .NET write more digits than Arrow takes. Text that is like a time keeps them."""
    from pyarrow import compute

    keys = {key for part in layout.walk() if part.kind == TIMESTAMP for key in part.keys}
    keys -= {key for part in layout.walk() if part.kind != TIMESTAMP for key in part.keys}
    if not (names := "|".join(key for key in keys if re.fullmatch(r"[\w@-]+", key, re.ASCII))):
        return lines
    pattern = rf'([{{,]\s*"(?:{names})"\s*:\s*"{ISO_DATE}[T ][\d:]{{8}}\.\d{{6}})\d{{1,3}}(["Z+-])'
    whole = pa.array([lines], pa.large_binary())
    if not compute.match_substring_regex(whole, r":\d\d\.\d{7}")[0].as_py():
        return lines
    return bytes(compute.replace_substring_regex(whole, pattern, r"\1\2")[0].as_py())


def _as_written(layout: JsonLayout, *, is_parsed: bool) -> Any:
    """Arrow's reader knows no dates, and must refuse a value where there have been only nulls."""
    parts = [(part.keys, _as_written(part, is_parsed=is_parsed)) for part in layout.parts]
    if layout.kind.name == "struct":
        return pa.struct([(keys[0], kind) for keys, kind in parts])
    if layout.kind.name == "array":
        return pa.list_(parts[0][1])
    if not is_parsed and (layout.is_always_null or layout.kind == DATE):
        return pa.null() if layout.is_always_null else pa.string()
    return arrow_type(layout.kind)


def _may_be_rounded(column: Any) -> bool:
    from pyarrow import compute

    if pa.types.is_struct(column.type):
        return any(map(_may_be_rounded, column.flatten()))
    if pa.types.is_list(column.type):
        return _may_be_rounded(column.flatten())
    if not pa.types.is_floating(column.type):
        return False
    return bool((compute.max(compute.abs(column)).as_py() or 0) >= DOUBLE_LIMIT)
