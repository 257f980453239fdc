"""Fetch from every leader at once, and ask for more while the caller works on what came."""

import math
import time
import warnings
from collections import deque

from kcli.client.consumer.cursor import FetchCursor
from kcli.client.consumer.offset_fetcher import epoch_ends, reset_cursor
from kcli.client.consumer.positions import Positions
from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.errors import ClientWarning, is_retriable
from kcli.client.metrics import Metrics
from kcli.client.network.brokers import Brokers
from kcli.client.network.fetch import FetchPosition, fetch_request
from kcli.client.network.network_client import NetworkClient
from kcli.client.network.retry import Backoff, RetryWarning
from kcli.client.network.routing import route
from kcli.client.network.wakeup import Wakeup
from kcli.client.records.reported import ConsumerBatch
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.ids import NO_ID
from kcli.protocol.messages.fetch import (
    FetchResponse,
    PartitionData,
)

# Records may be a thousand times larger than they were on the wire, so they are weighed anew.
POLL_BYTES = 8 << 20


class Fetcher:
    """Responses are read only when every cursor is drained, which bounds what is held."""

    def __init__(
        self,
        settings: ConsumerSettings,
        positions: Positions,
        brokers: Brokers,
        wakeup: Wakeup,
        metrics: Metrics,
    ) -> None:
        self._settings, self._brokers, self._metrics = settings, brokers, metrics
        self._cursors, self._paused = positions.cursors, positions.paused
        self._network: NetworkClient[list[FetchCursor]] = NetworkClient(brokers, wakeup)
        self._fetching: dict[int, list[FetchCursor]] = {}
        self._readable: deque[FetchCursor] = deque()
        self._backoff, self._retry_warning = Backoff(settings), RetryWarning()
        self._failing: set[TopicPartition] = set()
        self._turn = 0

    def close(self) -> None:
        self._brokers.close()

    def take(self, limit: int) -> list[ConsumerBatch]:
        """Return up to `limit` of the records that have been fetched, and about `POLL_BYTES`."""
        batches, room = [], POLL_BYTES
        while self._readable and limit and room > 0:
            cursor = self._readable[0]
            is_wanted = self._is_current(cursor) and cursor.partition not in self._paused
            if is_wanted and (opened := cursor.open_next()):
                batches.append(cursor.take(limit))
                limit, room = limit - len(batches[-1]), room - opened.weight
            else:
                self._set_aside(self._readable.popleft())
        return batches

    def offer(self, cursor: FetchCursor) -> None:
        """Have `take` look at a cursor first, after a pause or a `put_back`."""
        if cursor.unread:
            self._readable.appendleft(cursor)

    def fetch(self, timeout_s: float) -> None:
        """Wait for a response, a wakeup or `timeout_s`. Raises the error that stopped a cursor."""
        for cursor in self._cursors.values():
            if cursor.error and cursor.partition not in self._paused:
                raise cursor.error
        wait_s = min(timeout_s, self._send() - time.monotonic())
        if outcomes := self._network.wait(wait_s):
            for cursors, response in outcomes:
                self._receive(cursors, response)
            self._send()

    def _set_aside(self, cursor: FetchCursor) -> None:
        """Have a paused cursor fetch its records again, if many such hold some decompressed."""
        if self._is_current(cursor) and cursor.held_bytes:
            others = (self._cursors[p] for p in self._paused if p != cursor.partition)
            if sum(other.held_bytes for other in others) > POLL_BYTES:
                self._cursors[cursor.partition] = cursor.afresh()
        if not self._is_current(cursor):
            cursor.unread.clear()  # A fetch that is under way may keep it alive.

    def _is_current(self, cursor: FetchCursor) -> bool:
        return self._cursors.get(cursor.partition) is cursor

    def _send(self) -> float:
        """Send to each leader that is idle. Return when a partition that failed is due again."""
        now = time.monotonic()
        idle = [
            cursor
            for cursor in self._cursors.values()
            if cursor.position is not None
            and not (cursor.in_flight or cursor.error or cursor.partition in self._paused)
        ]
        due = [cursor.partition for cursor in idle if cursor.retry_at <= now]
        routes = route(self._brokers, due, create=False)
        for partition, error in routes.failures.items():
            self._fail([self._cursors[partition]], error)
        for node_id, partitions in routes.by_leader.items():
            cursors = [self._cursors[partition] for partition in partitions]
            if self._network.in_flight(node_id):
                if any(map(self._is_current, self._fetching[node_id])):
                    continue
                self._network.abandon(node_id)  # Nobody wants what it is waiting for.
                return now
            self._send_to(node_id, cursors)
        if any(cursor.error or not self._is_current(cursor) for cursor in idle):
            return now  # The caller has an error to raise, or a cursor to place.
        return min((c.retry_at for c in idle if c.retry_at > now), default=math.inf)

    def _send_to(self, node_id: int, cursors: list[FetchCursor]) -> None:
        try:
            self._network.connect(node_id)
            self._follow_leader(node_id, cursors)
        except KcliError as error:
            self._fail(cursors, error)
            return
        if not (cursors := [c for c in cursors if self._is_current(c) and not c.error]):
            return
        # A full response leaves out the partitions that come last, so they take turns.
        self._turn += 1
        first = self._turn % len(cursors)
        in_turn, settings = cursors[first:] + cursors[:first], self._settings
        request, versions = fetch_request(
            (
                FetchPosition(c.partition, c.fetch_offset, c.topic_id, c.leader_epoch)
                for c in in_turn
            ),
            partition_max_bytes=settings.partition_max_bytes,
            max_bytes=settings.fetch_max_bytes,
            read_committed=settings.read_committed,
            max_wait_ms=settings.fetch_max_wait_ms,
            min_bytes=settings.fetch_min_bytes,
        )
        for cursor in cursors:
            cursor.in_flight = True
        self._fetching[node_id] = cursors
        self._metrics.totals["fetch"] += 1
        parking_s = settings.fetch_max_wait_ms / 1000
        self._network.send(node_id, request, versions, cursors, parking_s=parking_s)

    def _follow_leader(self, node_id: int, cursors: list[FetchCursor]) -> None:
        """Make sure that the log of each cursor's leader continues what the cursor has read."""
        known = {name: self._brokers.topic(name) for name in {c.partition.topic for c in cursors}}
        moved = {}
        for cursor in cursors:
            name, index = cursor.partition
            topic = known[name]
            if NO_ID not in (cursor.topic_id, topic.id) and cursor.topic_id != topic.id:
                self._start_over(cursor, f"Topic {name!r} was deleted and created again")
                continue
            cursor.topic_id = topic.id
            epoch = topic.leader_epochs[index] if index < len(topic.leader_epochs) else -1
            if epoch > cursor.leader_epoch and 0 <= cursor.last_epoch < epoch:
                moved[cursor] = epoch
            elif epoch > cursor.leader_epoch or topic.id == NO_ID:
                # An earlier epoch is outdated news, unless it may be that of a new topic.
                cursor.leader_epoch = epoch
        if moved:
            for cursor, (epoch, end) in epoch_ends(self._brokers, node_id, moved).items():
                cursor.leader_epoch = moved[cursor]
                self._check_truncation(cursor, cursor.epochs.divergence(epoch, end))

    def _check_truncation(self, cursor: FetchCursor, end: int) -> None:
        """The leader's log is the one that the cursor has fetched from only as far as `end`."""
        if 0 <= end < (cursor.position or 0):
            cause = f"lost its records from offset {end} to an unclean election"
            self._start_over(cursor, f"Partition {cursor.partition} {cause}", end)
        elif 0 <= end < cursor.fetch_offset:  # None of the lost records was handed out.
            self._cursors[cursor.partition] = cursor.afresh()

    def _receive(self, cursors: list[FetchCursor], response: FetchResponse | KcliError) -> None:
        for cursor in cursors:
            cursor.in_flight = False
        cursors = [cursor for cursor in cursors if self._is_current(cursor) and not cursor.error]
        if isinstance(response, KcliError):
            self._fail(cursors, response)
            return
        if response.error_code:
            self._fail(cursors, KafkaError(response.error_code, "The broker refused a fetch"))
            return
        answers = {
            (topic.topic or topic.topic_id, answer.partition_index): answer
            for topic in response.responses
            for answer in topic.partitions
        }
        for cursor in cursors:
            name, index = cursor.partition
            if answer := answers.get((cursor.topic_id, index)) or answers.get((name, index)):
                self._take_answer(cursor, answer)

    def _take_answer(self, cursor: FetchCursor, answer: PartitionData) -> None:
        partition, offset = cursor.partition, cursor.fetch_offset
        if answer.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
            self._start_over(cursor, f"Partition {partition} has no offset {offset}")
        elif answer.error_code:
            self._fail([cursor], KafkaError(answer.error_code, f"Cannot fetch from {partition}"))
        else:
            committed = self._settings.read_committed
            aborted = answer.aborted_transactions if committed else None
            records = memoryview(answer.records or b"")
            cursor.end_offset = answer.last_stable_offset if committed else answer.high_watermark
            self._metrics.totals["bytes-consumed"] += len(records)
            cursor.add(records, aborted or (), check_crcs=self._settings.check_crcs)
            if cursor.unread:
                self._readable.append(cursor)
            self._failing.discard(partition)
            if not self._failing:
                self._backoff.reset()
                self._retry_warning.clear()

    def _start_over(self, cursor: FetchCursor, cause: str, offset: int | None = None) -> None:
        policy = self._settings.reset_policy
        if policy == "none":
            hint = "Seek elsewhere, or set auto.offset.reset to earliest or latest."
            cursor.error = KafkaError(ErrorCode.OFFSET_OUT_OF_RANGE, cause, hint=hint)
            return
        if offset is None:
            self._cursors[cursor.partition] = reset_cursor(cursor.partition, self._settings)
            cause += f", so it is read as auto.offset.reset={policy} says"
        else:
            self._cursors[cursor.partition] = FetchCursor(cursor.partition, offset)
        warnings.warn(f"{cause}.", ClientWarning, stacklevel=1)

    def _fail(self, cursors: list[FetchCursor], error: KcliError) -> None:
        if not is_retriable(error):
            for cursor in cursors:
                cursor.error = error
        elif cursors:
            self._retry_warning.note(error)
            retry_at = time.monotonic() + self._backoff.next_s()
            self._failing = {p for p in self._failing if p in self._cursors}
            for cursor in cursors:
                self._brokers.forget_topic(cursor.partition.topic)
                self._failing.add(cursor.partition)
                cursor.retry_at = retry_at
