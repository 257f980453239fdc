"""How values and names are written in records. It imports nothing heavy.

The patterns mean the same to Python, Java and RE2, and must match the whole of a text.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

RECORD_COLUMNS = ("_key", "_topic", "_partition", "_offset", "_timestamp", "_headers")

NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLOCK = r"[0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,9})?)?"
_OFFSET = r"Z|[+-](?:0[0-9]|1[0-7])(?::?[0-5][0-9])?"
ISO_TIME = rf"{ISO_DATE}[T ]{_CLOCK}(?:{_OFFSET})?"
_DATE_OR_TIME = re.compile(f"{ISO_DATE}|{ISO_TIME}")
# Past either of these, a double rounds a number.
DOUBLE_DIGITS, DOUBLE_LIMIT = 17, 1 << 53


class Numeral(str):
    """A number, as it was written."""

    __slots__ = ()


def iso_moment(text: str) -> datetime | None:
    """The time that an ISO date or time names, if it is one. With no zone it is in UTC."""
    if not _DATE_OR_TIME.fullmatch(text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def column_names(keys: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Name a column for each field. SQL ignores case, so of `e` and `E` the second is `E_2`."""
    names = dict.fromkeys(keys, "")
    used = {"", *map(str.lower, taken)}
    spelled = set(map(str.lower, names))
    for key in names:
        name, number = key, 1
        while name.lower() in used or (name != key and name.lower() in spelled):
            number += 1
            name = f"{key}_{number}"
        names[key] = name
        used.add(name.lower())
    return names
