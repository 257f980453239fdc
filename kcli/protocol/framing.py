"""Frames: a four-byte size, a header and a message.

Encoders return the whole frame as a list of buffers, to be sent in order; a records field is
among them as it was given. Decoders take a frame without its size, and raise ProtocolError.
"""

import struct
from typing import Any, NamedTuple, TypeVar

from kcli.protocol.apis import ApiKey
from kcli.protocol.codec import Buffer, decode, writer_for
from kcli.protocol.errors import ProtocolError
from kcli.protocol.schema import Request, S, Struct
from kcli.protocol.varint import skip_tags

SIZE = struct.Struct(">i")
_REQUEST_HEADER = struct.Struct(">hhih")
_RESPONSE_START = struct.Struct(">ii")

Q = TypeVar("Q", bound=Request[Any])


class RequestHeader(NamedTuple):
    api_key: int
    version: int
    correlation_id: int
    client_id: str
    end: int


def choose_version(ours: tuple[int, int], theirs: tuple[int, int] | None) -> int | None:
    """Return the newest version in both inclusive ranges, if there is one (KIP-35)."""
    if theirs is None:
        return None
    newest = min(ours[1], theirs[1])
    return newest if newest >= max(ours[0], theirs[0]) else None


def encode_request(
    request: Request[Any], version: int, correlation_id: int, client_id: str
) -> list[Any]:
    name = client_id.encode("utf-8", "surrogateescape")
    out = bytearray(SIZE.size)
    out += _REQUEST_HEADER.pack(request.API, version, correlation_id, len(name)) + name
    flexible = version >= request.FLEXIBLE
    if flexible:
        out.append(0)
    return _frame(request, version, flexible, out)


def decode_request_header(frame: memoryview) -> RequestHeader:
    start = _REQUEST_HEADER.size
    if len(frame) < start:
        raise ProtocolError("Malformed request: it ends inside its header")
    api_key, version, correlation_id, length = _REQUEST_HEADER.unpack_from(frame)
    end = start + max(length, 0)
    client_id = str(frame[start:end], "utf-8", "surrogateescape")
    return RequestHeader(api_key, version, correlation_id, client_id, end)


def decode_request(cls: type[Q], header: RequestHeader, frame: memoryview) -> Q:
    flexible = header.version >= cls.FLEXIBLE
    start = _after_tags(frame, header.end) if flexible else header.end
    return decode(cls, frame, header.version, flexible, start)


def encode_response(
    cls: type[Request[S]], response: S, version: int, correlation_id: int
) -> list[Any]:
    out = bytearray(_RESPONSE_START.pack(0, correlation_id))
    if _has_tagged_response_header(cls, version):
        out.append(0)
    return _frame(response, version, version >= cls.FLEXIBLE, out)


def decode_response(cls: type[Request[S]], version: int, frame: Buffer) -> tuple[int, S]:
    """Return the correlation id, and the response to a request of type `cls`."""
    view, start = memoryview(frame), SIZE.size
    if len(view) < start:
        raise ProtocolError("Malformed response: it ends inside its header")
    if _has_tagged_response_header(cls, version):
        start = _after_tags(view, start)
    elif cls.API is ApiKey.API_VERSIONS and bytes(view[start : start + 2]) == b"\x00\x23":
        version = 0  # UNSUPPORTED_VERSION comes in the one form that every client knows.
    response: S = decode(cls.RESPONSE, view, version, version >= cls.FLEXIBLE, start)
    return SIZE.unpack_from(view)[0], response


def _has_tagged_response_header(cls: type[Request[Any]], version: int) -> bool:
    return version >= cls.FLEXIBLE and cls.API is not ApiKey.API_VERSIONS


def _after_tags(frame: memoryview, position: int) -> int:
    try:
        return skip_tags(frame, position) if frame[position] else position + 1
    except (IndexError, ValueError):
        raise ProtocolError("Malformed header: its tagged fields do not end") from None


def _frame(message: Struct, version: int, flexible: bool, out: bytearray) -> list[Any]:
    parts = writer_for(type(message), version, flexible)(message, out)
    SIZE.pack_into(parts[0], 0, sum(map(len, parts)) - SIZE.size)
    return parts
