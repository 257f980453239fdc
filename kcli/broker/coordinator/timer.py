"""A shard's deadlines, one for each of its keys."""

from collections.abc import Callable
from functools import partial

from kcli.common.clock import Clock, Timer

# Called with the key, and with the milliseconds by which its deadline was missed.
Timeout = Callable[[str, int], object]


class CoordinatorTimer:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._deadlines: dict[str, tuple[int, Timeout]] = {}
        # Most events only put a deadline off, so a timer stays, and is set again if it rings early.
        self._timers: dict[str, tuple[int, Timer]] = {}

    def schedule(self, key: str, due_ms: int | None, timeout: Timeout) -> None:
        """Replace a key's deadline, which is in monotonic time. None cancels it."""
        if due_ms is None:
            self.cancel(key)
            return
        if key not in self._deadlines or self._deadlines[key][0] != due_ms:
            due_ms = max(due_ms, self._clock.now_ms())  # It is missed only from now on.
        if key in self._timers and self._timers[key][0] > due_ms:
            self.cancel(key)
        self._deadlines[key] = due_ms, timeout
        if key not in self._timers:
            self._set(key, due_ms)

    def cancel(self, key: str) -> None:
        if self._deadlines.pop(key, None):
            self._timers.pop(key)[1].cancel()

    def cancel_all(self) -> None:
        for key in list(self._deadlines):
            self.cancel(key)

    def _set(self, key: str, due_ms: int) -> None:
        delay_ms = max(0, due_ms - self._clock.now_ms())
        self._timers[key] = due_ms, self._clock.call_later(delay_ms, partial(self._ring, key))

    def _ring(self, key: str) -> None:
        due_ms, timeout = self._deadlines[key]
        late_ms = self._clock.now_ms() - due_ms
        if late_ms < 0:
            self._set(key, due_ms)
        else:
            del self._deadlines[key], self._timers[key]
            timeout(key, late_ms)
