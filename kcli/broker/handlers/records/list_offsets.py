from collections import Counter

from kcli.broker.handlers.records.fetch import READ_COMMITTED
from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Partition
from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import DESCRIBE, TOPIC, Right
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.list_offsets import (
    ListOffsetsPartitionResponse,
    ListOffsetsRequest,
    ListOffsetsResponse,
    ListOffsetsTopicResponse,
)
from kcli_storage.errors import StorageError

LATEST, EARLIEST, MAX_TIMESTAMP, EARLIEST_LOCAL, LATEST_TIERED, EARLIEST_PENDING = range(-1, -7, -1)
_SINCE = {
    LATEST: 0,
    EARLIEST: 0,
    MAX_TIMESTAMP: 7,
    EARLIEST_LOCAL: 8,
    LATEST_TIERED: 9,
    EARLIEST_PENDING: 11,
}
_NOT_FOUND = (-1, -1, -1)
_DEBUGGER = -2  # It is told of records that are not replicated yet.


def refuse(
    ctx: RequestContext, request: ListOffsetsRequest, error: KafkaError
) -> ListOffsetsResponse:
    topics = [
        ListOffsetsTopicResponse(
            name=topic.name,
            partitions=[
                ListOffsetsPartitionResponse(
                    partition_index=each.partition_index, error_code=error.code
                )
                for each in topic.partitions
            ],
        )
        for topic in request.topics
    ]
    return ListOffsetsResponse(topics=topics)


@api(
    ListOffsetsRequest,
    versions=(1, 11),
    rights=[Right(DESCRIBE, TOPIC, "topics.name")],
    error_response=refuse,
)
def handle(ctx: RequestContext, request: ListOffsetsRequest) -> ListOffsetsResponse:
    """Find offsets. As on a Kafka with no tiered storage, the tiered ones are never found."""
    repeats = Counter((t.name, p.partition_index) for t in request.topics for p in t.partitions)
    response = ListOffsetsResponse()
    for topic in request.topics:
        results = []
        for wanted in topic.partitions:
            index = wanted.partition_index
            result = ListOffsetsPartitionResponse(partition_index=index)
            try:
                if repeats[topic.name, index] > 1:
                    raise KafkaError(ErrorCode.INVALID_REQUEST)
                if wanted.timestamp < 0 and ctx.version < _SINCE.get(wanted.timestamp, 99):
                    raise KafkaError(ErrorCode.UNSUPPORTED_VERSION)
                partition = ctx.broker.replicas.led(topic.name, index, wanted.current_leader_epoch)
                found = _find(partition, wanted.timestamp, request.isolation_level, ctx.version)
                result.offset, result.timestamp, result.leader_epoch = found
                if request.replica_id == _DEBUGGER and wanted.timestamp == LATEST:
                    result.offset = partition.log.end_offset
            except (KafkaError, StorageError) as error:
                result.error_code = refusal_for(error).code
            results.append(result)
        response.topics.append(ListOffsetsTopicResponse(name=topic.name, partitions=results))
    return response


def _find(
    partition: Partition, timestamp: int, isolation: int, version: int
) -> tuple[int, int, int]:
    log = partition.log
    readable = partition.stable_offset if isolation == READ_COMMITTED else partition.high_watermark
    if timestamp in (EARLIEST, EARLIEST_LOCAL):
        is_empty = log.start_offset == log.end_offset
        epoch = partition.state.leader_epoch if is_empty else log.epoch_at(log.start_offset)
        return log.start_offset, -1, epoch
    if timestamp in (LATEST_TIERED, EARLIEST_PENDING):
        return _NOT_FOUND
    if timestamp >= 0 and (found := log.find_time(timestamp, readable)):
        return found
    # Any other answer could be less than one that the last leader gave.
    if not partition.knows_its_end:
        is_known = version >= 5
        raise KafkaError(
            ErrorCode.OFFSET_NOT_AVAILABLE if is_known else ErrorCode.LEADER_NOT_AVAILABLE
        )
    if timestamp == LATEST:
        return readable, -1, partition.state.leader_epoch
    return (timestamp == MAX_TIMESTAMP and log.find_max_timestamp(readable)) or _NOT_FOUND
