"""Bytes to text, for every file and stream that a person may have saved."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from kcli.common.errors import ConfigError

MAX_FILE_BYTES = 64 * 1024 * 1024
# What `decoded` leaves for a byte that is no character.
UNDECODED = "[\udc80-\udcff]"

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_SAMPLE_BYTES = 4096


def decoded(blocks: Iterable[bytes], on_encoding: Callable[[str], None]) -> Iterator[str]:
    """Yield text as it arrives. Raises UnicodeError.

    chardet judges by the first line that is not ASCII. ASCII tells it nothing, and loading it
    takes longer than most tools run.
    """
    rest = iter(blocks)
    for block in rest:
        if not block.isascii():
            break
        yield block.decode()
    else:
        return
    head = block.lstrip(bytes(range(128)))
    plain = block[: -len(head)].decode()
    while len(head) < _SAMPLE_BYTES and not re.search(rb"[\r\n]", head):
        yield plain
        plain = ""
        if (more := next(rest, None)) is None:
            break
        head += more

    import chardet

    line = head[:_SAMPLE_BYTES].splitlines()[0]
    encoding = chardet.detect(line, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if encoding is None:
        raise UnicodeError("it is in no known encoding")
    on_encoding(encoding)
    texts = codecs.iterdecode(chain([head], rest), encoding, "surrogateescape")
    yield plain + next(texts, "")  # What arrived together stays together.
    yield from texts


def read_text(path: str | os.PathLike[str]) -> str:
    """Return a file's text with no byte-order mark, and with every line ending as `\\n`."""
    return _read(path, path)


def read_standard_input() -> str:
    """Like `read_text`."""
    return _read(0, "standard input")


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
        what = f"valid {encodings[0].upper()}" if encodings else "a text file"
        raise ConfigError(f"Cannot read {name}: it is not {what}.") from error
    if "\0" in text:
        raise ConfigError(f"Cannot read {name}: it is not a text file.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if encodings and (bad := re.search(UNDECODED, text)):
        line = text.count("\n", 0, bad.start()) + 1
        raise ConfigError(f"Cannot read {name}: line {line} is not valid {encodings[0].upper()}.")
    return text
