"""The codecs of a record batch, in the framings that Java reads.

Each library is imported on first use, because most processes need none.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum

from kcli_storage.errors import BatchTooLargeError, CorruptBatchError

Buffer = bytes | bytearray | memoryview

_GZIP_WINDOW = 31
_XERIAL_MAGIC = b"\x82SNAPPY\x00"
_XERIAL_HEADER = _XERIAL_MAGIC + b"\x00\x00\x00\x01\x00\x00\x00\x01"
_XERIAL_BLOCK_BYTES = 32 * 1024


class Codec(IntEnum):
    """A codec, by its number in a batch's attributes."""

    NONE = 0
    GZIP = 1
    SNAPPY = 2
    LZ4 = 3
    ZSTD = 4


def compress(codec: int, data: Buffer, level: int | None = None) -> bytes:
    """Compress `data`. `level` is on Kafka's scale for the codec; snappy has none."""
    match Codec(codec):
        case Codec.NONE:
            return bytes(data)
        case Codec.GZIP:
            import zlib

            return zlib.compress(data, -1 if level is None else level, _GZIP_WINDOW)
        case Codec.SNAPPY:
            return _compress_snappy(memoryview(data))
        case Codec.LZ4:
            return _compress_lz4(data, level)
        case Codec.ZSTD:
            import zstandard

            return zstandard.ZstdCompressor(3 if level is None else level).compress(data)


def decompress(codec: int, data: Buffer, limit: int) -> bytes:
    """Decompress `data`, and raise BatchTooLargeError as soon as the result passes `limit`."""
    if codec == Codec.NONE:
        return bytes(data)
    pieces = []
    total = 0
    for piece in decompress_pieces(codec, data, limit):
        total += len(piece)
        if total > limit:
            raise _too_large(limit)
        pieces.append(piece)
    return b"".join(pieces)


def decompress_pieces(codec: int, data: Buffer, limit: int) -> Iterator[bytes]:
    """Decompress `data` a few MiB at a time. A block of snappy's is whole, but at most `limit`."""
    if codec not in _READERS:
        raise CorruptBatchError(f"The batch names an unknown compression codec, number {codec}")
    try:
        yield from _READERS[codec](memoryview(data), limit)
    except _BadStream as error:
        name = Codec(codec).name.lower()
        raise CorruptBatchError(f"The batch is not valid {name}: {error}") from None


class _BadStream(Exception):
    """Stands for each library's own exception."""


def _too_large(limit: int) -> BatchTooLargeError:
    return BatchTooLargeError(f"The batch decompresses to more than the limit of {limit} bytes")


def _piece_bytes(data: memoryview, limit: int) -> int:
    """Libraries allocate all that they are allowed, so allow about what a batch needs."""
    return min(8 * len(data) + (1 << 16), 1 << 22, limit + 1)


def _compress_snappy(data: memoryview) -> bytes:
    import snappy

    pieces = [_XERIAL_HEADER]
    for start in range(0, len(data), _XERIAL_BLOCK_BYTES):
        block = snappy.compress(data[start : start + _XERIAL_BLOCK_BYTES])
        pieces += (len(block).to_bytes(4), block)
    return b"".join(pieces)


def _compress_lz4(data: Buffer, level: int | None) -> bytes:
    import lz4.frame

    # Java refuses linked blocks, and takes its default level, 9, to mean the fast compressor.
    effort = 0 if level in (None, 9) else level
    return bytes(lz4.frame.compress(data, effort, block_linked=False, store_size=False))


def _read_gzip(data: memoryview, limit: int) -> Iterator[bytes]:
    import zlib

    step = 1 << 16  # Also bounds what zlib copies at the end of each member.
    stream = zlib.decompressobj(_GZIP_WINDOW)
    pos, size = 0, _piece_bytes(data, limit)
    while pos < len(data) or not stream.eof:
        if stream.eof:
            stream = zlib.decompressobj(_GZIP_WINDOW)
        block = data[pos : pos + step]
        try:
            piece = stream.decompress(block, size)
        except zlib.error as error:
            raise _BadStream(error) from None
        if not (block or piece or stream.eof):
            raise _BadStream("it ends early")
        pos += len(block) - len(stream.unused_data if stream.eof else stream.unconsumed_tail)
        yield piece


def _read_snappy(data: memoryview, limit: int) -> Iterator[bytes]:
    import snappy

    for block in _snappy_blocks(data):
        if _snappy_length(block) > limit:
            raise _too_large(limit)
        try:
            yield snappy.decompress(block)
        except snappy.UncompressError as error:
            raise _BadStream(error.__cause__ or error) from None


def _snappy_blocks(data: memoryview) -> Iterator[memoryview]:
    """Java frames its blocks in xerial's way; librdkafka sends a single raw one."""
    if data[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield data
        return
    pos = 0
    while pos < len(data):
        if data[pos : pos + len(_XERIAL_MAGIC)] == _XERIAL_MAGIC:
            pos += len(_XERIAL_HEADER)
            continue
        start = pos + 4
        pos = start + int.from_bytes(data[pos:start])
        if pos > len(data):
            raise _BadStream("it ends early")
        yield data[start:pos]


def _snappy_length(block: memoryview) -> int:
    length = 0
    for place, byte in enumerate(block[:5]):
        length |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return length
    raise _BadStream("a block has no length")


def _read_lz4(data: memoryview, limit: int) -> Iterator[bytes]:
    import lz4.frame

    context = lz4.frame.create_decompression_context()
    size = _piece_bytes(data, limit)
    finished = False
    while data or not finished:
        try:
            piece, used, finished = lz4.frame.decompress_chunk(context, data, max_length=size)
        except RuntimeError as error:
            raise _BadStream(error) from None
        if not (piece or used or finished):
            raise _BadStream("it ends early")
        data = data[used:]
        yield piece


def _read_zstd(data: memoryview, limit: int) -> Iterator[bytes]:
    import zstandard

    size = _piece_bytes(data, limit)
    try:
        with zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True) as stream:
            while piece := stream.read(size):
                yield piece
    except zstandard.ZstdError as error:
        raise _BadStream(error) from None


_READERS: dict[int, Callable[[memoryview, int], Iterator[bytes]]] = {
    Codec.GZIP: _read_gzip,
    Codec.SNAPPY: _read_snappy,
    Codec.LZ4: _read_lz4,
    Codec.ZSTD: _read_zstd,
}
