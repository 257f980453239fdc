"""The records inside a batch."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kcli_storage.errors import CorruptBatchError
from kcli_storage.records.batch import HEADER_BYTES, BatchHeader, build_batch, read_header
from kcli_storage.records.compression import Buffer, Codec, decompress

MAX_DECOMPRESSED_BYTES = 256 * 1024 * 1024

Headers = Sequence[tuple[str, bytes | None]]

_NULL = b"\x01"
_ONE_BYTE = [bytes((value << 1,)) for value in range(64)]


class Record(NamedTuple):
    """One record. Header names that are not UTF-8 keep their bytes as surrogate escapes."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers = ()


def encode_varint(value: int) -> bytes:
    """Encode a signed integer in zigzag form, seven bits to a byte."""
    if 0 <= value < 64:
        return _ONE_BYTE[value]
    rest = (value << 1) ^ (value >> 63)
    if 0x80 <= rest < 0x4000:
        return bytes((rest & 0x7F | 0x80, rest >> 7))
    encoded = bytearray()
    while rest > 0x7F:
        encoded.append(rest & 0x7F | 0x80)
        rest >>= 7
    encoded.append(rest)
    return bytes(encoded)


def read_varint(data: bytes, pos: int) -> tuple[int, int]:
    """Return the integer at `pos` and the position after it. IndexError if there is none."""
    byte = data[pos]
    value = byte & 0x7F
    shift = 7
    while byte > 0x7F:
        if shift > 63:
            raise IndexError("a number is longer than ten bytes")
        pos += 1
        byte = data[pos]
        value |= (byte & 0x7F) << shift
        shift += 7
    return (value >> 1) ^ -(value & 1), pos + 1


def encode_record(
    offset_delta: int,
    timestamp_delta: int,
    key: bytes | None,
    value: bytes | None,
    headers: Headers = (),
) -> bytes:
    """Encode a record. The deltas count from its batch's first offset and first timestamp."""
    parts = [b"\x00", encode_varint(timestamp_delta), encode_varint(offset_delta)]
    parts += (_NULL,) if key is None else (encode_varint(len(key)), key)
    parts += (_NULL,) if value is None else (encode_varint(len(value)), value)
    parts.append(encode_varint(len(headers)))
    for name, content in headers:
        encoded = name.encode("utf-8", "surrogateescape")
        parts += (encode_varint(len(encoded)), encoded)
        parts += (_NULL,) if content is None else (encode_varint(len(content)), content)
    body = b"".join(parts)
    return encode_varint(len(body)) + body


def encode_batch(
    records: Sequence[Record],
    *,
    codec: int = Codec.NONE,
    level: int | None = None,
    producer_id: int = -1,
    producer_epoch: int = -1,
    base_sequence: int = -1,
) -> bytes:
    """Encode one or more records as a batch. Their offsets are ignored: a log assigns them."""
    first = records[0].timestamp
    encoded = [
        encode_record(delta, timestamp - first, key, value, headers)
        for delta, (_, timestamp, key, value, headers) in enumerate(records)
    ]
    return build_batch(
        b"".join(encoded),
        len(records),
        first_timestamp=first,
        max_timestamp=max(record.timestamp for record in records),
        codec=codec,
        level=level,
        producer_id=producer_id,
        producer_epoch=producer_epoch,
        base_sequence=base_sequence,
    )


def records_section(batch: Buffer, limit: int = MAX_DECOMPRESSED_BYTES) -> bytes:
    """Return a batch's encoded records, decompressed to at most `limit` bytes."""
    header = read_header(batch)
    if len(batch) < header.size:
        raise CorruptBatchError(
            f"The batch at offset {header.base_offset} has {len(batch)} of its {header.size} bytes"
        )
    return decompress(header.codec, memoryview(batch)[HEADER_BYTES : header.size], limit)


def decode_records(batch: Buffer, limit: int = MAX_DECOMPRESSED_BYTES) -> list[Record]:
    """Decode a batch's records, with absolute offsets and timestamps. The CRC is not checked."""
    header = read_header(batch)
    data = records_section(batch, limit)
    records: list[Record] = []
    try:
        end = _decode_into(records, data, header, 0, header.record_count)
    except IndexError:
        raise _malformed(header, len(records)) from None
    if end != len(data) or len(records) != header.record_count:
        raise _overfull(header)
    if header.log_append_time:
        return [record._replace(timestamp=header.max_timestamp) for record in records]
    return records


