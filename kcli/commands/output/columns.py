"""The padded columns and the lists of Kafka's tools."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple


class Column(NamedTuple):
    """`width` is the least. A column that `grows` widens to its longest cell; others overflow."""

    heading: str
    width: int = 0
    grows: bool = False


def aligned(columns: Sequence[Column], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """Yield the heading, then the rows. None is a dash."""
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [
        max([column.width, *(java_length(row[index]) for row in cells if column.grows)])
        for index, column in enumerate(columns)
    ]
    for row in [[column.heading for column in columns], *cells]:
        yield " ".join(map(_padded, row, widths))


def tabbed(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Every cell is padded to its column's width, and ends in a tab."""
    table = [headings, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(java_length, column)) for column in zip(*table, strict=True)]
    for row in table:
        yield "".join(f"{cell}\t" for cell in map(_padded, row, widths))


def java_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "replace")) // 2


def commas(things: Iterable[object]) -> str:
    return ",".join(map(str, things))


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - java_length(cell))
