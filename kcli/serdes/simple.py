"""Turn keys and values into bytes, and back. A null never reaches any of these."""

import json
from typing import Any


class StringSerde:
    def __init__(self, encoding: str = "utf-8") -> None:
        "".encode(encoding)  # An unknown encoding fails now, not at the first record.
        self._encoding = encoding

    def serialize(self, value: str) -> bytes:
        return str.encode(value, self._encoding)

    def deserialize(self, data: bytes) -> str:
        return data.decode(self._encoding)


class IntegerSerde:
    """A signed big-endian integer of `size` bytes: 4 is Java's Integer, and 8 its Long."""

    def __init__(self, size: int = 4) -> None:
        if size < 1:
            raise ValueError("An integer takes at least one byte")
        self._size = size

    def serialize(self, value: int) -> bytes:
        return int.to_bytes(value, self._size, signed=True)

    def deserialize(self, data: bytes) -> int:
        if len(data) != self._size:
            raise ValueError(f"It has {len(data)} bytes, not the {self._size} of an integer")
        return int.from_bytes(data, signed=True)


class JsonSerde:
    """Compact JSON in UTF-8. NaN and the infinities are not written, since JSON has none."""

    def __init__(self) -> None:
        self._encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))

    def serialize(self, value: Any) -> bytes:
        return self._encoder.encode(value).encode()

    def deserialize(self, data: bytes) -> Any:
        return json.loads(data)
