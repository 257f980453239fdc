"""What the tools that generate records share: a rate to keep, and a watch on what they sent."""

import math
import queue
import threading
import time
from collections.abc import Callable
from typing import Self

from kcli.client.errors import DeadlineError
from kcli.client.producer import BulkDelivery, Delivery, Producer
from kcli.commands.framework.options import Parsed
from kcli.commands.framework.stopping import WRAP_UP_S, Stop
from kcli.common.errors import KcliError

_CHECK_S = 0.1


def _parse_rate(text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not math.isfinite(rate) or rate == 0:
        raise ValueError(f"{text!r} is not a number of records a second, or -1 for no limit")
    return rate


RATE = Parsed(_parse_rate, "rate")


class Throttle:
    """Keeps an average of `rate` records a second. A negative rate is no limit."""

    def __init__(self, rate: float, stop: Stop) -> None:
        self._rate, self._stop, self._started = rate, stop, time.monotonic()

    def allow(self, sent: int, most: int) -> int:
        """Wait until a record is due. Return how many are, up to `most`, or 0 if asked to stop."""
        while not self._stop.requested:
            if self._rate < 0:
                return most
            late_s = time.monotonic() - self._started - sent / self._rate
            if late_s >= 0:
                return min(most, 1 + int(late_s * self._rate))
            time.sleep(min(-late_s, _CHECK_S))
        return 0


class Watcher:
    """Calls back, on a thread of its own and in the order sent, as deliveries are settled.

    Leaving the block closes the producer, and waits for the last callback.
    """

    def __init__(self, producer: Producer, stop: Stop) -> None:
        self._producer, self._stop = producer, stop
        self._queue: queue.SimpleQueue[tuple[Delivery | BulkDelivery, Callable[[], None]] | None]
        self._queue = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._failure: Exception | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            while kind is None and not self._stop.requested and not self._flushed():
                pass
        finally:
            self._producer.close(WRAP_UP_S)
            self._queue.put(None)
            self._thread.join()
        if kind is None and self._failure is not None:
            raise self._failure

    def watch(self, delivery: Delivery | BulkDelivery, settled: Callable[[], None]) -> None:
        """Raises what an earlier callback raised."""
        if self._failure is not None:
            raise self._failure
        self._queue.put((delivery, settled))

    def _flushed(self) -> bool:
        try:
            self._producer.flush(_CHECK_S)
        except DeadlineError:
            return False
        return True

    def _run(self) -> None:
        for delivery, settled in iter(self._queue.get, None):
            try:  # noqa: SIM105 (this runs for every record)
                delivery.result()
            except KcliError:
                pass  # The callback finds it in the delivery.
            try:
                settled()
            except Exception as error:
                self._failure = error
                return
