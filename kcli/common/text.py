"""Text files as people save them."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from kcli.common.errors import ConfigError

MAX_FILE_BYTES = 64 * 1024 * 1024
# What `decoded` leaves for a byte that is no character.
UNDECODED = "[\udc80-\udcff]"

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_PLAIN_LINES = rb"(?:[^\0\x80-\xff\r\n]*+[\r\n](?!\0))*+"
_LINE_END = rb"(?<!\0)[\r\n](?!\0)"
_MOST_SAMPLE_BYTES = 4 * 1024 * 1024


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a file's text with no byte-order mark, and with every line ending as `\\n`."""
    return _read(path, path)


def read_standard_input() -> str:
    """Like `read_text`."""
    return _read(0, "standard input")


def decoded(blocks: Iterable[bytes], on_encoding: Callable[[str], None]) -> Iterator[str]:
    """Yield text as it arrives. Raises UnicodeError.

    ASCII tells nothing, so chardet is asked once, about the first line that is not.
    """
    rest, plain, head = iter(blocks), "", b""
    for block in rest:
        if not head and block.isascii() and b"\0" not in block:
            yield block.decode()
            continue
        if not head and (lines := re.match(_PLAIN_LINES, block)):
            plain, block = lines[0].decode(), block[lines.end() :]
        head += block
        if b"\n" in block or b"\r" in block or len(head) > _MOST_SAMPLE_BYTES:
            break
        yield plain
        plain = ""
    if head:
        on_encoding(encoding := _encoding_of(re.split(_LINE_END, head, maxsplit=1)[0]))
        texts = codecs.iterdecode(chain([head], rest), encoding, "surrogateescape")
        yield plain + next(texts, "")  # What arrived together stays together.
        yield from texts


def _encoding_of(line: bytes) -> str:
    import chardet

    found = chardet.detect(
        line, max_bytes=len(line), include_encodings=_ENCODINGS, compat_names=False
    )
    return found["encoding"] or "utf-8"


def _read(source: str | os.PathLike[str] | int, name: object) -> str:
    try:
        with open(source, "rb", closefd=source != 0) as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"Cannot read {name}: {error.strerror}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"Cannot read {name}: it is larger than {MAX_FILE_BYTES >> 20} MiB.")
    encodings: list[str] = []
    try:
        text = "".join(decoded([data], encodings.append))
    except UnicodeError as error:
        raise ConfigError(f"Cannot read {name}: it is not valid {encodings[0].upper()}.") from error
    if "\0" in text:
        raise ConfigError(f"Cannot read {name}: it is not a text file.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if encodings and (bad := re.search(UNDECODED, text)):
        line = text.count("\n", 0, bad.start()) + 1
        raise ConfigError(f"Cannot read {name}: line {line} is not valid {encodings[0].upper()}.")
    return text
