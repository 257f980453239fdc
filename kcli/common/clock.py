"""What a node needs of time. The daemon supplies the event loop's; a simulation, its own."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from kcli.common.pending import Pending

T = TypeVar("T")
_AT_ONCE = -1


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now_ms(self) -> int:
        """Monotonic time, for deadlines. It stands still while the process is suspended."""

    def wall_ms(self) -> int:
        """Time since the epoch, for timestamps."""

    def call_later(self, delay_ms: int, callback: Callable[[], object]) -> Timer:
        """Run `callback` from the event loop; with no delay, once the current work is done."""


def with_deadline(clock: Clock, pending: Pending[T], delay_ms: int, late: T) -> Pending[T]:
    """Resolve `pending` with `late`, unless something resolves it within `delay_ms`."""
    if not pending.done:
        timer = clock.call_later(delay_ms, lambda: pending.resolve(late))
        pending.then(lambda _: timer.cancel())
    return pending


def sleep(clock: Clock, delay_ms: int) -> Pending[None]:
    """A wait that ends after `delay_ms`, or sooner if it is resolved."""
    return with_deadline(clock, Pending(), delay_ms, None)


class Alarm:
    """One timer for a callback, which rings at the earliest time that it was set for."""

    def __init__(self, clock: Clock, callback: Callable[[], object]) -> None:
        self._clock, self._callback = clock, callback
        self._timer: Timer | None = None
        self._due_ms = 0

    def set(self, delay_ms: int = 0) -> None:
        due_ms = self._clock.now_ms() + delay_ms if delay_ms > 0 else _AT_ONCE
        if self._timer is None or due_ms < self._due_ms:
            self.cancel()
            self._timer, self._due_ms = self._clock.call_later(delay_ms, self._ring), due_ms

    def cancel(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _ring(self) -> None:
        self._timer = None
        self._callback()
