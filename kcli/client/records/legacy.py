"""Message formats 0 and 1 (KIP-31, KIP-32), which Kafka up to 3.9 can hold.

A message is: offset, length, CRC, magic, attributes, a timestamp in format 1, key, value. A
compressed one is a wrapper, whose value holds other messages and whose offset is that of the last.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import lz4.frame

from kcli.client.records.framed import whole_records
from kcli_storage.errors import CorruptBatchError, StorageError
from kcli_storage.records.batch import (
    CODEC_MASK,
    LENGTH_END,
    LOG_APPEND_TIME,
    MAGIC_AT,
    BatchHeader,
)
from kcli_storage.records.codec import MAX_DECOMPRESSED_BYTES, Record
from kcli_storage.records.compression import Buffer, Codec, decompress_pieces

MAGICS = (0, 1)
NO_TIMESTAMP = -1

_ENVELOPE = struct.Struct(">qiIbb")
_INT32, _INT64 = struct.Struct(">i"), struct.Struct(">q")
_ATTRIBUTES = (CODEC_MASK, CODEC_MASK | LOG_APPEND_TIME)  # Those that each format has.
_LEAST_LENGTH = 14
_LZ4_MAGIC = b"\x04\x22\x4d\x18"
_RUN_MESSAGES = 1000


class Message(NamedTuple):
    offset: int
    size: int
    crc: int
    is_valid: bool
    magic: int
    attributes: int
    timestamp: int
    key: memoryview | None
    value: memoryview | None

    @property
    def codec(self) -> int:
        return self.attributes & CODEC_MASK

    def record(self) -> Record:
        return Record(self.offset, self.timestamp, _copy(self.key), _copy(self.value))


def end_of(data: Buffer, pos: int) -> int:
    """Where the message at `pos` ends. IndexError if its length is cut off."""
    if len(data) < pos + LENGTH_END:
        raise IndexError
    (offset,), (length,) = _INT64.unpack_from(data, pos), _INT32.unpack_from(data, pos + 8)
    if length < _LEAST_LENGTH:
        raise CorruptBatchError(f"The message at offset {offset} has a length of only {length}")
    return int(pos + LENGTH_END + length)


def envelope(data: bytes) -> BatchHeader:
    """The header of the message that `data` begins with, as far as its first bytes tell."""
    if len(data) < LENGTH_END + _LEAST_LENGTH:
        raise CorruptBatchError(f"The message ends after {len(data)} bytes, inside its header")
    offset, _, crc, magic, attributes = _ENVELOPE.unpack_from(data)
    time = _INT64.unpack_from(data, _ENVELOPE.size)[0] if magic else NO_TIMESTAMP
    length, attributes = end_of(data, 0) - LENGTH_END, attributes & _ATTRIBUTES[magic]
    return BatchHeader(offset, length, -1, magic, crc, attributes, 0, time, time, -1, -1, -1, 1)


def read_message(data: memoryview, pos: int = 0) -> Message:
    """Parse the message at `pos`, all of which must be there."""
    view = data[pos : end_of(data, pos)]
    offset, _, crc, magic, attributes = _ENVELOPE.unpack_from(view)
    at, timestamp = _ENVELOPE.size, NO_TIMESTAMP
    try:
        if magic:
            (timestamp,), at = _INT64.unpack_from(view, at), at + _INT64.size
        key, at = _field(view, at)
        value, at = _field(view, at)
    except struct.error:
        at = -1
    if at != len(view) or magic not in MAGICS:
        raise CorruptBatchError(
            f"The message at offset {offset} is malformed: its fields do not fit its length"
        )
    attributes &= _ATTRIBUTES[magic]
    is_valid = zlib.crc32(view[MAGIC_AT:]) == crc
    return Message(offset, len(view), crc, is_valid, magic, attributes, timestamp, key, value)


def unwrap(message: Message) -> Iterator[Message]:
    """Yield the messages in a wrapper, with the offsets and times that consumers see.

    A plain message yields itself.
    """
    if not message.codec:
        yield message
        return
    base = 0
    if message.magic:
        base = _base(message, max((inner.offset for inner in _inner(message)), default=0))
    for inner in _inner(message):
        timestamp = (message if message.attributes & LOG_APPEND_TIME else inner).timestamp
        yield inner._replace(offset=base + inner.offset, timestamp=timestamp)


def batch_header(data: memoryview, pos: int, *, check_crcs: bool) -> BatchHeader | None:
    """Describe as a batch the wrapper at `pos`, or the plain messages of one kind from there.

    It is None if the first is cut off.
    """
    if end_of(data, pos) > len(data):
        return None
    first = read_message(data, pos)
    if check_crcs and not first.is_valid:
        message = f"The message at offset {first.offset} is corrupt: it fails its CRC"
        raise CorruptBatchError(message)
    if first.codec:
        return _header(first, unwrap(first), first.size)
    run = [first, *_followers(data, pos + first.size, first)]
    return _header(first, run, sum(message.size for message in run))


def read_records(batch: memoryview) -> Iterator[Record]:
    """Yield the records of what `batch_header` has described."""
    for outer in _messages(batch):
        yield from map(Message.record, unwrap(outer))


def _field(view: memoryview, at: int) -> tuple[memoryview | None, int]:
    (length,), at = _INT32.unpack_from(view, at), at + _INT32.size
    return (None, at) if length < 0 else (view[at : at + length], at + length)


def _copy(field: memoryview | None) -> bytes | None:
    return None if field is None else bytes(field)


def _messages(data: memoryview) -> Iterator[Message]:
    pos = 0
    while pos < len(data):
        yield (message := read_message(data, pos))
        pos += message.size


def _followers(data: memoryview, pos: int, first: Message) -> Iterator[Message]:
    """The sound messages like `first`. Whatever ends them is reported when its own turn comes."""
    for _ in range(_RUN_MESSAGES - 1):
        try:
            if end_of(data, pos) > len(data) or data[pos + MAGIC_AT] != first.magic:
                return
            message = read_message(data, pos)
        except (IndexError, StorageError):
            return
        if not message.is_valid or message.attributes != first.attributes:
            return
        if message.attributes & LOG_APPEND_TIME and message.timestamp != first.timestamp:
            return  # A batch has one such time.
        yield message
        pos += message.size


def _header(outer: Message, messages: Iterable[Message], size: int) -> BatchHeader:
    base, last, count = outer.offset, outer.offset, 0
    first_time = latest = outer.timestamp
    for message in messages:
        if not count:
            base, first_time, latest = message.offset, message.timestamp, message.timestamp
        elif message.offset <= last:
            raise CorruptBatchError(f"The messages at offset {base} are out of order")
        last, latest, count = message.offset, max(latest, message.timestamp), count + 1
    envelope = (base, size - LENGTH_END, -1, outer.magic, outer.crc, outer.attributes)
    return BatchHeader(*envelope, last - base, first_time, latest, -1, -1, -1, count)


def _base(wrapper: Message, last_inner: int) -> int:
    """Format 1 counts a wrapper's messages from its first. Some producers leave its own at 0."""
    if 0 < wrapper.offset < last_inner:
        raise CorruptBatchError(f"The message at offset {wrapper.offset} wraps too many others")
    return max(0, wrapper.offset - last_inner)


