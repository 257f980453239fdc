"""Input that an editor began with a byte-order mark, as the UTF-8 that it stands for.

Lines may be binary, so a mark counts only at the very start, and UTF-16's only if text follows.
"""

import codecs
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain

from kcli.common.errors import KcliError
from kcli.common.text import decoded

_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_MARKS = (codecs.BOM_UTF8, *_UTF_16)
_SAMPLE_BYTES = 4096


def without_mark(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest, head = iter(blocks), b""
    # No mark has a newline in it, so waiting for the rest of one holds no line back.
    while len(head) < 4 and b"\n" not in head and any(_may_begin(head, mark) for mark in _MARKS):
        if (block := next(rest, None)) is None:
            break
        head += block
    encoding = _UTF_16.get(head[:2])
    if encoding is None or not _is_text(head[2:_SAMPLE_BYTES], encoding):
        yield head.removeprefix(codecs.BOM_UTF8)
        yield from rest
        return
    warnings.warn("The input is UTF-16, and is sent as UTF-8.", stacklevel=1)
    try:
        yield from map(str.encode, codecs.iterdecode(chain([head[2:]], rest), encoding))
    except UnicodeDecodeError:
        raise KcliError(
            "The input begins as UTF-16, but does not go on as it.",
            hint="To send its bytes as they are, add --reader-property ignore.bom=true.",
        ) from None


def as_utf_8(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """For input that is known to be text."""
    try:
        for text in decoded(blocks, warn_of_guess):
            yield text.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise KcliError(f"The input is not text: {error}.") from None


def warn_of_guess(encoding: str) -> None:
    if encoding == "cp1252":
        warnings.warn("The input is not UTF-8, and is read as Windows-1252.", stacklevel=1)


def _may_begin(head: bytes, mark: bytes) -> bool:
    return mark.startswith(head[: len(mark)])


def _is_text(sample: bytes, encoding: str) -> bool:
    """Most pairs of bytes are some character, so it must begin in ASCII or have a line's end."""
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(sample)
    except UnicodeDecodeError:
        return False
    return "\0" not in text and (" " <= text[:1] <= "~" or "\n" in text)
