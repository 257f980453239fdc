"""The thread that sends batches to their leaders, and reads the responses."""

import math
import threading
import time
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from kcli.client.errors import ClientWarning, NetworkError
from kcli.client.metrics import Metrics
from kcli.client.network.brokers import SUSPICION_S, Brokers
from kcli.client.network.connection import Versions
from kcli.client.network.network_client import NetworkClient
from kcli.client.network.produce import init_producer_id, produce_answers, produce_request
from kcli.client.network.routing import route
from kcli.client.network.wakeup import Wakeup
from kcli.client.producer.accumulator import RecordAccumulator
from kcli.client.producer.batches import ProducerBatch
from kcli.client.producer.queues import PartitionQueue, ProducerIdentity
from kcli.client.producer.settings import ProducerSettings
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.api_versions import ApiVersionsRequest
from kcli.protocol.messages.produce import (
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
)

if TYPE_CHECKING:
    from kcli.client.producer.transactions import TransactionManager

_LAST_WORD_S = 2.0


class _Sent(NamedTuple):
    queue: PartitionQueue
    batch: ProducerBatch
    at: float


def producer_metrics() -> Metrics:
    return Metrics(
        ("record-send", "record-retry", "request", "byte"),
        (
            "batch-size",
            "compression-rate",
            "records-per-request",
            "record-queue-time",
            "request-latency",
        ),
    )


