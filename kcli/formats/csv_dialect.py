"""Lines to rows of cells, by the `csv` module."""

import csv
import re
from collections.abc import Iterable, Iterator

DELIMITERS = (",", ";", "\t", "|")
QUOTED = r'"(?:[^"]++|"")*+"'

_MOST_CELL_CHARACTERS = 64 * 1024 * 1024
_STAND_IN = "\ud800"  # No text has it. `csv` takes one character, and skips spaces.


class Dialect:
    """Spaces outside quotes are padding."""

    def __init__(self, delimiter: str) -> None:
        csv.field_size_limit(_MOST_CELL_CHARACTERS)
        self.delimiter = delimiter
        self._mark = delimiter if delimiter in DELIMITERS else _STAND_IN
        mark = re.escape(self._mark)
        padding = rf"[^\S{mark}]*+"
        self._padded = re.compile(rf"(?<![^{mark}]){padding}({QUOTED}){padding}")

    def rows(self, lines: Iterable[str], *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Yield each row, after the index of its first line. Raises ValueError if `strict`."""
        taken: list[str] = []

        def remembered() -> Iterator[str]:
            for line in lines:
                taken.append(line.strip("\x1a").replace(self.delimiter, self._mark))
                yield taken[-1] + "\n"

        first = 0
        try:
            for cells in csv.reader(remembered(), delimiter=self._mark, skipinitialspace=True):
                text = "\n".join(taken)
                if '"' in text:
                    yield first, self._of_quoted(text, cells, strict)
                else:
                    yield first, [cell.strip() for cell in cells]
                first += len(taken)
                taken.clear()
        except csv.Error as error:
            if "expected after" in str(error):
                raise ValueError("a cell goes on after its closing quote") from None
            raise UnclosedQuoteError(first) from None

    def _of_quoted(self, text: str, loosely: list[str], strict: bool) -> list[str]:
        """In its strict mode, `csv` takes no padding. Otherwise it hides stray quotes."""
        parts = self._padded.split(text)
        text = "".join(parts)
        cells = next(csv.reader([text], delimiter=self._mark, strict=True)) if strict else loosely
        return [cell.replace(self._mark, self.delimiter) for cell in unpadded(cells, parts[1::2])]


class UnclosedQuoteError(ValueError):
    def __init__(self, index: int) -> None:
        super().__init__("a quote is not closed")
        self.index = index


def unpadded(cells: list[str], quoted: Iterable[str]) -> list[str]:
    """`csv` does not say which cells were in quotes, so `quoted` has those, as written."""
    kept = {cell[1:-1].replace('""', '"') for cell in quoted}
    return [cell if cell in kept else cell.strip() for cell in cells]
