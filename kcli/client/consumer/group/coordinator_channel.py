"""How a member of either protocol talks to its coordinator."""

import math
import time
from collections.abc import Callable, Iterable
from typing import cast

from kcli.client.consumer.commit_requests import group_error
from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.errors import NetworkError
from kcli.client.network.brokers import Brokers, topic_error
from kcli.client.network.connection import ANY_VERSION
from kcli.client.network.network_client import NetworkClient
from kcli.client.network.retry import RetryWarning
from kcli.client.network.wakeup import Wakeup
from kcli.common.errors import KcliError
from kcli.protocol.errors import ErrorCode
from kcli.protocol.schema import Request, S

# How long a member that is stopping still waits for an answer, which may hold its id.
_PARTING_S = 0.25
_MISSING_TOPIC_CHECK_S = 0.25

_CAUSES = {
    ErrorCode.FENCED_INSTANCE_ID: "another consumer has taken over this group.instance.id",
    ErrorCode.UNRELEASED_INSTANCE_ID: "another consumer still has this group.instance.id",
    ErrorCode.INCONSISTENT_GROUP_PROTOCOL: (
        "its members have no partition.assignment.strategy in common with this one"
    ),
    ErrorCode.INVALID_SESSION_TIMEOUT: "session.timeout.ms is outside the broker's limits",
    ErrorCode.GROUP_MAX_SIZE_REACHED: "it is full",
}


class CoordinatorChannel:
    """A member's line to its coordinator. While `is_stopping`, a long wait ends as NetworkError."""

    def __init__(
        self,
        settings: ConsumerSettings,
        brokers: Brokers,
        wakeup: Wakeup,
        is_stopping: Callable[[], bool],
    ) -> None:
        self._settings, self._brokers, self._is_stopping = settings, brokers, is_stopping
        self._group = settings.group_id or ""
        self._network: NetworkClient[None] = NetworkClient(brokers, wakeup)
        self._missing = RetryWarning()
        self.topics_due_at = math.inf

    def pause(self, timeout_s: float) -> None:
        """Sleep, unless woken."""
        self._network.wait(timeout_s)

    def call(self, request: Request[S], parking_s: float = 0) -> S:
        node_id = self._brokers.coordinator(self._group).id
        self._network.connect(node_id)
        self._network.send(node_id, request, ANY_VERSION, None, parking_s=parking_s)
        patience_ends = time.monotonic() + _PARTING_S
        while not (outcomes := self._network.wait(_PARTING_S)):
            if self._is_stopping() and time.monotonic() >= patience_ends:
                self._network.abandon(node_id)
                raise NetworkError("The consumer stopped waiting for its coordinator.")
        if isinstance(response := outcomes[0][1], KcliError):
            raise response
        return cast(S, response)

    def call_now(self, request: Request[S]) -> S:
        """Like `call`, but wait for the answer even while stopping."""
        return self._brokers.call(self._brokers.coordinator(self._group).id, request)

    def check(self, code: int, detail: str | None = None) -> None:
        if code:
            cause = _CAUSES.get(ErrorCode(code)) or (detail or "").rstrip(".")
            message = f"Cannot take part in group {self._group!r}" + (f": {cause}" if cause else "")
            raise group_error(self._brokers, self._group, code, message)

    def schedule_check(self, topics: Iterable[str], counts: dict[str, int]) -> None:
        """Set when to look at the topics again: soon, if one of them is missing."""
        delay_s = self._settings.metadata_max_age_ms / 1000
        if missing := [topic for topic in topics if topic not in counts]:
            self._missing.note(topic_error(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, missing[0]))
            delay_s = 0
        else:
            self._missing.clear()
        self.topics_due_at = time.monotonic() + max(delay_s, _MISSING_TOPIC_CHECK_S)
