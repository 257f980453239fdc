"""Lets the user cancel a change for as long as the cluster has not been sent it."""

import threading

from kcli.client.errors import DeadlineError, NetworkError
from kcli.common.errors import KcliError
from kcli.protocol.errors import ErrorCode, KafkaError

_SAY_NOTHING = (
    ErrorCode.REQUEST_TIMED_OUT,
    ErrorCode.NETWORK_EXCEPTION,
    ErrorCode.UNKNOWN_SERVER_ERROR,
)


class UnknownOutcomeError(KcliError):
    """The cluster was sent a change, and may have made it."""


class PendingChange:
    """Of `cancel` and `hand_over`, the first wins."""

    def __init__(self) -> None:
        self.is_handed_over = self._is_cancelled = False
        self._lock = threading.Lock()

    def cancel(self) -> bool:
        """False if it is too late."""
        with self._lock:
            self._is_cancelled = not self.is_handed_over
            return self._is_cancelled

    def hand_over(self) -> None:
        """Call it just before the request goes out, when whoever must act on it has answered."""
        with self._lock:
            if self._is_cancelled:
                raise KcliError("Cancelled. Nothing was changed.")
            self.is_handed_over = True

    def may_be_made(self, error: KcliError) -> bool:
        """Whether the change may have been made, although its call failed with `error`."""
        if isinstance(error, KafkaError):
            return self.is_handed_over and error.code in _SAY_NOTHING
        return self.is_handed_over and isinstance(error, NetworkError | DeadlineError)
