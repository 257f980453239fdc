"""The heartbeat thread (KIP-62). It also joins the group, so no poll waits on a rebalance."""

import contextlib
import math
import threading
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from enum import Enum, auto

from kcli.client.consumer.commit_requests import Generation
from kcli.client.consumer.group.coordinator_channel import CoordinatorChannel
from kcli.client.consumer.group.subscription import TopicSubscription
from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.errors import ClientWarning, is_retriable
from kcli.client.network.brokers import Brokers
from kcli.client.network.retry import Backoff, RetryWarning
from kcli.client.network.wakeup import Wakeup
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError

_LEAVING_S = 2.0
_OUT_OF_GENERATION = (
    ErrorCode.UNKNOWN_MEMBER_ID,
    ErrorCode.ILLEGAL_GENERATION,
    ErrorCode.FENCED_MEMBER_EPOCH,
)
# No coordinator knows this member, so offsets sent in its name are refused.
_NOT_JOINED = Generation(0, "not-joined")


class MembershipState(Enum):
    """The thread moves out of JOINING and STABLE. The other states wait for a poll."""

    JOINING = auto()
    # `partitions` is a new assignment, for a poll to take up. Heartbeats go on.
    ASSIGNING = auto()
    STABLE = auto()
    # An eager rebalance has begun. Heartbeats go on, and commits are still taken.
    REVOKING = auto()
    # The group has gone on without us.
    LOST = auto()


class GroupMembership(threading.Thread, ABC):
    """Owns `brokers`. It calls `wake_poll` whenever `state` or `error` changes."""

    def __init__(
        self,
        settings: ConsumerSettings,
        subscription: TopicSubscription,
        brokers: Brokers,
        wake_poll: Callable[[], None],
    ) -> None:
        super().__init__(name="kcli-heartbeat", daemon=True)
        self.state = MembershipState.JOINING
        # What the last join gave. Both are set before `state` becomes ASSIGNING.
        self.generation = _NOT_JOINED
        self.partitions: list[TopicPartition] = []
        self.error: KcliError | None = None
        self.polled_at = time.monotonic()
        # Whether polls have an assignment, if only an empty one, and so may commit.
        self.has_assignment = False
        self._held: list[TopicPartition] = []
        self._left_generation = _NOT_JOINED
        self._settings, self._brokers, self._wake_poll = settings, brokers, wake_poll
        self._lock, self._wakeup = threading.Lock(), Wakeup()
        self._subscription, self._stopping = subscription, False
        self._heartbeat_at = math.inf
        self._coordinator = CoordinatorChannel(
            settings, brokers, self._wakeup, lambda: self._stopping
        )
        self._prepare()

    # For the consumer's thread

    def commit_generation(self) -> Generation:
        """The generation in which polls got their records, or a later one that kept them."""
        return self.generation if self.has_assignment else self._left_generation

    def may_catch_up(self, partitions: Iterable[TopicPartition]) -> bool:
        """Whether these stay ours through the rebalance that made a commit fail."""
        is_in = self.state is not MembershipState.LOST and self.is_alive()
        return self._settings.cooperative and is_in and set(partitions) <= set(self._held)

    def settle(self, assigned: list[TopicPartition]) -> None:
        """Say that the consumer now reads just these partitions."""
        with self._lock:
            let_go = not set(self._held) <= set(assigned)
            self._held, self.has_assignment = assigned, True
            if self.state is MembershipState.ASSIGNING:
                # In a classic group, it takes another round to pass on what was let go.
                again = let_go and not self._settings.server_assigns
                self.state = MembershipState.JOINING if again else MembershipState.STABLE
        self._wakeup.wake()

    def rejoin(self) -> None:
        """Say that the consumer has let go of all its partitions."""
        with self._lock:
            self._left_generation = self.commit_generation()
            self._held, self.has_assignment, self.state = [], False, MembershipState.JOINING
        self._wakeup.wake()

    def stop(self) -> None:
        """Leave the group, but do not wait long for a coordinator that is down."""
        self._stopping = True
        self._wakeup.wake()
        self.join(_LEAVING_S)

    # On its own thread

    def run(self) -> None:
        try:
            self._take_part()
        except KcliError as error:
            self.error = error
        except Exception as error:
            self.error = KcliError(f"The consumer's heartbeat thread failed: {error!r}")
            raise
        finally:
            self._wake_poll()
            with contextlib.suppress(KcliError):  # Its session will run out instead.
                self._brokers.retry(self._leave, _LEAVING_S / 2)
            self._brokers.close()
            self._wakeup.close()

    def _take_part(self) -> None:
        backoff, retry_warning = Backoff(self._settings), RetryWarning()
        while not self._stopping:
            state = self.state
            try:
                pause_s = self._step(state)
            except KcliError as error:
                code = error.code if isinstance(error, KafkaError) else None
                if code is ErrorCode.REBALANCE_IN_PROGRESS:
                    self._rebalance(state)
                elif code in _OUT_OF_GENERATION:
                    self._lose()
                elif not is_retriable(error):
                    raise
                elif not self._stopping:
                    retry_warning.note(error)
                    # The coordinator may have moved, and waits to hear from us.
                    self._heartbeat_at = 0
                pause_s = backoff.next_s()
            else:
                backoff.reset()
                retry_warning.clear()
            if not self._stopping:
                self._coordinator.pause(pause_s)

    @abstractmethod
    def _prepare(self) -> None:
        """Set up what one protocol needs, before the thread starts."""

    @abstractmethod
    def _step(self, state: MembershipState) -> float:
        """Do what is due, and return how long nothing else will be."""

    @abstractmethod
    def _leave(self) -> None: ...

    def _is_poll_late(self, now: float) -> bool:
        return now - self.polled_at > self._settings.max_poll_interval_ms / 1000

    def _leave_for_late_poll(self) -> None:
        self._lose()
        warnings.warn(
            f"The consumer left group {self._settings.group_id!r} until its next poll, since it "
            f"had not polled for max.poll.interval.ms ({self._settings.max_poll_interval_ms}).",
            ClientWarning,
            stacklevel=1,
        )
        self._leave()

    def _rebalance(self, state: MembershipState) -> None:
        """An eager member first lets go of everything. A cooperative one reads on meanwhile."""
        if self._settings.cooperative:
            self._move(MembershipState.STABLE, MembershipState.JOINING)
        elif state is not MembershipState.JOINING:
            self._move(MembershipState.ASSIGNING, MembershipState.REVOKING)
            self._move(MembershipState.STABLE, MembershipState.REVOKING)

    def _lose(self) -> None:
        with self._lock:
            if self.has_assignment or self.state is not MembershipState.JOINING:
                self.state = MembershipState.LOST
        self._wake_poll()

    def _move(self, expected: MembershipState, state: MembershipState) -> None:
        """Change state, unless a poll has done so while we were busy."""
        with self._lock:
            if self.state is expected:
                self.state = state
        self._wake_poll()
