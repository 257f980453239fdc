"""Try again, with growing pauses, until a deadline. A failure that lasts gets a warning."""

import time
import warnings
from collections.abc import Callable
from typing import TypeVar

from kcli.client.errors import ClientWarning, DeadlineError, is_retriable
from kcli.client.settings import ClientSettings
from kcli.common.errors import KcliError

T = TypeVar("T")


class Backoff:
    """The pauses between attempts: `retry.backoff.ms`, doubling up to `retry.backoff.max.ms`."""

    def __init__(self, settings: ClientSettings) -> None:
        self._first_s = settings.retry_backoff_ms / 1000
        self._longest_s = max(self._first_s, settings.retry_backoff_max_ms / 1000)
        self._next_s = self._first_s

    def next_s(self) -> float:
        pause_s, self._next_s = self._next_s, min(self._next_s * 2, self._longest_s)
        return pause_s

    def reset(self) -> None:
        self._next_s = self._first_s


def retry(
    attempt: Callable[[], T],
    settings: ClientSettings,
    timeout_s: float,
    retriable: Callable[[KcliError], bool] = is_retriable,
) -> T:
    """Return the first result of `attempt`. Raises its lasting error, or DeadlineError."""
    deadline = time.monotonic() + timeout_s
    backoff = Backoff(settings)
    while True:
        try:
            return attempt()
        except KcliError as error:
            if not retriable(error):
                raise
            if (left_s := deadline - time.monotonic()) <= 0:
                message = f"Gave up after {timeout_s:g} s. {error}"
                raise DeadlineError(message, hint=error.hint) from error
        time.sleep(min(backoff.next_s(), left_s))


_PATIENCE_S = 3.0


class RetryWarning:
    """A failure that is being retried. It gets one ClientWarning, once it has lasted a while."""

    __slots__ = ("_since", "_warned", "error")

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.error: KcliError | None = None
        self._since, self._warned = 0.0, False

    def note(self, error: KcliError) -> None:
        now = time.monotonic()
        if self.error is None:
            self._since = now
        self.error = error
        if not self._warned and now - self._since >= _PATIENCE_S:
            self._warned = True
            warnings.warn(f"{str(error).rstrip('.')}. Still trying.", ClientWarning, stacklevel=1)
