"""OffsetCommit and OffsetFetch, for a consumer's own group. Each function makes one attempt."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from kcli.client.network.brokers import COORDINATOR_MOVED, Brokers
from kcli.client.network.connection import Versions
from kcli.client.records.epochs import OffsetsWithEpochs, epoch_in
from kcli.client.types import name_some
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.offset_commit import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from kcli.protocol.messages.offset_fetch import OffsetFetchRequest, OffsetFetchRequestTopic
from kcli.protocol.schema import Request, S

Offsets = dict[TopicPartition, int]
OnCommit = Callable[[Offsets, KcliError | None], object]

# Later versions ask for several groups at once, or name topics by id.
_FETCH_VERSIONS, _COMMIT_VERSIONS = (2, 7), (2, 9)


class Generation(NamedTuple):
    """Who commits. The default is a consumer that is no member."""

    id: int = -1
    member_id: str = ""
    instance_id: str | None = None


def fetch_commits(
    brokers: Brokers, group: str, partitions: Collection[TopicPartition]
) -> dict[TopicPartition, int]:
    """Return the offsets of those of `partitions` that have one."""
    topics = [
        OffsetFetchRequestTopic(name=topic, partition_indexes=indexes)
        for topic, indexes in by_topic(partitions).items()
    ]
    request = OffsetFetchRequest(group_id=group, topics=topics, require_stable=True)
    response = _ask_coordinator(brokers, group, request, _FETCH_VERSIONS)
    answers = [(topic.name, answer) for topic in response.topics for answer in topic.partitions]
    for code in (response.error_code, *(answer.error_code for _, answer in answers)):
        if code not in (ErrorCode.NONE, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION):
            raise group_error(brokers, group, code, f"Cannot read the offsets of group {group!r}")
    found = OffsetsWithEpochs()
    for topic, answer in answers:
        if answer.committed_offset >= 0:
            partition = TopicPartition(topic, answer.partition_index)
            found.put(partition, answer.committed_offset, answer.committed_leader_epoch)
    return found


def commit(
    brokers: Brokers,
    group: str,
    generation: Generation,
    offsets: Mapping[TopicPartition, int],
    timeout_s: float | None,
) -> None:
    request = OffsetCommitRequest(
        group_id=group,
        generation_id_or_member_epoch=generation.id,
        member_id=generation.member_id,
        group_instance_id=generation.instance_id,
    )
    for topic, indexes in by_topic(offsets).items():
        partitions = [
            OffsetCommitRequestPartition(
                partition_index=index,
                committed_offset=offsets[TopicPartition(topic, index)],
                committed_leader_epoch=epoch_in(offsets, TopicPartition(topic, index)),
            )
            for index in indexes
        ]
        request.topics.append(OffsetCommitRequestTopic(name=topic, partitions=partitions))
    refused: dict[int, list[TopicPartition]] = {}
    for entry in _ask_coordinator(brokers, group, request, _COMMIT_VERSIONS, timeout_s).topics:
        for answer in entry.partitions:
            if answer.error_code:
                partition = TopicPartition(entry.name, answer.partition_index)
                refused.setdefault(answer.error_code, []).append(partition)
    if refused:
        # A topic that is gone must not hide why the others failed.
        code = min(refused, key=lambda code: code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
        message = f"Group {group!r} refused the commit of {name_some(refused[code])}"
        raise group_error(brokers, group, code, message)


def group_error(brokers: Brokers, group: str, code: int, message: str) -> KafkaError:
    """Return a coordinator's refusal, and forget that coordinator if it no longer is one."""
    if code in COORDINATOR_MOVED or code == ErrorCode.REQUEST_TIMED_OUT:
        brokers.forget_coordinator(group)
    return KafkaError(code, message)


def _ask_coordinator(
    brokers: Brokers,
    group: str,
    request: Request[S],
    versions: Versions,
    timeout_s: float | None = None,
) -> S:
    return brokers.call(brokers.coordinator(group).id, request, versions, timeout_s)
