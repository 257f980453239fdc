from collections.abc import Callable, Coroutine
from typing import Any

from kcli.broker.handlers.records.leaders import MOVED, leader_of
from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Partition
from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import TOPIC, TRANSACTIONAL_ID, WRITE, Right
from kcli.broker.requests.session import CloseConnection
from kcli.common.clock import with_deadline
from kcli.common.pending import Pending, start
from kcli.metadata.topics import INTERNAL_TOPICS
from kcli.protocol.codec import Buffer
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.produce import (
    LeaderIdAndEpoch,
    NodeEndpoint,
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceResponse,
)
from kcli_storage.errors import StorageError
from kcli_storage.records.batch import TRANSACTIONAL, read_header
from kcli_storage.records.compression import Codec

ALL = -1
_FLAGS_AT = 22  # The low byte of a batch's attributes.

Waits = list[tuple[PartitionProduceResponse, Pending[ErrorCode]]]
Reply = ProduceResponse | Pending[ProduceResponse] | None
# Raises KafkaError unless a transactional batch may be appended.
BatchCheck = Callable[[Partition, Buffer], None]


def refuse(ctx: RequestContext, request: ProduceRequest, error: KafkaError) -> ProduceResponse:
    if request.acks == 0:
        raise CloseConnection(f"a Produce with acks=0 failed: {error}")
    topics = [
        TopicProduceResponse(
            name=topic.name,
            topic_id=topic.topic_id,
            partition_responses=[
                PartitionProduceResponse(
                    index=each.index,
                    base_offset=-1,
                    error_code=error.code,
                    error_message=error.message,
                )
                for each in topic.partition_data
            ],
        )
        for topic in request.topic_data
    ]
    return ProduceResponse(responses=topics)


@api(
    ProduceRequest,
    versions=(0, 13),
    rights=[
        Right(WRITE, TRANSACTIONAL_ID, "transactional_id"),
        Right(WRITE, TOPIC, "topic_data.name", "topic_data.topic_id"),
    ],
    error_response=refuse,
)
def handle(ctx: RequestContext, request: ProduceRequest) -> Reply | Coroutine[Any, Any, Reply]:
    """Append batches.

    v0 to v2 are listed, as librdkafka compresses only if they are, but not served. v7 allows
    zstd, v10 names new leaders, v11 knows TRANSACTION_ABORTABLE, v12 needs no
    AddPartitionsToTxn, and v13 names topics by id.
    """
    if ctx.version < 3:
        raise CloseConnection(f"Produce v{ctx.version} is for a record format that Kafka dropped")
    if request.transactional_id is None:
        return _append_all(ctx, request, _refuse_nameless)
    check = start(ctx.broker.transactions.verify_produce(request, ctx.version))
    return _append_all(ctx, request, check.value) if check.done else _hold(ctx, request, check)


async def _hold(ctx: RequestContext, request: ProduceRequest, check: Pending[BatchCheck]) -> Reply:
    """Keep the connection's later batches behind these, while the coordinator is asked."""
    reply = _append_all(ctx, request, await check)
    return await reply if isinstance(reply, Pending) else reply


def _refuse_nameless(partition: Partition, batch: Buffer) -> None:
    message = "The batch is transactional, but the request has no transactional id."
    raise KafkaError(ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED, message)


def _append_all(ctx: RequestContext, request: ProduceRequest, check: BatchCheck) -> Reply:
    response = ProduceResponse()
    waits: Waits = []
    has_failed = False
    for topic in request.topic_data:
        results = []
        for data in topic.partition_data:
            result = PartitionProduceResponse(index=data.index, base_offset=-1)
            try:
                named = topic.topic_id if ctx.version >= 13 else topic.name
                if wait := _append(ctx, request, named, data, result, check):
                    waits.append((result, wait))
            except (KafkaError, StorageError) as error:
                refusal = refusal_for(error)
                result.error_code, result.error_message = refusal.code, refusal.message
                has_failed = True
            results.append(result)
        response.responses.append(
            TopicProduceResponse(
                name=topic.name, topic_id=topic.topic_id, partition_responses=results
            )
        )
    if request.acks == 0:
        if has_failed:
            raise CloseConnection("a Produce with acks=0 failed")
        return None
    if not waits:
        return _explain(ctx, response) if has_failed else response
    settled = Pending.gather([wait for _, wait in waits])
    with_deadline(ctx.broker.clock, settled, max(0, request.timeout_ms), [])
    return settled.map(lambda _: _finish(ctx, response, waits))


def _append(
    ctx: RequestContext,
    request: ProduceRequest,
    topic: str | bytes,
    data: PartitionProduceData,
    result: PartitionProduceResponse,
    check: BatchCheck,
) -> Pending[ErrorCode] | None:
    if request.acks not in (ALL, 0, 1):
        raise KafkaError(ErrorCode.INVALID_REQUIRED_ACKS, "acks must be 0, 1 or -1.")
    partition = ctx.broker.replicas.led(topic, data.index)
    if partition.topic in INTERNAL_TOPICS:
        message = f"Clients cannot write to the internal topic {partition.topic}."
        raise KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION, message)
    if not data.records:
        raise KafkaError(ErrorCode.INVALID_RECORD, "The request has no batch for this partition.")
    if ctx.version < 7 and read_header(data.records).codec == Codec.ZSTD:
        raise KafkaError(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, "zstd needs Produce v7.")
    if len(data.records) > _FLAGS_AT and data.records[_FLAGS_AT] & TRANSACTIONAL:
        check(partition, data.records)
    result.log_start_offset = partition.log.start_offset
    appended = partition.append(data.records, needs_min_isr=request.acks == ALL)
    result.base_offset, result.log_append_time_ms = appended.base_offset, appended.append_time_ms
    return partition.settled(appended.end_offset, replicated=request.acks == ALL)


def _finish(ctx: RequestContext, response: ProduceResponse, waits: Waits) -> ProduceResponse:
    for result, wait in waits:
        result.error_code = wait.value if wait.done else ErrorCode.REQUEST_TIMED_OUT
    has_failed = any(p.error_code for t in response.responses for p in t.partition_responses)
    return _explain(ctx, response) if has_failed else response


def _explain(ctx: RequestContext, response: ProduceResponse) -> ProduceResponse:
    """Name the new leaders, and spare old clients a code that they do not know."""
    endpoints = {}
    for topic in response.responses:
        for result in topic.partition_responses:
            state = ctx.broker.image.topics.partition(topic.name or topic.topic_id, result.index)
            if result.error_code in MOVED and state and (leader := leader_of(ctx, state)):
                broker, endpoint = leader
                result.current_leader = LeaderIdAndEpoch(
                    leader_id=broker.id, leader_epoch=state.leader_epoch
                )
                endpoints[broker.id] = NodeEndpoint(
                    node_id=broker.id, host=endpoint.host, port=endpoint.port, rack=broker.rack
                )
            elif result.error_code == ErrorCode.KAFKA_STORAGE_ERROR and ctx.version < 4:
                result.error_code = ErrorCode.NOT_LEADER_OR_FOLLOWER
    response.node_endpoints = list(endpoints.values())
    return response
