"""Records that count only if their transaction commits."""

from collections.abc import Iterator
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Uncommitted(Generic[K, V]):
    """Of two records with one key, the later in the log wins, whichever is committed first."""

    def __init__(self) -> None:
        # For each key, what each producer wrote, in log order. None has been overwritten.
        self._writes: dict[K, dict[int, V | None]] = {}
        self._keys: dict[int, dict[K, None]] = {}

    def __contains__(self, key: K) -> bool:
        return key in self._writes

    def __iter__(self) -> Iterator[K]:
        return iter(self._writes)

    def writes(self) -> Iterator[tuple[K, int, V | None]]:
        for key, writes in self._writes.items():
            for producer_id, value in writes.items():
                yield key, producer_id, value

    def add(self, key: K, producer_id: int, value: V | None) -> None:
        writes = self._writes.setdefault(key, {})
        writes.pop(producer_id, None)
        writes[producer_id] = value
        self._keys.setdefault(producer_id, {})[key] = None

    def overwrite(self, key: K) -> None:
        if key in self._writes:
            self._writes[key] = dict.fromkeys(self._writes[key])

    def delete(self, key: K) -> None:
        for producer_id in self._writes.pop(key, ()):
            del self._keys[producer_id][key]

    def end(self, producer_id: int, committed: bool) -> list[tuple[K, V]]:
        """Return the records that now take effect."""
        effective = []
        for key in self._keys.pop(producer_id, ()):
            writes = self._writes[key]
            if committed and (value := writes[producer_id]) is not None:
                effective.append((key, value))
                producers = list(writes)
                writes.update(dict.fromkeys(producers[: producers.index(producer_id)]))
            del writes[producer_id]
            if not writes:
                del self._writes[key]
        return effective
