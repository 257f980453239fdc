"""A record as one line of JSON that loses nothing.

A key, a value or a part of a header is null, a string if its bytes are UTF-8, and otherwise
`{"base64": "..."}`. So each field says by its own type how to read it back.
"""

import re
from binascii import b2a_base64
from json.encoder import encode_basestring as quoted

from kcli.client.records.reported import ConsumerRecord
from kcli.formats.formatters.deserializers import Deserializer, deserializer_for
from kcli.formats.formatters.standard import Formatter
from kcli.formats.options import Options

# JSON allows these in a string, but they can steer a terminal, or end a line for some readers.
_UNSAFE = re.compile("[\x80-\x9f\u2028\u2029]")


class JsonFormatter(Formatter):
    """A field that has a deserializer is shown as that deserializer's text; Avro, as JSON."""

    def __init__(self, options: Options) -> None:
        self._key_deserializer = deserializer_for("key", options)
        self._value_deserializer = deserializer_for("value", options)
        self._headers_deserializer = deserializer_for("headers", options)
        self._key_field = _field if options.text("key.schema") is None else _datum
        self._value_field = _field if options.text("value.schema") is None else _datum

    def format(self, record: ConsumerRecord) -> bytes:
        # Building a dictionary for `json.dumps` would take three times as long.
        topic, partition, offset, timestamp, timestamp_type, key, value, headers, _ = record
        line = (
            f'{{"topic":{quoted(topic)},"partition":{partition},"offset":{offset},'
            f'"timestamp":{timestamp},"timestamp_type":"{timestamp_type}",'
            f'"key":{self._key_field(key, self._key_deserializer)},'
            f'"value":{self._value_field(value, self._value_deserializer)},'
            f'"headers":[{",".join(map(self._header, headers)) if headers else ""}]}}'
        )
        if not line.isascii():
            line = _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)
        return line.encode()

    def _header(self, header: tuple[str, bytes | None]) -> str:
        name = _field(header[0].encode(errors="surrogateescape"), None)
        return f'{{"key":{name},"value":{_field(header[1], self._headers_deserializer)}}}'


def _datum(data: bytes | None, deserialize: Deserializer | None) -> str:
    if data is None or deserialize is None:
        return "null"
    text = deserialize(data).decode()
    return '{"null":null}' if text == "null" else text  # Alone, it would be read as a tombstone.


def _field(data: bytes | None, deserialize: Deserializer | None) -> str:
    if data is None:
        return "null"
    if deserialize is not None:
        data = deserialize(data)
    try:
        return quoted(data.decode())
    except UnicodeDecodeError:
        return f'{{"base64":"{b2a_base64(data, newline=False).decode()}"}}'
