"""Small text files whose first line is a checksum of the rest, and a comment to other readers."""

from binascii import crc32

_PREFIX = b"#crc32="


def seal(content: bytes) -> bytes:
    return b"%s%08x\n%s" % (_PREFIX, crc32(content), content)


def is_sealed(data: bytes) -> bool:
    """Whether `data` claims a checksum. Files of format version 1 do not."""
    return data.startswith(_PREFIX)


def unseal(data: bytes) -> bytes:
    """Return what follows the checksum, or all if none is claimed. Raises ValueError."""
    if not is_sealed(data):
        return data
    content = data.partition(b"\n")[2]
    if seal(content) != data:
        raise ValueError("its checksum does not match")
    return content
