"""A broker that enforces a quota answers first, and then reads nothing for a while (KIP-219)."""

import math
import time
import warnings

from kcli.client.errors import ClientWarning
from kcli.client.types import Address
from kcli.protocol.errors import ErrorCode, KafkaError

_NOTICEABLE_S = 3.0


class Throttling:
    """What one client's connections have been told. `until` is when the last throttle ends."""

    def __init__(self) -> None:
        self.until = -math.inf
        self._has_warned = False

    def note(self, address: Address, until: float) -> None:
        self.until = max(self.until, until)
        if not self._has_warned and until - time.monotonic() >= _NOTICEABLE_S:
            self._has_warned = True
            message = f"The broker at {address} is slowing this client down to keep to a quota."
            warnings.warn(message, ClientWarning, stacklevel=1)

    def as_cause(self, since: float) -> KafkaError | None:
        """The reason for a delay that began at `since`, if a quota had a part in it."""
        return over_quota("A broker", self.until) if self.until > since else None


def over_quota(broker: str, until: float) -> KafkaError:
    left_s = until - time.monotonic()
    how_long = f", for {left_s:,.0f} s more" if left_s >= 1 else ""
    message = f"{broker} is holding this client back to keep to a quota{how_long}"
    hint = "Allow more time, or raise the quota with `kafka-configs --alter`."
    return KafkaError(ErrorCode.THROTTLING_QUOTA_EXCEEDED, message, hint=hint)
