"""Produce requests, and the producer id that makes them idempotent (KIP-98)."""

from collections.abc import Iterable

from kcli.client.network.brokers import Brokers
from kcli.client.network.connection import Versions
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.init_producer_id import InitProducerIdRequest
from kcli.protocol.messages.produce import (
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceData,
)

# A lack of disk or of replicas, which `internal.refusal.timeout.ms` limits the retries of.
SCARCITY = (ErrorCode.KAFKA_STORAGE_ERROR, ErrorCode.NOT_ENOUGH_REPLICAS)

_ALL_REPLICAS = -1
# Version 13 names topics by id. From 12 on, a write joins its transaction by itself (KIP-890).
_VERSIONS, _TRANSACTIONAL_VERSIONS = (3, 12), (3, 11)


def produce_request(
    batches: Iterable[tuple[TopicPartition, bytes]],
    *,
    timeout_ms: int,
    acks: int = _ALL_REPLICAS,
    transactional_id: str | None = None,
) -> tuple[ProduceRequest, Versions]:
    """Return the request for one batch in each partition, and the versions that can carry it."""
    topics: dict[str, list[PartitionProduceData]] = {}
    for (name, index), batch in batches:
        topics.setdefault(name, []).append(PartitionProduceData(index=index, records=batch))
    request = ProduceRequest(
        transactional_id=transactional_id,
        acks=acks,
        timeout_ms=timeout_ms,
        topic_data=[TopicProduceData(name=n, partition_data=data) for n, data in topics.items()],
    )
    return request, _VERSIONS if transactional_id is None else _TRANSACTIONAL_VERSIONS


def produce_answers(response: ProduceResponse) -> dict[TopicPartition, PartitionProduceResponse]:
    return {
        TopicPartition(topic.name, answer.index): answer
        for topic in response.responses
        for answer in topic.partition_responses
    }


def init_producer_id(brokers: Brokers, *, hint: str | None = None) -> tuple[int, int]:
    """Make one attempt to get an id and an epoch, for a producer that has no transactions."""
    request = InitProducerIdRequest(transactional_id=None, transaction_timeout_ms=2**31 - 1)
    response = brokers.call_any(request)
    if response.error_code:
        raise KafkaError(response.error_code, "The cluster gave no producer id", hint=hint)
    return response.producer_id, response.producer_epoch
