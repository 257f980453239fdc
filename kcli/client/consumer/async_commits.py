"""The thread behind `commit_async`. One request is out at a time, so none overtakes another."""

import threading
import warnings
from collections import deque
from collections.abc import Callable

from kcli.client.consumer.commit_requests import Offsets, OnCommit
from kcli.client.errors import ClientWarning, DeadlineError
from kcli.client.hooks import call_safely
from kcli.client.network.brokers import Brokers
from kcli.client.records.epochs import merged
from kcli.common.errors import KcliError


class AsyncCommits(threading.Thread):
    """Owns `brokers`. Commits that queue up behind a request go out as one, the later winning."""

    def __init__(
        self,
        brokers: Brokers,
        send: Callable[[Brokers, Offsets, float | None], None],
        wake_poll: Callable[[], None],
    ) -> None:
        super().__init__(name="kcli-commits", daemon=True)
        self._brokers, self._send, self._wake_poll = brokers, send, wake_poll
        self._changed = threading.Condition()
        # A commit stays here until it has ended.
        self._waiting: list[tuple[Offsets, OnCommit | None]] = []
        self._ended: deque[tuple[Offsets, OnCommit | None, KcliError | None]] = deque()
        self._stopping = False

    def add(self, offsets: Offsets, callback: OnCommit | None) -> None:
        with self._changed:
            self._waiting.append((offsets, callback))
            self._changed.notify_all()

    def report(self, on_commit: Callable[[Offsets], None]) -> None:
        while self._ended:
            offsets, callback, error = self._ended.popleft()
            if error is None and offsets:
                on_commit(offsets)
            if callback is not None:
                call_safely(callback, offsets, error)
            elif error is not None:
                warnings.warn(f"A commit failed. {error}", ClientWarning, stacklevel=1)

    def drain(self, timeout_s: float | None, on_commit: Callable[[Offsets], None]) -> None:
        """Return with nothing waiting, though callbacks may commit again. Raises DeadlineError."""
        while self._waiting or self._ended:
            with self._changed:
                if not self._changed.wait_for(lambda: not self._waiting, timeout_s):
                    raise DeadlineError(f"A commit is still under way, after {timeout_s:g} s.")
            self.report(on_commit)

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def run(self) -> None:
        with self._brokers:
            while commits := self._next():
                error = self._commit(merged(offsets for offsets, _ in commits))
                with self._changed:
                    self._ended += ((*commit, error) for commit in commits)
                    del self._waiting[: len(commits)]
                    self._changed.notify_all()
                self._wake_poll()

    def _next(self) -> list[tuple[Offsets, OnCommit | None]]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            return [] if self._stopping else list(self._waiting)

    def _commit(self, offsets: Offsets) -> KcliError | None:
        try:
            if offsets:
                self._send(self._brokers, offsets, None)
        except KcliError as error:
            return error
        except Exception as error:  # Whoever waits for this commit must still hear of it.
            return KcliError(f"Cannot commit: {error!r}")
        return None
