"""The thread that tells the user's code of deliveries, so that slow code holds up no request."""

import threading
from collections.abc import Sequence

from kcli.client.errors import DeadlineError
from kcli.client.hooks import Hook, call_safely
from kcli.client.producer.deliveries import BulkDelivery, Delivery, Unheard
from kcli.client.records.reported import RecordMetadata
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition

_LONGEST_BACKLOG = 200_000

_Report = tuple[Sequence[Hook], RecordMetadata | None, KcliError | None]


class Callbacks(threading.Thread):
    """Hold the lock of `changed` to use it. Reports are made in the order of their outcomes."""

    def __init__(self, changed: threading.Condition) -> None:
        super().__init__(name="kcli-callbacks", daemon=True)
        self.changed = changed
        self._due: list[_Report] = []
        self._added = self._made = 0
        self._stopping = False

    def watch(self, timestamp: int, hooks: Sequence[Hook], bulk: BulkDelivery | None) -> Delivery:
        return _Watched(self, timestamp, hooks, bulk)

    def add(self, report: _Report) -> None:
        self._due.append(report)
        self._added += 1

    def make_room(self, timeout_s: float) -> None:
        if self._added - self._made > _LONGEST_BACKLOG and not self.catch_up(timeout_s):
            raise DeadlineError("The delivery callbacks stayed far behind for max.block.ms.")

    def catch_up(self, timeout_s: float | None) -> bool:
        """Wait for the reports that are due now. A callback does not wait for itself."""
        due = self._added
        is_own = threading.current_thread() is self
        return is_own or self.changed.wait_for(lambda: self._made >= due, timeout_s)

    def stop(self) -> None:
        self._stopping = True
        self.changed.notify_all()

    def run(self) -> None:
        reports: list[_Report] = []
        while True:
            with self.changed:
                self._made += len(reports)
                self.changed.notify_all()
                self.changed.wait_for(lambda: self._due or self._stopping)
                reports, self._due = self._due, []
            if not reports:
                return
            for hooks, metadata, error in reports:
                for hook in hooks:
                    try:
                        call_safely(hook, metadata, error)
                    except SystemExit:  # It would end only this thread, and hang every flush.
                        continue


def started(changed: threading.Condition) -> Callbacks:
    callbacks = Callbacks(changed)
    callbacks.start()
    return callbacks


class _Watched(Delivery):
    __slots__ = ("_bulk", "_callbacks", "_hooks")

    def __init__(
        self, callbacks: Callbacks, timestamp: int, hooks: Sequence[Hook], bulk: BulkDelivery | None
    ) -> None:
        super().__init__(callbacks.changed, timestamp)
        self._callbacks, self._hooks, self._bulk = callbacks, hooks, bulk

    def _succeed(self, count: int, partition: TopicPartition, offset: int, time_ms: int) -> None:
        super()._succeed(count, partition, offset, time_ms)
        if self._bulk is not None:
            self._bulk._succeed(count, partition, offset, time_ms)
        metadata = RecordMetadata(*partition, offset, self._timestamp)
        self._callbacks.add((self._hooks, metadata, None))

    def _fail(self, count: int, error: KcliError, unheard: Unheard | None) -> None:
        super()._fail(count, error, None)  # The hooks hear of it.
        if self._bulk is not None:
            self._bulk._fail(count, error, None)
        self._callbacks.add((self._hooks, None, error))
