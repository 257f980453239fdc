"""Transactions as coordinators and partitions see them (KIP-664). Needs Kafka 3.0 or later."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from kcli.client.admin.session import AdminSession, ask_leaders, check
from kcli.client.network.brokers import COORDINATOR_MOVED, TRANSACTION
from kcli.client.network.connection import ANY_VERSION
from kcli.client.types import checked_partition
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages import describe_producers, write_txn_markers
from kcli.protocol.messages.describe_transactions import DescribeTransactionsRequest
from kcli.protocol.messages.init_producer_id import InitProducerIdRequest
from kcli.protocol.messages.list_transactions import ListTransactionsRequest
from kcli.protocol.schema import Request, S

_NOT_READY = (
    *COORDINATOR_MOVED,
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS,
    ErrorCode.CONCURRENT_TRANSACTIONS,
)
# A later version would need to know which protocol the transaction began in.
_MARKER_VERSIONS = (1, 1)


class TransactionListing(NamedTuple):
    transactional_id: str
    coordinator: int
    producer_id: int
    state: str


class TransactionDescription(NamedTuple):
    transactional_id: str
    coordinator: int
    producer_id: int
    producer_epoch: int
    state: str
    timeout_ms: int
    start_time_ms: int | None
    partitions: list[TopicPartition]


class ProducerState(NamedTuple):
    """`start_offset` is that of the transaction that it has open in the partition, if any."""

    topic: str
    partition: int
    producer_id: int
    producer_epoch: int
    coordinator_epoch: int
    last_sequence: int
    last_timestamp_ms: int
    start_offset: int | None


_Answer = tuple[TopicPartition, int, list[ProducerState]]


class Transactions:
    def __init__(self, session: AdminSession) -> None:
        self._session, self._brokers = session, session.brokers

    def find(
        self,
        *,
        pattern: str | None = None,
        longer_than_ms: int | None = None,
        producer_ids: Collection[int] = (),
    ) -> list[TransactionListing]:
        """Transactional ids, in order. `pattern` is in RE2's syntax, and matches a whole id."""
        request = ListTransactionsRequest(
            producer_id_filters=list(producer_ids),
            duration_filter=-1 if longer_than_ms is None else longer_than_ms,
            transactional_id_pattern=pattern or None,
        )
        # An older version would drop a filter.
        since = 2 if pattern else int(request.duration_filter >= 0)

        def ask_every_broker() -> Iterator[TransactionListing]:
            self._brokers.refresh()
            for node in list(self._brokers.nodes):
                response = self._brokers.call(node, request, (since, ANY_VERSION[1]))
                check(response.error_code, None, f"list the transactions of broker {node}")
                for t in response.transaction_states:
                    yield TransactionListing(
                        t.transactional_id, node, t.producer_id, t.transaction_state
                    )

        return self._session.retry(lambda: sorted(ask_every_broker()))

    def describe(self, transactional_id: str) -> TransactionDescription | None:
        """None if the coordinator does not know the id."""
        request = DescribeTransactionsRequest(transactional_ids=[transactional_id])
        node, response = self._ask_coordinator(
            transactional_id, request, lambda r: r.transaction_states[0].error_code
        )
        found = response.transaction_states[0]
        if found.error_code == ErrorCode.TRANSACTIONAL_ID_NOT_FOUND:
            return None
        check(found.error_code, None, f"describe transactional id {transactional_id!r}")
        return TransactionDescription(
            transactional_id,
            node,
            found.producer_id,
            found.producer_epoch,
            found.transaction_state,
            found.transaction_timeout_ms,
            found.transaction_start_time_ms if found.transaction_start_time_ms >= 0 else None,
            sorted(TopicPartition(t.topic, index) for t in found.topics for index in t.partitions),
        )

    def producers(
        self, partitions: Collection[TopicPartition], *, broker_id: int | None = None
    ) -> list[ProducerState]:
        """The producers that partitions remember, on their leaders or on one broker's replicas."""
        action = "describe the producers of"
        if broker_id is None:
            answers, failures = ask_leaders(self._session, partitions, self._ask_producers, action)
            if failures:
                raise failures[min(failures)]
        else:
            self._session.require_broker(broker_id)
            asked = self._session.retry(lambda: list(self._ask_producers(broker_id, partitions)))
            for partition, code, _ in asked:
                check(code, None, f"{action} {partition} on broker {broker_id}")
            answers = {partition: states for partition, _, states in asked}
        return sorted(state for states in answers.values() for state in states)

    def hanging(
        self, partitions: Collection[TopicPartition], idle_ms: int, *, broker_id: int | None = None
    ) -> list[ProducerState]:
        """Transactions that have long been open in a partition, unknown to their coordinator."""
        before_ms = time.time_ns() // 1_000_000 - idle_ms
        stale = [
            state
            for state in self.producers(partitions, broker_id=broker_id)
            if state.start_offset is not None and state.last_timestamp_ms < before_ms
        ]
        listed = self.find(producer_ids={state.producer_id for state in stale}) if stale else []
        described = filter(None, (self.describe(entry.transactional_id) for entry in listed))
        known = {(*p, entry.producer_id) for entry in described for p in entry.partitions}
        return [s for s in stale if (s.topic, s.partition, s.producer_id) not in known]

    def abort(
        self,
        partition: TopicPartition,
        producer_id: int,
        producer_epoch: int,
        coordinator_epoch: int,
    ) -> None:
        """Write an abort marker in one partition. The coordinator is not told."""
        partition = checked_partition(partition)
        topic = write_txn_markers.WritableTxnMarkerTopic(
            name=partition.topic, partition_indexes=[partition.partition]
        )
        marker = write_txn_markers.WritableTxnMarker(
            producer_id=producer_id,
            producer_epoch=producer_epoch,
            topics=[topic],
            coordinator_epoch=max(0, coordinator_epoch),
        )
        request = write_txn_markers.WriteTxnMarkersRequest(markers=[marker])

        def ask(leader: int, _: object) -> list[tuple[TopicPartition, int, None]]:
            response = self._brokers.call(leader, request, _MARKER_VERSIONS)
            return [(partition, response.markers[0].topics[0].partitions[0].error_code, None)]

        if failures := ask_leaders(self._session, [partition], ask, "abort the transaction in")[1]:
            raise failures[partition]

    def terminate(self, transactional_id: str) -> None:
        """Fence the producer that has this id, which aborts its open transaction."""
        request = InitProducerIdRequest(
            transactional_id=transactional_id, transaction_timeout_ms=self._session.timeout_ms
        )
        _, response = self._ask_coordinator(transactional_id, request, lambda r: r.error_code)
        check(response.error_code, None, f"terminate the transaction of {transactional_id!r}")

    def _ask_coordinator(
        self, key: str, request: Request[S], code_of: Callable[[S], int]
    ) -> tuple[int, S]:
        def attempt() -> tuple[int, S]:
            node = self._brokers.coordinator(key, TRANSACTION).id
            response = self._brokers.call(node, request)
            if (code := code_of(response)) in _NOT_READY:
                self._brokers.forget_coordinator(key, TRANSACTION)
                raise KafkaError(code, f"The coordinator of {key!r} is not ready")
            return node, response

        return self._session.retry(attempt)

    def _ask_producers(self, node: int, partitions: Iterable[TopicPartition]) -> Iterator[_Answer]:
        topics = [
            describe_producers.TopicRequest(name=name, partition_indexes=indexes)
            for name, indexes in by_topic(partitions).items()
        ]
        request = describe_producers.DescribeProducersRequest(topics=topics)
        for topic in self._brokers.call(node, request).topics:
            for result in topic.partitions:
                partition = TopicPartition(topic.name, result.partition_index)
                states = [_state(partition, entry) for entry in result.active_producers]
                yield partition, result.error_code, states


def _state(
    partition: TopicPartition, entry: describe_producers.DescribeProducersProducerState
) -> ProducerState:
    return ProducerState(
        *partition,
        entry.producer_id,
        entry.producer_epoch,
        entry.coordinator_epoch,
        entry.last_sequence,
        entry.last_timestamp,
        entry.current_txn_start_offset if entry.current_txn_start_offset >= 0 else None,
    )
