"""Turns SIGINT and SIGTERM into a request to stop, for tools that have work to finish first."""

import select
import signal
import time
from collections.abc import Callable
from typing import Any, Self

from kcli.client.network.wakeup import Wakeup

# What a tool may spend on its last work with the cluster. It is interrupted at twice that.
WRAP_UP_S = 4
_ECHO_S = 0.5


class Stop:
    """The first signal sets `requested` and calls `wake`. A second raises KeyboardInterrupt.

    A block that was asked to stop ends the process with the status that a shell gives that signal.
    """

    def __init__(self, wake: Callable[[], None] = lambda: None) -> None:
        self.requested = False
        self._wake, self._wakeup = wake, Wakeup()
        self._status, self._requested_at = 0, 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM):
            # `nohup` has the process ignore a hang-up.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                self._previous[number] = signal.signal(number, self._take_signal)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        signal.alarm(0)
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        self._wakeup.close()
        if self.requested and kind in (None, KeyboardInterrupt):
            raise SystemExit(self._status)

    def wait_to_read(self, descriptor: int, timeout_s: float | None) -> bool:
        """False if `timeout_s` passes first, or the request to stop comes."""
        readable, _, _ = select.select([descriptor, self._wakeup.fileno()], [], [], timeout_s)
        return descriptor in readable and not self.requested

    def wait_to_write(self, descriptor: int) -> None:
        """Return when a write would take some bytes, or the request to stop has come."""
        select.select([self._wakeup], [descriptor], [])

    def _take_signal(self, number: int, _: object) -> None:
        # `timeout` sends its signal twice: to the process, and to its group.
        if self.requested:
            if number == signal.SIGALRM or time.monotonic() - self._requested_at > _ECHO_S:
                raise KeyboardInterrupt
            return
        self.requested, self._status, self._requested_at = True, 128 + number, time.monotonic()
        signal.alarm(2 * WRAP_UP_S)
        self._wakeup.wake()
        self._wake()
