"""A consumer's commits, which reach the coordinator in the order in which they were made."""

import math
import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

from kcli.client.consumer import commit_requests
from kcli.client.consumer.commit_requests import Generation, Offsets, OnCommit
from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.errors import ClientWarning, is_retriable
from kcli.client.metrics import Metrics
from kcli.client.network.brokers import Brokers
from kcli.common.errors import KcliError
from kcli.protocol.errors import ErrorCode, KafkaError

if TYPE_CHECKING:
    from kcli.client.consumer.async_commits import AsyncCommits
    from kcli.client.consumer.group.membership import GroupMembership


# A member that keeps its partitions through a rebalance meets these until its own part is over.
_BEHIND = (
    ErrorCode.REBALANCE_IN_PROGRESS,
    ErrorCode.ILLEGAL_GENERATION,
    ErrorCode.STALE_MEMBER_EPOCH,
)


class Commits:
    def __init__(
        self,
        settings: ConsumerSettings,
        brokers: Brokers,
        metrics: Metrics,
        wake_poll: Callable[[], None],
    ) -> None:
        self.membership: GroupMembership | None = None
        # Told of each commit that succeeded, on the consumer's thread.
        self.on_commit: Callable[[Offsets], None] = lambda offsets: None
        self._settings, self._brokers = settings, brokers
        self._metrics, self._wake_poll = metrics, wake_poll
        self._async_commits: AsyncCommits | None = None
        self._due_at = time.monotonic() + settings.auto_commit_interval_ms / 1000

    def commit(self, wanted: Offsets, timeout_s: float | None = None) -> None:
        self._settings.group("Committing")
        self.drain(timeout_s)
        if wanted:
            self._require_assignment()
            self._send(self._brokers, wanted, timeout_s)
            self.on_commit(wanted)

    def commit_later(self, wanted: Offsets, callback: OnCommit | None) -> None:
        self._settings.group("Committing")
        if self._async_commits is None:
            from kcli.client.consumer import async_commits

            self._async_commits = async_commits.AsyncCommits(
                self._brokers.twin(), self._send, self._wake_poll
            )
            self._async_commits.start()
        self.report()
        if wanted:
            self._require_assignment()
        self._async_commits.add(wanted, callback)

    def report(self) -> None:
        """Run the callbacks of the background commits that have ended."""
        if self._async_commits is not None:
            self._async_commits.report(self.on_commit)

    def drain(self, timeout_s: float | None = None) -> None:
        """Wait for the background commits, so that none can land after what follows."""
        if self._async_commits is not None:
            self._async_commits.drain(timeout_s, self.on_commit)

    def close(self) -> None:
        if self._async_commits is not None:
            self._async_commits.stop()

    # Automatic commits

    def when_due(self, positions: Callable[[], Offsets]) -> float:
        """Commit if it is time, and return when it next will be. A failure is left to that one."""
        settings = self._settings
        self.report()
        if not settings.auto_commit:
            return math.inf
        if time.monotonic() >= self._due_at:
            self.try_automatic(positions(), timeout_s=0)
            interval_ms = max(settings.auto_commit_interval_ms, settings.retry_backoff_ms)
            self._due_at = time.monotonic() + interval_ms / 1000
        return self._due_at

    def try_automatic(self, offsets: Offsets, timeout_s: float | None = None) -> None:
        try:
            self.automatic(offsets, timeout_s)
        except KcliError as error:
            if timeout_s != 0:
                message = f"{str(error).rstrip('.')}. Some records will be read again."
                warnings.warn(message, ClientWarning, stacklevel=1)

    def automatic(self, offsets: Offsets, timeout_s: float | None) -> None:
        try:
            if self._settings.auto_commit:
                self.commit(offsets, timeout_s)
        except KafkaError as error:
            if error.code is not ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:
                raise

    def _require_assignment(self) -> None:
        if self.membership is not None and not self.membership.has_assignment:
            group = self._settings.group_id
            message = f"Cannot commit while group {group!r} is sharing out its partitions"
            raise KafkaError(ErrorCode.REBALANCE_IN_PROGRESS, message, hint="Poll again first.")

    def _send(self, brokers: Brokers, offsets: Offsets, timeout_s: float | None) -> None:
        group, membership = self._settings.group_id or "", self.membership
        reply_s = min(timeout_s or math.inf, self._settings.request_timeout_ms / 1000)

        def attempt() -> None:
            generation = membership.generation if membership else Generation()
            commit_requests.commit(brokers, group, generation, offsets, reply_s)

        def may_pass(error: KcliError) -> bool:
            code = error.code if isinstance(error, KafkaError) else None
            if code in _BEHIND:
                return membership is not None and membership.may_catch_up(offsets)
            return is_retriable(error) and code is not ErrorCode.UNKNOWN_TOPIC_OR_PARTITION

        started = time.monotonic()
        brokers.retry(attempt, timeout_s, may_pass)
        self._metrics.totals["commit"] += 1
        self._metrics.sample("commit-latency", (time.monotonic() - started) * 1000)
