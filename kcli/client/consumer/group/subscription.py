"""The topics that a member asks for, and what a group's leader makes of all the members' asks."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from kcli.client.consumer.group.assignors import ASSIGNORS, COOPERATIVE, MemberSubscription
from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.network.brokers import Brokers, topic_error
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol import consumer as blobs
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.join_group import JoinGroupResponse
from kcli.protocol.messages.sync_group import SyncGroupRequestAssignment

_WITH_GENERATION = 2


class TopicSubscription(NamedTuple):
    """A list of topics, or a test that picks them from all that exist."""

    topics: tuple[str, ...] = ()
    matches: Callable[[str], object] | None = None

    def resolve(self, brokers: Brokers, settings: ConsumerSettings) -> tuple[str, ...]:
        if self.matches is None:
            return self.topics
        topics = brokers.refresh(None).topics
        names = (t.name or "" for t in topics if not (t.is_internal and settings.exclude_internal))
        return tuple(sorted(filter(self.matches, names)))


def partition_counts(
    brokers: Brokers, topics: Collection[str], own: Collection[str], *, create: bool = False
) -> dict[str, int]:
    """Count the partitions of the topics that exist. Raises if one of `own` can never be read."""
    counts = {}
    for topic in brokers.refresh(sorted(topics), create=create).topics:
        name = topic.name or ""
        if topic.error_code and name in own and not ErrorCode(topic.error_code).retriable:
            raise topic_error(topic.error_code, name)
        if topic.partitions:
            counts[name] = len(topic.partitions)
    return counts


def encode_subscription(
    assignor: str, topics: Iterable[str], owned: Iterable[TopicPartition], generation_id: int
) -> bytes:
    blob = blobs.Subscription(topics=list(topics))
    if assignor != COOPERATIVE:
        return blobs.encode_blob(blob)
    blob.owned_partitions, blob.generation_id = _entries(owned), generation_id
    blob.user_data = generation_id.to_bytes(4, signed=True)  # Where Java before 3.4 looks for it.
    return blobs.encode_blob(blob, _WITH_GENERATION)


def members_of(joined: JoinGroupResponse) -> list[MemberSubscription]:
    members = []
    for member in joined.members:
        blob = blobs.decode_subscription(member.metadata)
        generation_id = blob.generation_id
        if generation_id < 0 and blob.user_data and len(blob.user_data) == 4:
            generation_id = int.from_bytes(blob.user_data, signed=True)
        topics, owned = set(blob.topics), _partitions(blob.owned_partitions)
        members.append(
            MemberSubscription(
                member.member_id, member.group_instance_id, topics, owned, generation_id
            )
        )
    return members


def perform_assignment(
    assignor: str, members: Iterable[MemberSubscription], counts: dict[str, int]
) -> list[SyncGroupRequestAssignment]:
    return [
        SyncGroupRequestAssignment(member_id=member_id, assignment=_encode(partitions))
        for member_id, partitions in ASSIGNORS[assignor](members, counts).items()
    ]


def decode_assigned(data: bytes) -> list[TopicPartition]:
    return _partitions(blobs.decode_assignment(data).assigned_partitions)


def _encode(partitions: list[TopicPartition]) -> bytes:
    return blobs.encode_blob(blobs.Assignment(assigned_partitions=_entries(partitions)))


def _partitions(entries: list[blobs.TopicPartitions]) -> list[TopicPartition]:
    return [TopicPartition(entry.topic, index) for entry in entries for index in entry.partitions]


def _entries(partitions: Iterable[TopicPartition]) -> list[blobs.TopicPartitions]:
    return [
        blobs.TopicPartitions(topic=topic, partitions=indexes)
        for topic, indexes in by_topic(partitions).items()
    ]
