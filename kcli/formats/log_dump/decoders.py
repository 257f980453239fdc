"""How `kafka-dump-log` turns a record's key and value into text."""

import json
import re
from collections.abc import Callable

from kcli.formats.formatters.internal_records import json_fields, transaction_fields
from kcli.formats.options import find_class
from kcli.protocol import codec, consumer, group_records, transaction_records
from kcli.protocol import consumer_group_records as modern
from kcli.protocol.errors import ProtocolError
from kcli.protocol.schema import Struct

# Takes a key and a value. It raises ValueError or ProtocolError for bytes that are not its kind.
Decoder = Callable[[bytes | None, bytes | None], tuple[str | None, str | None]]

_TOMBSTONE = "<DELETE>"
_CLASSIC_MEMBER = "classicMemberMetadata"
_RETIRED = 4  # Kafka 4.1 and later only delete records of this kind.
# By the number that starts a key: its class, its value's, and Kafka's word for a key's `name`.
_MODERN: dict[int, tuple[type[Struct], type[Struct], str]] = {
    3: (modern.GroupKey, modern.GroupValue, ""),
    5: (modern.PartKey, modern.MemberValue, "memberId"),
    6: (modern.GroupKey, modern.TargetEpochValue, ""),
    7: (modern.PartKey, modern.TargetValue, "memberId"),
    8: (modern.PartKey, modern.CurrentValue, "memberId"),
    16: (modern.PartKey, modern.RegexValue, "regularExpression"),
}


def class_decoder(key_class: str, value_class: str) -> Decoder:
    """A decoder from the names of two of Kafka's classes. Raises ConfigError."""
    known: dict[str, Callable[[bytes], str]] = {
        "StringDecoder": lambda data: data.decode(errors="replace"),
        "IntegerDecoder": lambda data: _integer(data, 4),
        "LongDecoder": lambda data: _integer(data, 8),
        "DefaultDecoder": bytes.hex,
    }
    packages = ("org.apache.kafka.tools.api.", "kafka.serializer.")
    of_key, of_value = (find_class("decoder", n, known, packages) for n in (key_class, value_class))
    return lambda key, value: (
        None if key is None else of_key(key),
        None if value is None else of_value(value),
    )


def decode_group_record(key: bytes | None, value: bytes | None) -> tuple[str, str | None]:
    kind = codec.read_int16(key := key or b"", "group record key")
    if classic := group_records.decode_key(key):
        named = json_fields(classic, 0)
    elif kind == _RETIRED and value is None:
        named = json_fields(codec.decode(modern.GroupKey, key, 0, start=2), 0)
    elif kind in _MODERN:
        key_class, _, word = _MODERN[kind]
        named = json_fields(codec.decode(key_class, key, 0, start=2), 0, name=word)
    else:
        return f"Unknown record type {kind}, skipping.", None
    if value is None:
        return _json("type", kind, named), _TOMBSTONE
    version = codec.read_int16(value, "group record value")
    if isinstance(classic, group_records.OffsetCommitKey):
        commit = group_records.decode_value(group_records.OffsetCommitValue, value)
        data = json_fields(commit, version)
    elif classic:
        data = _classic_group(value, version)
    else:
        decoded = codec.decode(_MODERN[kind][1], value, version, True, start=2)
        data = json_fields(decoded, version, classic=_CLASSIC_MEMBER)
        if isinstance(decoded, modern.MemberValue):
            data.setdefault(_CLASSIC_MEMBER, None)
    return _json("type", kind, named), _json("version", version, data)


def decode_transaction_record(key: bytes | None, value: bytes | None) -> tuple[str, str | None]:
    if (name := transaction_records.decode_key(key := key or b"")) is None:
        return f"Unknown record type {codec.read_int16(key, 'key')}, skipping.", None
    named = _json("type", 0, {"transactionalId": name})
    if value is None:
        return named, _TOMBSTONE
    version, decoded = int.from_bytes(value[:2]), transaction_records.decode_value(value)
    data = transaction_fields(decoded, version, unknown_status=None)
    return named, _json("version", version, data)


def _integer(data: bytes, size: int) -> str:
    if len(data) < size:
        raise ValueError(f"{len(data)} bytes are too few for a number of {size}")
    return str(int.from_bytes(data[:size], signed=True))


def _json(label: str, number: int, data: dict[str, object]) -> str:
    document = {label: str(number), "data": data}
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    # Java writes the digits of an escape in upper case.
    return re.sub(
        r"(\\\\|\\u)((?<=u)....)?", lambda found: found[1] + (found[2] or "").upper(), text
    )


def _classic_group(value: bytes, version: int) -> dict[str, object]:
    group = group_records.decode_value(group_records.GroupMetadataValue, value)
    members = [json_fields(member, version) for member in group.members]
    if group.protocol_type == consumer.PROTOCOL_TYPE:
        for shown, member in zip(members, group.members, strict=True):
            shown |= _blob("subscription", consumer.decode_subscription, member.subscription)
            shown |= _blob("assignment", consumer.decode_assignment, member.assignment)
    return json_fields(group, version) | {"members": members}


def _blob(name: str, decode: Callable[[bytes], Struct], data: bytes) -> dict[str, object]:
    """Members may exchange any bytes, and those that are not a consumer's stay in base64."""
    try:
        version = codec.read_int16(data, name)
        return {name: json_fields(decode(data), version)}
    except ProtocolError:
        return {}