def _inner(wrapper: Message) -> Iterator[Message]:
    """The messages in a wrapper, as they are written."""
    packed: Buffer = wrapper.value or b""
    try:
        if wrapper.codec == Codec.LZ4 and not wrapper.magic:
            packed = _mended_lz4(memoryview(packed))
        pieces = decompress_pieces(wrapper.codec, packed, MAX_DECOMPRESSED_BYTES)
        for run, _ in whole_records(pieces, end_of):
            for message in _messages(memoryview(run)):
                if message.codec or message.magic != wrapper.magic:
                    raise CorruptBatchError(
                        "It wraps a message that is not plain, or in its format"
                    )
                yield message
    except StorageError as error:
        raise type(error)(f"The message at offset {wrapper.offset} is damaged. {error}") from None


def _mended_lz4(frame: memoryview) -> Buffer:
    """Format 0 takes the checksum of a frame's header over the wrong bytes (KIP-57).

    So the blocks get a new header that says the same.
    """
    if len(frame) < 7 or frame[:4] != _LZ4_MAGIC:
        return frame
    flags, block_size = frame[4], frame[5] >> 4 & 7
    compressor = lz4.frame.LZ4FrameCompressor(
        block_size=max(block_size, lz4.frame.BLOCKSIZE_MAX64KB),
        block_linked=not flags & 0x20,
        block_checksum=bool(flags & 0x10),
        content_checksum=bool(flags & 0x04),
    )
    has_content_size = flags & 0x08
    return bytes(compressor.begin()) + frame[15 if has_content_size else 7 :]