def decode_in_parts(data: bytes, header: BatchHeader, size: int) -> Iterator[list[Record]]:
    """Decode a `records_section`, `size` records at a time, with the timestamps as written."""
    pos = 0
    for done in range(0, header.record_count, size):
        part: list[Record] = []
        try:
            pos = _decode_into(part, data, header, pos, min(size, header.record_count - done))
        except IndexError:
            raise _malformed(header, done + len(part)) from None
        yield part
    if pos != len(data):
        raise _overfull(header)


def _malformed(header: BatchHeader, place: int) -> CorruptBatchError:
    return CorruptBatchError(
        f"Record {place} of the batch at offset {header.base_offset} is malformed: "
        "its fields do not fit its length"
    )


def _overfull(header: BatchHeader) -> CorruptBatchError:
    return CorruptBatchError(
        f"The batch at offset {header.base_offset} is malformed: "
        f"it holds more than the {header.record_count} records that it declares"
    )


def _decode_into(
    records: list[Record], data: bytes, header: BatchHeader, pos: int, count: int
) -> int:
    """Append `count` records and return where they end. IndexError marks a malformed one.

    The usual varints are read in line, because a call for each would double the time.
    """
    base_offset, first_timestamp = header.base_offset, header.first_timestamp
    append, new = records.append, tuple.__new__
    for _ in range(count):
        if not (byte := data[pos]) & 0x81:
            length, pos = byte >> 1, pos + 1
        elif byte & 0x81 == 0x80 and (high := data[pos + 1]) < 0x80:
            length, pos = (byte & 0x7F) >> 1 | high << 6, pos + 2
        else:
            length, pos = read_varint(data, pos)
        end = pos + length

        # The byte at `pos` is the record's attributes, of which none is defined.
        if not (byte := data[pos + 1]) & 0x81:
            time_delta, pos = byte >> 1, pos + 2
        else:
            time_delta, pos = read_varint(data, pos + 1)

        if not (byte := data[pos]) & 0x81:
            delta, pos = byte >> 1, pos + 1
        elif byte & 0x81 == 0x80 and (high := data[pos + 1]) < 0x80:
            delta, pos = (byte & 0x7F) >> 1 | high << 6, pos + 2
        else:
            delta, pos = read_varint(data, pos)

        key: bytes | None
        if (byte := data[pos]) == 1:
            key, pos = None, pos + 1
        elif not byte & 0x81:
            key = data[pos + 1 : (pos := pos + 1 + (byte >> 1))]
        else:
            key, pos = _read_bytes(data, pos)

        value: bytes | None
        if not (byte := data[pos]) & 0x81:
            value = data[pos + 1 : (pos := pos + 1 + (byte >> 1))]
        elif byte & 0x81 == 0x80 and (high := data[pos + 1]) < 0x80:
            value = data[pos + 2 : (pos := pos + 2 + ((byte & 0x7F) >> 1 | high << 6))]
        else:
            value, pos = _read_bytes(data, pos)

        headers, pos = _read_headers(data, pos) if data[pos] else ((), pos + 1)
        if pos != end or end > len(data):
            raise IndexError
        append(
            new(Record, (base_offset + delta, first_timestamp + time_delta, key, value, headers))
        )
    return pos


def _read_bytes(data: bytes, pos: int) -> tuple[bytes | None, int]:
    length, pos = read_varint(data, pos)
    return (None, pos) if length < 0 else (data[pos : pos + length], pos + length)


def _read_headers(data: bytes, pos: int) -> tuple[Headers, int]:
    count, pos = read_varint(data, pos)
    if count < 0:
        raise IndexError
    headers = []
    for _ in range(count):
        name, pos = _read_bytes(data, pos)
        if name is None:
            raise IndexError
        content, pos = _read_bytes(data, pos)
        headers.append((name.decode("utf-8", "surrogateescape"), content))
    return tuple(headers), pos
