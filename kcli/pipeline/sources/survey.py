"""What a sample of records holds in each field. It needs no Spark."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from kcli.common.errors import nearest
from kcli.pipeline.definition.ddl import ArrayOf, Kind, MapOf
from kcli.pipeline.definition.source import Source
from kcli.pipeline.definition.spellings import (
    DOUBLE_DIGITS,
    DOUBLE_LIMIT,
    NUMBER,
    Numeral,
    iso_moment,
)

# What lies deeper is kept as its JSON text.
DEEPEST = 8
_NUMBER = re.compile(NUMBER)


class Numbers:
    """What a type needs in order to hold some numbers."""

    def __init__(self) -> None:
        self.count = self.digits = self.places = 0  # Before the point, and after it.
        self.has_point = self.passes_bigint = self.passes_double = False

    def add(self, text: str) -> None:
        self.count += 1
        if re.search(r"[eE][+-]?\d{4}", text):  # No type holds it.
            return
        number = Decimal(text)
        significant = len("".join(map(str, number.as_tuple().digits)).strip("0"))
        digits = number.adjusted() + 1 if number else 0
        self.digits, self.places = max(self.digits, digits), max(self.places, significant - digits)
        self.has_point |= not text.lstrip("-").isdigit()
        self.passes_bigint |= not -(1 << 63) <= number < 1 << 63
        if "e" not in text.lower():  # With an exponent, it came from a double.
            self.passes_double |= significant > DOUBLE_DIGITS or abs(float(text)) >= DOUBLE_LIMIT


class SeenValues:
    """The values in one place of the records. `sorts` counts them, without the nulls."""

    def __init__(self, values: Iterable[Any], depth: int = 0) -> None:
        self._depth = depth
        self.sorts: Counter[str] = Counter()
        self.numbers = Numbers()  # Those in text too.
        self.fields: dict[str, list[Any]] = {}
        self.items: list[Any] = []
        # In lower case, the keys of which one object has two spellings.
        self.clashes: set[str] = set()
        for value in values:
            self._add(value)

    def inside(self, values: Iterable[Any]) -> "SeenValues":
        """For some of `fields` or `items`."""
        return SeenValues(values, self._depth + 1)

    def entries(self) -> "SeenValues":
        return self.inside(value for values in self.fields.values() for value in values)

    def _add(self, value: Any) -> None:
        if isinstance(value, dict) and self._depth <= DEEPEST:
            self.sorts["object"] += 1
            self.clashes |= {key for key, n in Counter(map(str.lower, value)).items() if n > 1}
            for key, item in value.items():
                self.fields.setdefault(key, []).extend([] if item is None else [item])
        elif isinstance(value, list) and self._depth <= DEEPEST:
            self.sorts["array"] += 1
            self.items += value
        elif value is not None:
            self.sorts[_sort(value)] += 1
            if isinstance(value, str) and _NUMBER.fullmatch(value.strip(" ")):
                self.numbers.add(value.strip(" "))


def surprises(kind: Kind, seen: SeenValues, path: str = "") -> Iterator[str]:
    """Where a schema will not do what its writer expects."""
    if isinstance(kind, tuple) and seen.fields:
        spellings = {key.lower(): key for key in seen.fields}
        for member in kind:
            key, inner = member.key.lower(), f"{path}.{member.name}" if path else member.name
            if key in spellings:
                values = seen.fields.get(member.key, seen.fields[spellings[key]])
                yield from surprises(member.kind, seen.inside(values), inner)
            else:
                guess = nearest(key, spellings)
                advice = f" Did you mean '{spellings[guess]}'?" if guess else ""
                yield f"no sampled record has the field '{inner}'.{advice}"
    elif isinstance(kind, ArrayOf | MapOf):
        items = seen.inside(seen.items) if isinstance(kind, ArrayOf) else seen.entries()
        yield from surprises(kind.item, items, f"{path}[]")
    elif kind == "STRING" and 2 * seen.numbers.count > seen.sorts.total():
        yield (
            f'\'{path}\' holds numbers as text, and they compare and sort as text: "9" > "10". '
            "To use them as numbers, give it a number's type in 'schema', or CAST it."
        )


def records(source: Source, values: Iterable[bytes]) -> list[dict[str, Any]]:
    """Those that are objects. CSV's cells have the names that Spark gives to them."""
    texts = filter(None, map(_text, values))
    if source.format != "csv":
        return [row for row in map(_json_value, texts) if isinstance(row, dict)]
    rows: list[list[str]] = []
    for text in texts:
        try:
            rows += csv.reader([text], delimiter=source.delimiter, strict=True)
        except csv.Error:
            continue
    widths = [len(row) for row in rows]
    width = max(set(widths), key=widths.count, default=0)
    return [{f"_c{i}": _cell(c) for i, c in enumerate(row)} for row in rows if len(row) == width]


def _sort(value: object) -> str:
    match value:
        case bool():
            return "boolean"
        case Numeral():
            return "number"
        case float():
            return "not finite"
        case str() if iso_moment(value):
            return "time" if ":" in value else "date"
    return "text"


def _text(value: bytes) -> str:
    try:
        return value.decode("utf-8-sig")
    except UnicodeDecodeError:
        return ""


def _json_value(text: str) -> object:
    try:
        return json.loads(text, parse_int=Numeral, parse_float=Numeral)
    except (ValueError, RecursionError):
        return None


def _cell(text: str) -> object:
    if _NUMBER.fullmatch(text.strip(" ")):
        return Numeral(text)
    return {"true": True, "false": False, "": None}.get(text, text)
