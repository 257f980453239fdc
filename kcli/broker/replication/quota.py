"""The limit on how fast replicas outside the ISR catch up (KIP-73)."""

from kcli.common.clock import Clock
from kcli.config.settings import LONG_MAX
from kcli.metadata.records import PartitionRecord

RECHECK_MS = 200


class ReplicationQuota:
    """A bucket that holds a second's bytes. A batch is never split, so it can go into debt."""

    def __init__(self, clock: Clock) -> None:
        self.rate = LONG_MAX
        self._clock = clock
        self._balance = 0.0
        self._refilled_ms = clock.now_ms()

    def set_rate(self, bytes_per_second: int) -> None:
        if bytes_per_second != self.rate:
            self.rate, self._balance, self._refilled_ms = bytes_per_second, 0, self._clock.now_ms()

    def covers(
        self, listed: tuple[str, ...], state: PartitionRecord, own: int, follower: int
    ) -> bool:
        """Whether a topic's list of throttled replicas holds `follower` back on broker `own`."""
        if self.rate == LONG_MAX or follower in state.isr:
            return False
        return "*" in listed or f"{state.index}:{own}" in listed

    def allowance(self) -> int:
        """The bytes that may move now."""
        now = self._clock.now_ms()
        earned = (now - self._refilled_ms) * self.rate / 1000
        self._balance, self._refilled_ms = min(self._balance + earned, self.rate), now
        return max(0, int(self._balance))

    def spend(self, size: int) -> None:
        self._balance -= size