class Sender(threading.Thread):
    """Runs until the accumulator is closed and empty. It owns `brokers` and `wakeup`."""

    def __init__(
        self,
        settings: ProducerSettings,
        accumulator: RecordAccumulator,
        brokers: Brokers,
        wakeup: Wakeup,
        metrics: Metrics,
        transactions: "TransactionManager | None",
    ) -> None:
        super().__init__(name="kcli-sender", daemon=True)
        self._settings, self._accumulator = settings, accumulator
        self._brokers, self._wakeup = brokers, wakeup
        self._network: NetworkClient[list[_Sent]] = NetworkClient(brokers, wakeup)
        self._identity: ProducerIdentity | None = None
        self._metrics, self._transactions = metrics, transactions
        # When to look again at a leader that is throttling us.
        self._resume_at = math.inf

    def run(self) -> None:
        try:
            while (wait_s := self._send_what_is_ready()) is not None:
                for sent, response in self._network.wait(wait_s):
                    self._settle(sent, response)
            if not self._settings.required_acks:
                self._wait_until_read()
        except Exception as error:
            with self._accumulator.changed:
                self._accumulator.abort(KcliError(f"The producer's sender failed: {error!r}"))
            raise
        finally:
            self._brokers.close()
            self._wakeup.close()

    def _send_what_is_ready(self) -> float | None:
        """Return how long there is nothing more to send, or None if there never will be."""
        with self._accumulator.changed:
            now = time.monotonic()
            queues = self._live_queues(now)
            if not queues and self._accumulator.closed:
                return None
            times = [queue.ready_at(self._accumulator.hurried_at) for queue in queues]
            next_at = min(
                [at for at in times if at > now] + [queue.expires_at() for queue in queues],
                default=math.inf,
            )
        ready = {q.partition: q for q, at in zip(queues, times, strict=True) if at <= now}
        self._resume_at = math.inf
        if ready and self._send(ready):
            return 0
        return min(next_at, self._resume_at) - time.monotonic()

    def _live_queues(self, now: float) -> list[PartitionQueue]:
        active = self._accumulator.active
        if self._transactions and active and (failure := self._accumulator.budget.failure):
            self._accumulator.fail_all(failure)
        for queue in list(active.values()):
            if queue.expires_at() <= now:
                queue.expire(now)
                self._accumulator.changed.notify_all()
            if not queue.batches:
                del active[queue.partition]
        # The oldest go first, so that none starves when a request cannot hold them all.
        return sorted(active.values(), key=lambda queue: queue.batches[0].created_at)

    def _send(self, ready: dict[TopicPartition, PartitionQueue]) -> bool:
        """Send each leader one request. False if all must wait, for a response or a throttle."""
        routes = route(self._brokers, ready, create=True)
        with self._accumulator.changed:
            for topic in {partition.topic for partition in ready} & self._brokers.topics.keys():
                self._accumulator.topics[topic].leaders = self._brokers.topics[topic].leaders
        for partition, error in routes.failures.items():
            self._put_off([ready[partition]], error)
        progress = bool(routes.failures)
        for node_id, partitions in routes.by_leader.items():
            if self._network.has_room(node_id, self._settings.max_in_flight):
                progress |= self._send_to(node_id, [ready[partition] for partition in partitions])
        return progress

    def _send_to(self, node_id: int, queues: list[PartitionQueue]) -> bool:
        try:
            self._identify(queues)
            connection = self._network.connect(node_id)
        except KcliError as error:
            self._put_off(queues, error)
            return True
        if throttled_s := connection.throttled_s:
            self._resume_at = min(self._resume_at, time.monotonic() + min(throttled_s, SUSPICION_S))
            return False
        if not (sent := self._take(node_id, queues)):
            return False
        reply = bool(self._settings.required_acks)
        request, versions = self._request(sent)
        written = self._network.send(node_id, request, versions, sent, reply=reply)
        if written and not reply:
            self._settle(sent, None)
        return True

    def _identify(self, queues: list[PartitionQueue]) -> None:
        if self._transactions:
            # Adding all that hold records, at once, saves a request for each leader.
            with self._accumulator.changed:
                holders = [p for p, queue in self._accumulator.active.items() if queue.batches]
                for queue in queues:
                    if queue.identity.producer_id < 0:
                        queue.adopt(self._transactions.identity)
            self._transactions.add_partitions(holders)
            return
        with self._accumulator.changed:
            needy = [queue for queue in queues if queue.needs_identity]
        for queue in needy:
            # A queue that has this producer id already has used up its epochs.
            if self._identity is None or self._identity.producer_id == queue.identity.producer_id:
                self._identity = self._new_identity()
            queue.adopt(self._identity)

    def _new_identity(self) -> ProducerIdentity:
        hint = "enable.idempotence=false sends without one."
        return ProducerIdentity(*init_producer_id(self._brokers, hint=hint))

    def _take(self, node_id: int, queues: list[PartitionQueue]) -> list[_Sent]:
        sent: list[_Sent] = []
        room = self._settings.max_request_bytes
        with self._accumulator.changed:
            for queue in filter(self._may_write, queues):
                if batch := queue.take(node_id, room if sent else math.inf):
                    sent.append(_Sent(queue, batch, time.monotonic()))
                    room -= batch.size
        return sent

    def _may_write(self, queue: PartitionQueue) -> bool:
        """A transaction may have failed or ended since its queues were found ready."""
        if self._transactions is None:
            return True
        if (
            queue.partition in self._transactions.added_partitions
            and not self._accumulator.budget.failure
        ):
            return True
        self._wakeup.wake()  # Look again at once.
        return False

    def _request(self, sent: list[_Sent]) -> tuple[ProduceRequest, Versions]:
        settings, batches = self._settings, []
        transactional = self._transactions is not None
        self._metrics.totals["request"] += 1
        self._metrics.sample("records-per-request", sum(entry.batch.count for entry in sent))
        for queue, batch, sent_at in sent:
            records = batch.encode(settings.codec, settings.level, *queue.identity, transactional)
            self._measure(batch, len(records), sent_at)
            batches.append((queue.partition, records))
        return produce_request(
            batches,
            timeout_ms=settings.request_timeout_ms,
            acks=settings.required_acks,
            transactional_id=settings.transactional_id,
        )

    def _measure(self, batch: ProducerBatch, size: int, sent_at: float) -> None:
        metrics = self._metrics
        metrics.totals["record-retry" if batch.failures else "record-send"] += batch.count
        metrics.totals["byte"] += size
        metrics.sample("batch-size", size)
        metrics.sample("compression-rate", size / batch.size)
        metrics.sample("record-queue-time", (sent_at - batch.created_at) * 1000)

    def _put_off(self, queues: Iterable[PartitionQueue], error: KcliError) -> None:
        with self._accumulator.changed:
            for queue in queues:
                self._brokers.forget_topic(queue.partition.topic)
                queue.unroutable(error, time.monotonic())
            self._accumulator.changed.notify_all()

    def _settle(self, sent: list[_Sent], response: ProduceResponse | KcliError | None) -> None:
        """Give each batch its outcome. With acks=0 there is no response."""
        answers = produce_answers(response) if isinstance(response, ProduceResponse) else {}
        if answers:
            self._metrics.sample("request-latency", (time.monotonic() - sent[0].at) * 1000)
        with self._accumulator.changed:
            for queue, batch, _ in sent:
                answer = answers.get(queue.partition)
                if response is None:
                    queue.acknowledged(batch, -1, -1)
                elif answer is None:
                    omitted = NetworkError(f"The broker said nothing of {queue.partition}.")
                    error = response if isinstance(response, KcliError) else omitted
                    queue.refused(batch, error, time.monotonic())
                else:
                    self._take_answer(queue, batch, answer)
            self._accumulator.changed.notify_all()

    def _take_answer(
        self, queue: PartitionQueue, batch: ProducerBatch, answer: PartitionProduceResponse
    ) -> None:
        if answer.error_code in (ErrorCode.NONE, ErrorCode.DUPLICATE_SEQUENCE_NUMBER):
            offset = -1 if answer.error_code else answer.base_offset
            queue.acknowledged(batch, offset, answer.log_append_time_ms)
            return
        error = _refusal(queue.partition, answer)
        if error.retriable:
            self._brokers.forget_topic(queue.partition.topic)
        queue.refused(batch, error, time.monotonic())

    def _wait_until_read(self) -> None:
        """With acks=0, a broker's only way to refuse records is to hang up. Find out if it did."""
        for connection in self._network.connections():
            try:
                connection.call(ApiVersionsRequest(), (0, 0), _LAST_WORD_S)
            except KcliError as error:
                message = f"{error} With acks=0, the last records sent there may be lost."
                warnings.warn(message, ClientWarning, stacklevel=1)


def _refusal(partition: TopicPartition, answer: PartitionProduceResponse) -> KafkaError:
    details = [error.batch_index_error_message for error in answer.record_errors[:1]]
    detail = next(filter(None, (*details, answer.error_message)), None)
    hint = None
    if answer.error_code == ErrorCode.MESSAGE_TOO_LARGE:
        detail, hint = "a record is too large", "Raise the topic's max.message.bytes."
    message = f"The broker refused a write to {partition}"
    message += f": {detail.rstrip('.')}" if detail else ""
    return KafkaError(answer.error_code, message, hint=hint)
