"""Shows a query's rows, which arrive as lines of JSON."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from kcli.commands.output.terminal import Table, printable_lines

Columns = Sequence[tuple[str, str]]
_FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
_SIGNED_NUMBER = re.compile(r"[-+](([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|Infinity)")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]|[;\t]\s*[-+=@]|^$')


def write(text: str) -> None:
    sys.stdout.write(printable_lines(text) if sys.stdout.isatty() else text)


def as_table(columns: Columns, lines: Iterable[str], title: str = "") -> Table:
    rows = [[_for_table(cell) for cell in _cells(line)] for line in lines]
    return Table([name for name, _ in columns], rows, title, empty="No rows.")


def print_json(lines: Iterable[str]) -> None:
    """One array, written as it comes."""
    separator = "[\n  "
    for line in lines:
        write(separator + line)
        separator = ",\n  "
    write("[]\n" if separator.startswith("[") else "\n]\n")


def print_csv(columns: Columns, lines: Iterable[str]) -> None:
    rows = map(_cells, lines)
    first = next(rows, None)  # A query that fails prints no heading.
    _print_row([name for name, _ in columns])
    if first is not None:
        _print_row(first)
    for row in rows:
        _print_row(row)


def _print_row(cells: Iterable[object]) -> None:
    line = ",".join(_for_csv(_as_text(cell)) for cell in cells)
    write((line or '""') + "\n")  # Readers skip an empty line.


def _for_csv(text: str | None) -> str:
    """Null is nothing, and empty text is "", which Python 3.11's csv cannot write."""
    if text is None:
        return ""
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = f"'{text}"  # A spreadsheet would run it.
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _cells(line: str) -> list[object]:
    """Columns may share a name, and a decimal may have more digits than a float."""
    exact = json.loads(line, object_pairs_hook=_Object, parse_float=Decimal)
    return [value for _, value in exact]


class _Object(list[tuple[str, Any]]):
    """The members of a JSON object, in order."""


def _as_text(cell: object) -> str | None:
    return cell if cell is None or isinstance(cell, str) else _as_json(cell)


def _as_json(value: object) -> str:
    if isinstance(value, _Object):
        return "{" + ",".join(f"{_as_json(name)}:{_as_json(item)}" for name, item in value) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, Decimal):
        return format(value, "f" if abs(value.adjusted()) < 30 else "e")
    return json.dumps(value, ensure_ascii=False)


def _for_table(cell: object) -> object:
    """Numbers stay numbers, so that they align."""
    if type(cell) is int:
        return cell
    if isinstance(cell, Decimal) and Decimal(repr(float(cell))) == cell:
        return float(cell)
    return _as_text(cell)
