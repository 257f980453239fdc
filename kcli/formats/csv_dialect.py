"""Lines to rows of cells, by the `csv` module."""

import csv
from collections.abc import Iterable, Iterator
from itertools import islice

DELIMITERS = (",", ";", "\t", "|")

_GOES_ON = "a cell goes on after its closing quote"
_MOST_CELL_CHARACTERS = 64 * 1024 * 1024
_STAND_IN = "\ud800"  # For a delimiter that is blank, or longer than `csv` takes. No text has it.


class UnclosedQuoteError(ValueError):
    def __init__(self, index: int) -> None:
        super().__init__("a quote is not closed")
        self.index = index


class Dialect:
    """Spaces outside quotes are padding."""

    def __init__(self, delimiter: str) -> None:
        csv.field_size_limit(_MOST_CELL_CHARACTERS)
        self.delimiter = delimiter
        self._mark = delimiter if delimiter in (",", ";", "|") else _STAND_IN

    def rows(self, lines: Iterable[str], *, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        """Yield each row, after the index of its first line. Raises ValueError if `strict`."""
        taken: list[str] = []

        def for_csv() -> Iterator[str]:
            """`csv` takes no padding around quotes, so it gets their lines with no blanks."""
            for line in lines:
                taken.append(line := line.strip("\x1a").replace(self.delimiter, self._mark))
                yield "".join(line.split()) if '"' in line else line

        first = 0
        try:
            for cells in csv.reader(for_csv(), delimiter=self._mark, strict=strict):
                if '"' in taken[0]:
                    yield first, [*self._with_blanks(cells, "\n".join(taken), strict)]
                else:
                    yield first, [cell.strip() for cell in cells]
                first += len(taken)
                taken.clear()
        except csv.Error as error:
            if "expected after" in str(error):
                raise ValueError(_GOES_ON) from None
            raise UnclosedQuoteError(first) from None

    def _with_blanks(self, cells: list[str], text: str, strict: bool) -> Iterator[str]:
        """Take from a row's text the cells that `csv` found in it."""
        pieces = iter(text.split(self._mark))
        for found in cells:
            cell = self.delimiter.join(islice(pieces, found.count(self._mark) + 1)).strip()
            if not (cell.startswith('"') and cell.endswith('"')):
                yield cell
            elif strict and '"' in cell[1:-1].replace('""', ""):  # As in "a" "b".
                raise ValueError(_GOES_ON)
            else:
                yield cell[1:-1].replace('""', '"')
