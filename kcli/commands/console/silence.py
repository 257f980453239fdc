"""What --timeout-ms takes for the end: a silence in which there is nothing to read."""

import time
from collections.abc import Callable

from kcli.client.consumer import Consumer
from kcli.client.errors import DeadlineError
from kcli.client.network.list_offsets import LATEST
from kcli.client.types import name_some
from kcli.commands.output.render import warn
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition

# With the consumer protocol, a member's first share may be empty and its real one come later.
_EMPTY_SHARE_S = 5.0
_LOOK_UP_S = 5.0
_CHECK_S = 0.05


class Share:
    """Knows `since` when a consumer has had its partitions. That is None during a rebalance."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer
        self.since: float | None = time.monotonic()

    def subscribe(self, topic: str | None, matches: Callable[[str], object] | None) -> None:
        def took(partitions: object) -> None:
            self.since = time.monotonic()

        def gave_up(partitions: object) -> None:
            self.since = None

        self.since = None
        self._consumer.subscribe(topic or (), pattern=matches, on_assign=took, on_revoke=gave_up)

    def warn_of_none(self) -> None:
        warn(
            f"Group {self._consumer._settings.group_id!r} gave this consumer no partition to read."
        )


class Silence:
    """The time since the last record, or since the group last shared out partitions."""

    def __init__(self, consumer: Consumer, share: Share, timeout_ms: int) -> None:
        self._consumer, self._share, self._settings = consumer, share, consumer._settings
        self._timeout_s = timeout_ms / 1000
        self.restart()

    def restart(self) -> None:
        self._heard_at = time.monotonic()
        self._ends: dict[TopicPartition, int] = {}

    def wait_s(self) -> float:
        """How long a poll may wait before `is_over` is asked."""
        left_s = self._left_s()
        is_counting = self._share.since is not None and not self._ends
        return max(left_s, 0) if is_counting else _CHECK_S

    def is_over(self) -> bool:
        """Raises if records may be there, and cannot be had."""
        if (left_s := self._left_s()) > 0:
            return False
        if self._share.since is None:
            cause = f"Group {self._settings.group_id!r} did not share out its partitions"
        elif not self._consumer.assignment():
            self._share.warn_of_none()
            return True
        elif behind := self._behind():
            cause = f"The next records of {name_some(behind)} did not come"
        else:
            return True
        if -left_s * 1000 > self._settings.default_api_timeout_ms:
            raise DeadlineError(f"{cause} in {self._timeout_s - left_s:.0f} s.")
        return False

    def _left_s(self) -> float:
        due_at = self._heard_at + self._timeout_s
        if (since := self._share.since) is not None:
            least_s = 0 if self._consumer.assignment() else _EMPTY_SHARE_S
            due_at = max(due_at, since + max(self._timeout_s, least_s))
        return due_at - time.monotonic()

    def _behind(self) -> list[TopicPartition]:
        """The partitions that have not been read to where they ended when the time ran out."""
        consumer = self._consumer
        held = sorted(set(consumer.assignment()).difference(consumer.paused()))
        if new := [partition for partition in held if partition not in self._ends]:
            self._ends |= self._look_up_ends(new)
        positions = consumer.positions()
        return [p for p in held if positions.get(p, -1) < self._ends[p]]

    def _look_up_ends(self, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
        is_set = "default.api.timeout.ms" in self._settings.given
        try:
            times = dict.fromkeys(partitions, LATEST)
            return self._consumer._positions.find(times, None if is_set else _LOOK_UP_S)
        except KcliError as error:
            message = f"No record came in time, but there may be more. {error}"
            raise KcliError(message, hint=error.hint) from error
