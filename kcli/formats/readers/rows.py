"""Read records from text one at a time, and hand them on in runs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kcli.formats.readers.lines import BadLineError, Columns
from kcli.formats.readers.text_stream import TextLines
from kcli_storage.records.codec import Headers

# A byte can take six characters of JSON.
_MOST_CHARACTERS_PER_BYTE = 6


class Row(NamedTuple):
    """In the order of `Columns`."""

    value: bytes | None
    key: bytes | None = None
    headers: Headers = ()
    partition: int | None = None
    timestamp: int | None = None


class RowReader:
    """A subclass yields a row, or None, for each line or lines that it has read."""

    hint: str | None = None

    def rows(self, lines: TextLines) -> Iterator[Row | None]:
        """Raises ValueError, with the cause, for the line that was read last."""
        raise NotImplementedError

    def read(self, blocks: Iterable[bytes], longest: int) -> Iterator[Columns]:
        """Yield what is read before waiting for more, and before a bad line raises."""
        lines = TextLines(blocks, longest * _MOST_CHARACTERS_PER_BYTE)
        run: list[Row] = []
        try:
            for row in self.rows(lines):
                if row is not None:
                    run.append(row)
                if run and lines.would_wait:
                    yield _columns(run)
                    run = []
        except Exception as error:
            if run:
                yield _columns(run)
            if isinstance(error, ValueError | RecursionError):
                cause = error if isinstance(error, ValueError) else "it is nested too deeply"
                raise BadLineError(f"Line {lines.number}: {cause}.", hint=self.hint) from None
            raise
        if run:
            yield _columns(run)


def _columns(run: list[Row]) -> Columns:
    values, keys, headers, partitions, timestamps = zip(*run, strict=True)
    absent = (None,) * len(run)
    return Columns(
        values,
        None if keys == absent else keys,
        headers if any(headers) else None,
        None if partitions == absent else partitions,
        None if timestamps == absent else timestamps,
    )
