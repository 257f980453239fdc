"""Made-up keys and values, for load tests."""

import random
import re

from kcli.common.errors import ConfigError
from kcli.common.text import read_text

_LETTERS = bytes(ord("A") + byte % 26 for byte in range(256))


def letters(source: random.Random, size: int) -> bytes:
    return source.randbytes(size).translate(_LETTERS)


def read_payloads(path: str, delimiter: str) -> list[bytes]:
    try:
        pattern = re.compile(f"(?:{delimiter})")
    except re.error as error:
        raise ConfigError(
            f"The delimiter {delimiter!r} is no regular expression: {error}."
        ) from None
    pieces = pattern.split(read_text(path))[:: pattern.groups + 1]
    if not (samples := [piece.encode() for piece in pieces if piece]):
        raise ConfigError(f"{path} has no payloads.")
    return samples


class Payloads:
    """Values are `size` random letters, or picks from `samples`, or else the records' numbers."""

    def __init__(
        self, seed: int, size: int | None, samples: list[bytes] | None, keys: str, key_range: int
    ) -> None:
        """`keys` is "none", "range" or "random"."""
        # With a source each, what is sent does not depend on how many are asked for at a time.
        self._value_source, self._key_source = random.Random(seed), random.Random(f"keys {seed}")
        self._size, self._samples, self._keys, self._key_range = size, samples, keys, key_range
        self.typical_size = size or (sum(map(len, samples)) // len(samples) if samples else 8)

    def values(self, first: int, count: int) -> list[bytes]:
        if self._samples is not None:
            return self._value_source.choices(self._samples, k=count)
        if (size := self._size) is None:
            return [b"%d" % number for number in range(first, first + count)]
        stride = size + -size % 4  # The source makes four bytes at a time.
        text = letters(self._value_source, stride * count)
        return [text[start : start + size] for start in range(0, len(text), stride)]

    def keys(self, first: int, count: int) -> list[bytes] | None:
        if self._keys == "range":
            return [b"%d" % (number % self._key_range) for number in range(first, first + count)]
        if self._keys == "random":
            return [
                b"%d" % key for key in self._key_source.choices(range(self._key_range), k=count)
            ]
        return None
