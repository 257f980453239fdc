"""The CSV of an offset reset: `topic,partition,offset`, after a group if there are several."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kcli.common.errors import KcliError
from kcli.common.text import read_text
from kcli.common.topic_partition import TopicPartition
from kcli.config.settings import INT_MAX, LONG_MAX, quote
from kcli.formats.csv_dialect import Dialect

# By group. A file of three columns names none, and has the one key None.
ResetFile = dict[str | None, dict[TopicPartition, int]]

_DELIMITERS = ",;\t| "
_SAMPLE_LINES = 200
_HEADINGS = {
    "group": ("group", "groupid", "consumergroup"),
    "topic": ("topic", "topicname"),
    "partition": ("partition", "partitionid"),
    "offset": ("newoffset", "offset", "currentoffset"),
}
# Digits as spreadsheets save them: grouped in threes, or with a fraction of zeros. A lone group
# after a dot, as in 1.000, could be either, so it is neither.
_WHOLE_NUMBER = re.compile(
    r"(?P<digits>[-+]?(\d+|[1-9]\d{0,2}(?P<gap>[,' \xa0\u202f\u2019])\d{3}((?P=gap)\d{3})*))"
    r"([.,]0{1,2})?",
    re.ASCII,
)


class _Row(NamedTuple):
    line: int
    cells: list[str]


def format_row(*cells: object) -> str:
    """Write a line, quoting just what Kafka quotes."""
    return ",".join(_quoted(str(cell)) for cell in cells)


def read_reset_file(path: str) -> ResetFile:
    return parse_reset_file(read_text(path), path)


def parse_reset_file(text: str, name: str) -> ResetFile:
    """Read a whole file or none of it. Raises a KcliError that names the line at fault.

    It may have a heading with titles above it, comments, blank rows and another delimiter.
    """
    try:
        plan = _read_plan(_rows(text.split("\n")))
    except ValueError as error:
        hint = "Each line must be topic,partition,offset or group,topic,partition,offset."
        raise KcliError(f"{name}, {error}.", hint=hint) from None
    if not plan:
        raise KcliError(f"{name} has no offsets in it.")
    return plan


def _quoted(text: str) -> str:
    plain = len(text) <= 24 and all(letter > "," and letter != "\\" for letter in text)
    return text if plain else '"' + text.replace('"', '""') + '"'


def _rows(lines: list[str]) -> list[_Row]:
    lines = ["" if re.match(r"\s*#|```|\"?sep=.\"?\s*$", line) else line for line in lines]
    sample = [line for line in lines if line.strip()][:_SAMPLE_LINES]
    delimiter = max(_DELIMITERS, key=lambda candidate: _fit(sample, candidate))
    rows = list(_split(lines, delimiter))
    used = sorted({i for row in rows for i, cell in enumerate(row.cells) if cell.strip()})
    return [_Row(line, [cells[i] for i in used if i < len(cells)]) for line, cells in rows]


def _fit(lines: list[str], delimiter: str) -> int:
    """How many lines a delimiter splits into enough cells, two of them numbers."""
    rows = [row.cells for row in _split(lines, delimiter)]
    return sum(len(row) > 2 and sum(_whole(c) is not None for c in row) > 1 for row in rows)


def _split(lines: list[str], delimiter: str) -> Iterator[_Row]:
    for index, cells in Dialect(delimiter).rows(lines, strict=False):
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield _Row(index + 1, [*filter(None, cells)] if delimiter == " " else cells)


def _read_plan(rows: list[_Row]) -> ResetFile:
    plan: ResetFile = {}
    for line, fields in _records(rows):
        try:
            group, partition, offset = _entry(fields)
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        if (earlier := plan.setdefault(group, {}).setdefault(partition, offset)) != offset:
            raise ValueError(f"line {line}: {partition} is set to both {earlier} and {offset}")
    return plan


def _records(rows: list[_Row]) -> Iterator[tuple[int, dict[str, str]]]:
    """Name the cells of each row of data, by the heading if there is one."""
    start = next((i for i, row in enumerate(rows) if _heading(row.cells) or _is_data(row)), None)
    if start is not None and (columns := _heading(rows[start].cells)):
        widths = range(max(columns.values()) + 1, len(rows[start].cells) + 1)
        rows = rows[start:]
    elif rows:
        width = 4 if len(rows[start or 0].cells) > 3 else 3
        if all(map(_is_title, rows[: start or 0])):
            rows = rows[start:]
        columns = {name: index for index, name in enumerate(list(_HEADINGS)[-width:])}
        widths = range(width, width + 1)
    if rows and _is_total(rows[-1], rows[:-1], columns["offset"] if columns else 0):
        rows = rows[:-1]
    for line, cells in rows:
        if _heading(cells) == columns:
            continue
        if len(cells) not in widths:
            found = quote(",".join(cells))
            raise ValueError(f"line {line}: {found} should have {widths[-1]} columns")
        yield line, {name: cells[index] for name, index in (columns or {}).items()}


def _heading(cells: Sequence[str]) -> dict[str, int] | None:
    if cells[-1].isdigit():
        return None
    words = [re.sub("[^a-z]", "", cell.lower()) for cell in cells]
    columns = {}
    for column, spellings in _HEADINGS.items():
        if spelling := next((s for s in spellings if s in words), None):
            columns[column] = words.index(spelling)
    return columns if columns.keys() >= {"topic", "partition", "offset"} else None


def _is_data(row: _Row) -> bool:
    return len(row.cells) > 2 and any(_whole(cell) is not None for cell in row.cells[-2:])


def _is_title(row: _Row) -> bool:
    return len(row.cells) == 1 and " " in row.cells[0] and not re.search("[0-9]", row.cells[0])


def _is_total(last: _Row, others: list[_Row], column: int) -> bool:
    """A topic may be called Total, so the offsets must also add up."""
    *offsets, total = (_whole("".join(row.cells[column : column + 1])) for row in (*others, last))
    return last.cells[0] in ("Total", "TOTAL") and sum(filter(None, offsets)) == total != 0


def _entry(fields: dict[str, str]) -> tuple[str | None, TopicPartition, int]:
    group, topic = fields.get("group"), fields["topic"].strip()
    partition, offset = _whole(fields["partition"]), _whole(fields["offset"])
    if group is not None and not group.strip():
        raise ValueError("the group is empty")
    if not re.fullmatch(r"[\w.-]{1,249}", topic, re.ASCII):
        raise ValueError(f"{quote(topic)} is not a topic name")
    if partition is None or not 0 <= partition <= INT_MAX:
        raise ValueError(f"the partition {quote(fields['partition'])} is not a whole number from 0")
    if offset is None or abs(offset) > LONG_MAX:
        raise ValueError(f"the offset {quote(fields['offset'])} is not a plain whole number")
    return group, TopicPartition(topic, partition), offset


def _whole(cell: str) -> int | None:
    match = _WHOLE_NUMBER.fullmatch(cell.strip()) if len(cell) < 100 else None
    return int(match["digits"].replace(match["gap"] or " ", "")) if match else None
