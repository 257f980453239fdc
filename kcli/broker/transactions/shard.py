"""Carries out the decisions for one partition of `__transaction_state`."""

import logging
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from kcli.broker.coordinator.context import CoordinatorContext
from kcli.broker.coordinator.shard import CoordinatorShard
from kcli.broker.transactions import records, rules
from kcli.broker.transactions.metadata import TransactionMetadata, TxnState
from kcli.broker.transactions.rules import Decision, NewId
from kcli.common.clock import sleep
from kcli.common.pending import Pending, start
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode
from kcli.protocol.transaction_records import decode_key, decode_value

logger = logging.getLogger(__name__)

# How long a request waits for the markers of the transaction before it.
ENDING_WAIT_MS = 500
FIRST_PAUSE_MS, LONGEST_PAUSE_MS = 5, 250

Rule = Callable[[TransactionMetadata | None, int], Decision]
# Tries once to mark these partitions, in a coordinator epoch. Returns those still to be marked.
SendMarkers = Callable[
    [TransactionMetadata, Sequence[TopicPartition], int], Coroutine[Any, Any, list[TopicPartition]]
]


class TransactionCoordinatorShard(CoordinatorShard):
    """Neither a client nor a partition hears of an id's state until that is committed."""

    def __init__(
        self,
        context: CoordinatorContext,
        expiration_ms: int,
        new_id: NewId,
        send_markers: SendMarkers,
    ) -> None:
        self.txns: dict[str, TransactionMetadata] = {}
        self._context, self._clock, self._expiration_ms = context, context.clock, expiration_ms
        self._new_id, self._send_markers = new_id, send_markers
        self._endings: dict[str, dict[Pending[None], None]] = {}  # With those who wait for each.
        self._abort_at_ms: dict[str, int] = {}  # For ongoing transactions, in monotonic time.

    def replay(self, key: bytes, value: bytes) -> None:
        if (txn_id := decode_key(key)) is not None:
            self.txns[txn_id] = records.from_record(decode_value(value))

    def on_loaded(self) -> None:
        for txn_id, txn in list(self.txns.items()):
            self._follow_up(txn_id, txn, is_inherited=True)

    async def decide(self, txn_id: str, rule: Rule) -> Decision:
        await self.ended(txn_id)
        if self._context.is_closed:
            return Decision(ErrorCode.NOT_COORDINATOR, None)
        before = self.txns.get(txn_id)
        decision = rule(before, self._clock.wall_ms())
        error = ErrorCode.NONE if decision.txn is before else self._write(txn_id, decision.txn)
        error = await self._committed(error)
        return Decision(error, None) if error else decision

    def ended(self, txn_id: str) -> Pending[None]:
        """Wait a moment for the markers that are under way for an id, if any are."""
        if (waiting := self._endings.get(txn_id)) is None:
            return Pending.of(None)
        wait = sleep(self._clock, ENDING_WAIT_MS)
        waiting[wait] = None
        wait.then(lambda _: waiting.pop(wait))
        return wait

    def _write(self, txn_id: str, txn: TransactionMetadata | None) -> ErrorCode:
        if error := self._context.append([records.encode(txn_id, txn)]):
            return error
        if txn is None:
            del self.txns[txn_id]
        else:
            self.txns[txn_id] = txn
            self._follow_up(txn_id, txn)
        return ErrorCode.NONE

    async def _committed(self, error: ErrorCode = ErrorCode.NONE) -> ErrorCode:
        outcome = self._context.committed(error)
        if not outcome.done:
            await outcome
            await sleep(self._clock, 0)  # What follows may append, so replication finishes first.
        return outcome.value

    def _follow_up(
        self, txn_id: str, txn: TransactionMetadata, *, is_inherited: bool = False
    ) -> None:
        if (left_ms := self._time_left_ms(txn_id, txn)) is not None:
            self._schedule(txn_id, left_ms)
        else:
            self._endings[txn_id] = {}
            start(self._complete(txn_id, txn, is_inherited))

    async def _complete(self, txn_id: str, txn: TransactionMetadata, is_inherited: bool) -> None:
        """Bring a decided transaction to its end, however long that takes."""
        context, pause_ms = self._context, FIRST_PAUSE_MS
        unmarked: Sequence[TopicPartition] = txn.partitions
        if is_inherited:
            # The metadata that elected this shard has yet to reach the broker's other replicas.
            await sleep(self._clock, 0)
        while not context.is_closed and await self._committed():
            await sleep(self._clock, LONGEST_PAUSE_MS)
        while not context.is_closed:
            unmarked = await self._send_markers(txn, unmarked, context.writer.leader_epoch)
            completed = rules.complete(txn, self._clock.wall_ms())
            if context.is_closed or not (unmarked or self._write(txn_id, completed)):
                break
            await sleep(self._clock, pause_ms)
            pause_ms = min(2 * pause_ms, LONGEST_PAUSE_MS)
        for wait in list(self._endings.pop(txn_id)):
            wait.resolve(None)

    def _time_left_ms(self, txn_id: str, txn: TransactionMetadata) -> int | None:
        """A transaction is timed by the wall clock only once, as that may jump either way."""
        due_ms = rules.deadline_ms(txn, self._expiration_ms)
        left_ms = None if due_ms is None else due_ms - self._clock.wall_ms()
        if left_ms is None or txn.state is not TxnState.ONGOING:
            self._abort_at_ms.pop(txn_id, None)
            return left_ms
        now_ms = self._clock.now_ms()
        return self._abort_at_ms.setdefault(txn_id, now_ms + min(left_ms, txn.timeout_ms)) - now_ms

    def _schedule(self, txn_id: str, delay_ms: int) -> None:
        self._context.timer.schedule(txn_id, self._clock.now_ms() + delay_ms, self._on_timeout)

    def _on_timeout(self, txn_id: str, late_ms: int) -> None:
        txn = self.txns[txn_id]
        if (left_ms := self._time_left_ms(txn_id, txn)) is None:
            return  # It is ending, and gets its next deadline when that is done.
        if left_ms > 0:
            self._schedule(txn_id, left_ms)
        elif self._write(txn_id, rules.expire(txn, self._clock.wall_ms(), self._new_id)):
            self._schedule(txn_id, LONGEST_PAUSE_MS)
        elif txn.state is TxnState.ONGOING:
            logger.info("Aborted the transaction of %r after %d ms", txn_id, txn.timeout_ms)
