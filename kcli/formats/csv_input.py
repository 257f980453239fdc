"""Rows of a table to JSON objects.

The `csv` module cannot say whether a cell was in quotes, and only outside them are spaces padding.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from json.encoder import encode_basestring as quoted

from kcli.errors import nearest
from kcli.formats.options import Options
from kcli.formats.rows import Row, RowReader
from kcli.formats.schemas import encoder_for
from kcli.formats.text_stream import TextLines

_DELIMITERS = ",;\t|"
# Above the header. A column may be called "#" or "#id", so a remark has a space and a word.
_REMARK = re.compile(r"# +\w[^,;\t|]*[,;\t|]*$|```")
_MOST_CELL_CHARACTERS = 64 * 1024 * 1024


class CsvReader(RowReader):
    """The first row names the fields. Cells stay strings: only a schema can say that 007 is 7."""

    hint = "The first row must name the fields, and every row must have a cell for each."

    def __init__(self, options: Options, key_field: str | None) -> None:
        self._key_field = key_field
        self._key = encoder_for("key", options) or str.encode
        self._value = encoder_for("value", options, from_cells=True) or str.encode
        delimiter = options.text("delimiter")
        self._delimiter = "\t" if delimiter == r"\t" else delimiter or ""

    def rows(self, lines: TextLines) -> Iterator[Row | None]:
        if not (names := self._header(lines)):
            return
        key_at = None if self._key_field is None else _column(self._key_field, names)
        labels = [f"{quoted(name)}:" if name else "" for name in names]
        for line in lines:
            cells = self._cells(line, lines)
            while len(cells) > len(names) and not cells[-1]:
                cells.pop()
            if not any(cells) or cells in (names, ["```"]):  # Joined files repeat the header.
                yield None
                continue
            self._check(cells, names)
            fields = (label + quoted(c) for label, c in zip(labels, cells, strict=True) if label)
            key = None if key_at is None else self._key(cells[key_at])
            yield Row(self._value("{" + ",".join(fields) + "}"), key)

    def _header(self, lines: TextLines) -> list[str]:
        for line in lines:
            if declared := re.fullmatch(r'"?sep=(.)"?[,;]*', line, re.IGNORECASE):  # Excel's way.
                self._delimiter = self._delimiter or declared[1]
            elif line.strip(f'{_DELIMITERS}" ') and not _REMARK.match(line):
                given = self._delimiter
                self._delimiter = given or _likeliest_delimiter(line)
                names = [name.strip() for name in self._cells(line, lines)]
                while names and not names[-1]:
                    names.pop()
                if not names:
                    self._delimiter = given
                    continue
                if twice := [name for name, count in Counter(names).items() if name and count > 1]:
                    raise ValueError(f"the header names {twice[0]!r} twice")
                return names
        return []

    def _check(self, cells: list[str], names: list[str]) -> None:
        if len(cells) != len(names):
            shown = self._delimiter.join(names)[:60]
            raise ValueError(f"it has {len(cells)} cells, but the header has {len(names)}: {shown}")
        if "" in names:
            for number, (name, cell) in enumerate(zip(names, cells, strict=True), 1):
                if cell and not name:
                    raise ValueError(f"column {number} has a value, but no name in the header")

    def _cells(self, line: str, lines: TextLines) -> list[str]:
        delimiter = self._delimiter
        if '"' not in line:
            return [cell.strip() for cell in line.strip("\x1a").split(delimiter)]
        cells, at, quoted_cell = [], 0, _quoted_cell(delimiter)
        while at <= len(line):
            if match := quoted_cell.match(line, at):
                if not match[2]:
                    line, at = _with_rest_of_cell(line[at:], lines), 0
                    continue
                cells.append(match[1].replace('""', '"'))
                end = match.end()
                if end < len(line) and not line.startswith(delimiter, end):
                    raise ValueError(f"cell {len(cells)} goes on after its closing quote")
            else:
                end = found if (found := line.find(delimiter, at)) >= 0 else len(line)
                cells.append(line[at:end].strip())
            at = end + len(delimiter)
        return cells


@cache
def _quoted_cell(delimiter: str) -> re.Pattern[str]:
    """Its groups are the text in the quotes, and the closing quote if the line has it."""
    padding = rf"(?:(?!{re.escape(delimiter)})\s)*+"
    return re.compile(rf'{padding}"((?:[^"]++|"")*+)("?){padding}')


def _with_rest_of_cell(start: str, lines: TextLines) -> str:
    first, parts, size = lines.number, [start], 0
    for line in lines:
        parts.append(line)
        if '"' in line.replace('""', ""):
            return "\n".join(parts)
        if (size := size + len(line) + 1) > _MOST_CELL_CHARACTERS:
            break
    raise ValueError(f"the quote that was opened on line {first} is not closed")


def _likeliest_delimiter(header: str) -> str:
    bare = re.sub(r'"[^"]*"', "", header).rstrip()
    best, second = sorted(_DELIMITERS, key=bare.count, reverse=True)[:2]
    if bare.count(best) == bare.count(second) > 0:
        raise ValueError(
            f"cells may be separated by {best!r} or {second!r}; "
            "say which with --reader-property delimiter=..."
        )
    return best


def _column(wanted: str, names: list[str]) -> int:
    if wanted in names:
        return names.index(wanted)
    alike = [at for at, name in enumerate(names) if name.casefold() == wanted.casefold()]
    if len(alike) == 1:
        return alike[0]
    guess = nearest(wanted, names)
    known = f"did you mean {guess!r}?" if guess else f"it has {', '.join(names)[:200]}"
    raise ValueError(f"the header has no field {wanted!r} ({known})")
