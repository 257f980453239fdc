"""Carries out the decisions for one partition of `__transaction_state`."""

import logging
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from kcli.broker.coordinator.loader import client_error
from kcli.broker.coordinator.partition_writer import PartitionJournal
from kcli.broker.transactions import records, rules
from kcli.broker.transactions.metadata import Txn, TxnState
from kcli.broker.transactions.rules import Decision, NewId
from kcli.common.clock import Alarm, Clock, sleep, with_deadline
from kcli.common.pending import Pending, start
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode

logger = logging.getLogger(__name__)

COMMIT_TIMEOUT_MS = 5000
# How long a request waits for the markers of the transaction before it.
ENDING_WAIT_MS = 500
FIRST_PAUSE_MS, LONGEST_PAUSE_MS = 5, 250

Rule = Callable[[Txn | None, int], Decision]
# Tries once to mark these partitions, in a coordinator epoch. Returns those still to be marked.
SendMarkers = Callable[
    [Txn, Sequence[TopicPartition], int], Coroutine[Any, Any, list[TopicPartition]]
]


class TransactionCoordinatorShard:
    """Serves the ids of one loaded partition until it is closed.

    A state takes effect once it is appended. Neither a client nor a partition hears of it
    until it is also committed.
    """

    def __init__(
        self,
        journal: PartitionJournal,
        clock: Clock,
        expiration_ms: int,
        new_id: NewId,
        send_markers: SendMarkers,
    ) -> None:
        self.journal = journal
        self.txns: dict[str, Txn] = {}
        self.is_closed = False
        self._clock, self._expiration_ms = clock, expiration_ms
        self._new_id, self._send_markers = new_id, send_markers
        self._endings: dict[str, dict[Pending[None], None]] = {}  # With those who wait for each.
        self._abort_at_ms: dict[str, int] = {}  # For ongoing transactions, in monotonic time.
        self._alarm = Alarm(clock, self._expire)

    def open(self) -> None:
        """Take up whatever the last coordinator left."""
        for name, txn in list(self.txns.items()):
            self._follow_up(name, txn)

    def close(self) -> None:
        self.is_closed = True
        self._alarm.cancel()
        # The old one refers back, and would keep every transaction until a full collection.
        self._alarm = Alarm(self._clock, lambda: None)

    async def decide(self, name: str, rule: Rule) -> Decision:
        await self.ended(name)
        if self.is_closed:
            return Decision(ErrorCode.NOT_COORDINATOR, None)
        before = self.txns.get(name)
        decision = rule(before, self._clock.wall_ms())
        error = ErrorCode.NONE if decision.txn is before else self._write(name, decision.txn)
        error = client_error(error or await self._committed())
        return Decision(error, None) if error else decision

    def ended(self, name: str) -> Pending[None]:
        """Wait a moment for the markers that are under way for an id, if any are."""
        if (waiting := self._endings.get(name)) is None:
            return Pending.of(None)
        wait = sleep(self._clock, ENDING_WAIT_MS)
        waiting[wait] = None
        wait.then(lambda _: waiting.pop(wait))
        return wait

    def _write(self, name: str, txn: Txn | None) -> ErrorCode:
        if error := records.append(self.journal, name, txn, self._clock.wall_ms()):
            return error
        if txn is None:
            del self.txns[name]
        else:
            self.txns[name] = txn
            self._follow_up(name, txn)
        return ErrorCode.NONE

    def _follow_up(self, name: str, txn: Txn) -> None:
        if (left_ms := self._time_left_ms(name, txn)) is not None:
            self._alarm.set(max(0, left_ms))
        else:
            self._endings[name] = {}
            start(self._finish(name, txn))

    def _time_left_ms(self, name: str, txn: Txn) -> int | None:
        """A transaction is timed by the wall clock only once, as that may jump either way."""
        due_ms = rules.deadline_ms(txn, self._expiration_ms)
        left_ms = None if due_ms is None else due_ms - self._clock.wall_ms()
        if left_ms is None or txn.state is not TxnState.ONGOING:
            self._abort_at_ms.pop(name, None)
            return left_ms
        now_ms = self._clock.now_ms()
        return self._abort_at_ms.setdefault(name, now_ms + min(left_ms, txn.timeout_ms)) - now_ms

    async def _finish(self, name: str, txn: Txn) -> None:
        """Bring a decided transaction to its end, however long that takes."""
        unmarked: Sequence[TopicPartition] = txn.partitions
        pause_ms = FIRST_PAUSE_MS
        while not self.is_closed and await self._committed():
            await sleep(self._clock, LONGEST_PAUSE_MS)
        while not self.is_closed:
            unmarked = await self._send_markers(txn, unmarked, self.journal.leader_epoch)
            completed = rules.complete(txn, self._clock.wall_ms())
            if self.is_closed or not (unmarked or self._write(name, completed)):
                break
            await sleep(self._clock, pause_ms)
            pause_ms = min(2 * pause_ms, LONGEST_PAUSE_MS)
        for wait in list(self._endings.pop(name)):
            wait.resolve(None)

    async def _committed(self) -> ErrorCode:
        outcome: Pending[ErrorCode] = Pending()
        self.journal.when_committed(outcome.resolve)
        if not outcome.done:
            late = ErrorCode.REQUEST_TIMED_OUT
            await with_deadline(self._clock, outcome, COMMIT_TIMEOUT_MS, late)
            await sleep(self._clock, 0)  # What follows may append, so replication finishes first.
        return outcome.value

    def _expire(self) -> None:
        now_ms = self._clock.wall_ms()
        for name, txn in list(self.txns.items()):
            left_ms = self._time_left_ms(name, txn)
            if left_ms is None:
                continue
            if left_ms > 0:
                self._alarm.set(left_ms)
            elif self._write(name, rules.expire(txn, now_ms, self._new_id)):
                self._alarm.set(LONGEST_PAUSE_MS)
            elif txn.state is TxnState.ONGOING:
                logger.info("Aborted the transaction of %r after %d ms", name, txn.timeout_ms)
