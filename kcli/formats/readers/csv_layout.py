"""Where a table begins, what separates its cells, and which of its rows are not data.

It is judged by the lines that have arrived, so a stream waits only for its first row of data.
"""

import re
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from kcli.formats.csv_dialect import DELIMITERS, Dialect
from kcli.formats.readers.text_stream import TextLines

_SAMPLE_LINES = 50
_MOST_TITLES = 10
# A column may be called "#" or "#id", so a remark has a space and a word.
_REMARK = re.compile(r"# +\w[^,;\t|]*+[,;\t|]*$|```")
_DECLARED = re.compile(r'"?sep=(.)"?[,;]*', re.IGNORECASE)  # Excel's way.
_BLANK = re.compile(r'[\s,;|"\x1a]*')
_TOTAL = re.compile(r"((grand |sub)?totals?|sum):?", re.IGNORECASE)
_SHAPES = {
    "number": r"[-+(]?[$€£]?\d[\d.,' ]*+(e[-+]?\d+)?[%)]?",
    "date": r"\d{1,4}[-/. ](\d\d?|[a-z]{3})[-/. ]\d{1,4}([t ].*)?",
    "boolean": "true|false",
    "address": r"[^@\s]++@[^@\s.]++\.\S+|https?://\S+",
    "uuid": r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}",
}
_SHAPE = re.compile("|".join(f"(?P<{k}>{v})" for k, v in _SHAPES.items()), re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_FIELD_NAME = re.compile(
    r"\b((first|last|sur|user)?name|id|key|value|type)\b|_|[a-z](?-i:Id|Name)\b", re.IGNORECASE
)
_NO_VALUE = ("", "-", "null", "none", "nan", "na", "n/a", "#n/a", "\\n")
_SAY_WHICH = "say which with --reader-property delimiter=..."

Rows = list[list[str]]


class Layout(NamedTuple):
    """`start` is the index of the table's first line, and `rows` are its first rows."""

    dialect: Dialect
    start: int
    rows: Rows

    @property
    def fits(self) -> list[bool]:
        """Whether each row after the first has as many cells."""
        first = self.rows[0]
        return [_width(row) <= len(first) and _width(first) <= len(row) for row in self.rows[1:]]

    @property
    def likelihood(self) -> tuple[int, ...]:
        width, fits = _width(self.rows[0]), self.fits
        return width > 1, fits[:1] == [True], -self.start, sum(fits), width, len(self.rows[0])

    def check_late_row(self, index: int, cell: str) -> None:
        """What was taken for one column may prove to be a title, whose table arrived later."""
        if len(self.rows) <= index <= _MOST_TITLES and (found := re.search("[;\t|]", cell)):
            raise _title_or_column(found[0])


def find_table(
    lines: TextLines, delimiter: str | None, is_name: Callable[[str], bool], *, has_header: bool
) -> Layout | None:
    """Read up to the table's first line. Raises ValueError."""
    while lines.wait_for(1):
        (line,) = lines.ahead(1)
        if declared := _DECLARED.fullmatch(line):
            delimiter = delimiter or declared[1]
        elif not _BLANK.fullmatch(line) and not _REMARK.match(line):
            break
        next(lines)
    else:
        return None
    dialects = [Dialect(each) for each in ([delimiter] if delimiter else DELIMITERS)]
    while True:
        sample = [line if line.strip(",;\t| ") else "" for line in lines.ahead(_SAMPLE_LINES)]
        layouts = [_layout(sample, each, is_name, has_titles=has_header) for each in dialects]
        best, *others = sorted(layouts, key=lambda layout: layout.likelihood, reverse=True)
        is_enough = not has_header or best.fits not in ([], [False]) or len(sample) == _SAMPLE_LINES
        if is_enough or not lines.wait_for(len(sample) + 1):
            break
    titles = [next(lines) for _ in range(best.start)]
    if others:
        _refuse_doubt(best, others[0], sample[best.start])
    if titles:
        shown = titles[0].rstrip(best.dialect.delimiter)[:60]
        message = f"The header is on line {lines.number + 1}. The title above it is left out"
        warnings.warn(f"{message}: {shown!r}.", stacklevel=1)
    return best


def _layout(
    sample: list[str], dialect: Dialect, is_name: Callable[[str], bool], *, has_titles: bool
) -> Layout:
    """A title has one cell, or fewer than the table and a blank line below it."""
    found = [(at, cells) for at, cells in dialect.rows(sample, strict=False) if any(cells)]
    rows = [cells for _, cells in found] or [[""]]
    widest = 1
    for count, (at, cells) in enumerate(found[: _MOST_TITLES + 1] if has_titles else ()):
        if count and _width(cells) > widest and (widest == 1 or not sample[at - 1]):
            table = Layout(dialect, at, rows[count:])
            # Otherwise it is one column, and some of its values have the delimiter in them.
            if 2 * sum(table.fits) >= len(table.fits):
                return table
        # Two rows of several cells may be a table of their own.
        if any(map(is_name, cells)) or min(widest, _width(cells)) > 1:
            break
        widest = max(widest, _width(cells))
    return Layout(dialect, 0, rows)


def _refuse_doubt(best: Layout, second: Layout, header: str) -> None:
    delimiter, other = best.dialect.delimiter, second.dialect.delimiter
    if second.likelihood == best.likelihood and _width(best.rows[0]) > 1:
        raise ValueError(f"cells may be separated by {delimiter!r} or {other!r}; {_SAY_WHICH}")
    is_like_prose = f"{delimiter} " in header and not number_columns(best.rows[1:])
    if best.start and (len(best.rows) == 1 or is_like_prose):
        raise _title_or_column(delimiter)


def _title_or_column(delimiter: str) -> ValueError:
    return ValueError(
        f"the first line may be a title above cells that end at {delimiter!r}, "
        f"or name the only column; {_SAY_WHICH}"
    )


def trimmed(cells: list[str], width: int = 0) -> list[str]:
    """Drop the empty cells at a row's end, down to `width`."""
    end = len(cells)
    while end > width and not cells[end - 1]:
        end -= 1
    return cells[:end]


def _width(cells: list[str]) -> int:
    return len(trimmed(cells))


def looks_like_data(first: list[str], rows: Rows) -> bool:
    """A name differs from the values below it. A value has their shape, or is one of them."""
    rows = [row for row in rows if trimmed(row) != first]
    typed = unlike = 0
    has_likeness = False
    years = _columns_named_for_years(first, rows)
    for at, cell in enumerate(first):
        below = _column(rows, at)
        shapes, shape = {_shape(value) for value in below}, _shape(cell)
        if at in years:
            unlike += 1
        elif shape in _SHAPES and (shape in shapes or not below):
            typed += 1
        elif cell in below or (shape and shape in shapes):
            has_likeness = True
        elif shapes and shapes <= _SHAPES.keys() and cell.lower() not in _NO_VALUE:
            unlike += 1
    return typed >= max(unlike, 1) or (has_likeness and not unlike)


def may_be_data(first: list[str], rows: Rows) -> bool:
    """Nothing shows that it has names: `ada,leeds` cannot be told from `animal,sound`."""
    columns = [(cell, _column(rows, at)) for at, cell in enumerate(first) if cell]
    if any(_is_name_above(cell, below) for cell, below in columns):
        return False
    return any(not below or _case(cell) in map(_case, below) for cell, below in columns)


def _is_name_above(cell: str, below: list[str]) -> bool:
    if cell.lower() in _NO_VALUE:
        return False
    if _FIELD_NAME.search(cell) and not any(map(_FIELD_NAME.search, below)):
        return True
    if not below:
        return False
    shape, shapes = _shape(cell), {*map(_shape, below)}
    is_above_codes = shape is None and None not in shapes
    is_above_typed = shape not in shapes and shapes <= _SHAPES.keys()
    return is_above_codes or is_above_typed or (cell.islower() and not any(map(str.islower, below)))


def _case(cell: str) -> tuple[bool, bool]:
    return cell.islower(), cell.isupper()


def _columns_named_for_years(first: list[str], rows: Rows) -> list[int]:
    """As in `country,2029,2030`: years at even steps, above values that are mostly not years."""
    years = {at: int(cell) for at, cell in enumerate(first) if _YEAR.fullmatch(cell)}
    steps = {abs(later - earlier) for earlier, later in pairwise(years.values())}
    below = [bool(_YEAR.fullmatch(cell)) for at in years for cell in _column(rows, at)]
    return list(years) if steps in ({1}, {5}, {10}) and 2 * sum(below) < len(below) else []


def looks_like_units(first: list[str], rows: Rows) -> bool:
    """It has words or signs wherever the rows below it have numbers."""
    cells = [first[at] if at < len(first) else "" for at in number_columns(rows)]
    words = {cell for cell in cells if cell.lower() not in _NO_VALUE}
    is_sparse = len(first) == 1 or not first[0] or 2 * first.count("") > len(first)
    has_digits = any(re.search("[0-9]", word) for word in words)
    return len(rows) > 1 and not has_digits and len(words) >= (1 if is_sparse else 2)


def looks_like_totals(cells: list[str], numbers: set[int]) -> bool:
    """`numbers` are the columns that have them."""
    if len(cells[0]) > 12 or not _TOTAL.fullmatch(cells[0]):
        return False
    filled = {at for at, cell in enumerate(cells) if at and cell}
    return bool(filled) and filled <= numbers and (0 in numbers or not all(cells))


def number_columns(rows: Rows) -> set[int]:
    rows = [row for row in rows if not _TOTAL.fullmatch(row[0])]
    columns = range(max(map(len, rows), default=0))
    return {at for at in columns if set(map(_shape, _column(rows, at))) == {"number"}}


def _column(rows: Rows, at: int) -> list[str]:
    cells = (row[at] for row in rows if at < len(row))
    return [cell for cell in cells if cell.lower() not in _NO_VALUE]


def _shape(cell: str) -> str | None:
    """None for words. A code such as A-17 has the shape of A-5."""
    if known := _SHAPE.fullmatch(cell[:100]):
        return known.lastgroup
    code, count = re.subn("[0-9]+", "0", cell[:100])
    return code if count else None
