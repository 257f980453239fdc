"""Read back what `json_lines` writes, and what people write in its likeness."""

import base64
import contextlib
import json
from collections.abc import Iterator
from json.encoder import encode_basestring as quoted

from kcli.config.settings import INT_MAX, LONG_MAX
from kcli.errors import nearest
from kcli.formats.moments import parse_moment
from kcli.formats.options import Options
from kcli.formats.rows import Row, RowReader
from kcli.formats.schemas import Encoder, encoder_for
from kcli.formats.text_stream import TextLines
from kcli_storage.records import Headers

_FIELDS = frozenset(
    ("topic", "partition", "offset", "timestamp", "timestamp_type", "key", "value", "headers")
)
_OPENINGS = ("{", "[", "[{")
_REMARKS = ("#", "//", "```")
_MOST_LINES = 1_000_000


class _Number:
    """A number with a fraction, kept as it was written."""

    def __init__(self, text: str) -> None:
        self.text = text


_DECODER = json.JSONDecoder(parse_float=_Number, strict=False)


class JsonReader(RowReader):
    """A document is a record, or a list of them. It is a line, or is laid out as `jq` does it."""

    hint = (
        'A record is like {"key": "k", "value": "v"}. To send lines as they are, leave out --input.'
    )

    def __init__(self, options: Options) -> None:
        self._key, self._value = encoder_for("key", options), encoder_for("value", options)
        self._ignore_partition = options.flag("ignore.partition")
        self._ignore_timestamp = options.flag("ignore.timestamp")

    def rows(self, lines: TextLines) -> Iterator[Row | None]:
        for line in lines:
            text = line.strip().strip("\x1a\x1e").removesuffix(",")
            if not text or text.startswith(_REMARKS):
                yield None
                continue
            try:
                document = _parse_many(text, lines) if text in _OPENINGS else _parse(text)
                rows = list(map(self._row, document if isinstance(document, list) else [document]))
            except RecursionError:
                raise ValueError("it is nested too deeply") from None
            yield from rows

    def _row(self, record: object) -> Row:
        if not isinstance(record, dict):
            raise ValueError("a record must be a JSON object")
        if not record.keys() <= _FIELDS:
            name = min(record.keys() - _FIELDS)
            guess = nearest(name.lower(), _FIELDS)
            advice = f" (did you mean {quoted(guess)}?)" if guess else ""
            raise ValueError(f"a record has no field {quoted(name[:80])}{advice}")
        if "value" not in record:
            raise ValueError('"value" is missing; for a tombstone it is null')
        return Row(
            _data(record["value"], self._value),
            _data(record.get("key"), self._key),
            _headers(record.get("headers")),
            None
            if self._ignore_partition
            else _count("partition", record.get("partition"), INT_MAX),
            None if self._ignore_timestamp else _timestamp(record.get("timestamp")),
        )


def _parse(text: str) -> object:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        place = f"column {error.colno}"
        if "\n" in text:
            place += f" of line {error.lineno} of the document that ends here"
        raise ValueError(f"it is not JSON: {error.msg.removesuffix(' at')} at {place}") from None


def _parse_many(first: str, lines: TextLines) -> object:
    """A document of many lines ends with the bracket that is not indented."""
    closing, parts = ("}",) if first == "{" else ("]", "}]"), [first]
    for line in lines:
        parts.append(line)
        if line.startswith(closing):
            break
        if len(parts) > _MOST_LINES:
            raise ValueError(f"a document may have at most {_MOST_LINES} lines")
    return _parse("\n".join(parts).rstrip().removesuffix(","))


def _data(field: object, encode: Encoder | None = None) -> bytes | None:
    if field is None:
        return None
    if encode is not None:
        return encode(_compact(field))
    if isinstance(field, dict) and len(field) == 1 and "base64" in field:
        return _from_base64(field["base64"])
    try:
        return (field if isinstance(field, str) else _compact(field)).encode()
    except UnicodeEncodeError:
        raise ValueError("a string has half of a surrogate pair") from None


def _from_base64(text: object) -> bytes:
    with contextlib.suppress(ValueError):
        if isinstance(text, str):
            return base64.b64decode(text, validate=True)
    raise ValueError(f"{_compact(text)[:80]} is not base64")


def _compact(value: object) -> str:
    if isinstance(value, _Number):
        return value.text
    if isinstance(value, dict):
        return "{" + ",".join(f"{quoted(k)}:{_compact(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_compact, value)) + "]"
    return quoted(value) if isinstance(value, str) else json.dumps(value)


def _headers(field: object) -> Headers:
    if field is None:
        return ()
    if isinstance(field, dict):
        field = [{"key": name, "value": value} for name, value in field.items()]
    headers = []
    for header in field if isinstance(field, list) else [field]:
        if (
            not isinstance(header, dict)
            or header.keys() != {"key", "value"}
            or (name := _data(header["key"])) is None
        ):
            raise ValueError('a header must be like {"key": "name", "value": "text"}')
        headers.append((name.decode(errors="surrogateescape"), _data(header["value"])))
    return headers


def _count(name: str, field: object, most: int) -> int | None:
    """A spreadsheet or a data frame may have made the number a string, or given it a `.0`."""
    if field is None or (type(field) is int and 0 <= field <= most):
        return field
    digits = (field if isinstance(field, str) else _compact(field)).strip().removesuffix(".0")
    if digits == "-1":
        return None
    if not (digits.isascii() and digits.isdigit() and len(digits) < 20 and int(digits) <= most):
        raise ValueError(f'"{name}" must be a whole number from 0, not {_compact(field)[:80]}')
    return int(digits)


def _timestamp(field: object) -> int | None:
    if isinstance(field, str) and "-" in field[1:]:
        field = parse_moment(field).timestamp_ms
    return _count("timestamp", field, LONG_MAX)
