"""The offsets that groups have committed."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from kcli.client.admin.groups import group_error
from kcli.client.admin.session import AdminSession, check
from kcli.client.types import Node, checked_offsets, listed
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages import offset_commit, offset_delete, offset_fetch

# Later versions name topics by id, which a deleted topic no longer has.
_BY_NAME = (0, 9)
_ONE_GROUP, _MANY_GROUPS = (2, 7), (8, 9)

_Fetched = offset_fetch.OffsetFetchResponse | offset_fetch.OffsetFetchResponseGroup


class Committed(NamedTuple):
    offset: int
    leader_epoch: int | None
    metadata: str


class GroupOffsets:
    def __init__(self, session: AdminSession) -> None:
        self._session, self._brokers = session, session.brokers

    def fetch(self, groups: Collection[str]) -> dict[str, dict[TopicPartition, Committed]]:
        """All that each group has committed."""
        found: dict[str, dict[TopicPartition, Committed]] = {}

        def attempt() -> None:
            pending = [group for group in listed(groups) if group not in found]
            for node, batch in self._session.by_coordinator(pending).items():
                for group, response in self._ask(node, batch):
                    found[group] = dict(sorted(self._read(group, response)))

        self._session.retry(attempt)
        return found

    def commit(
        self,
        group: str,
        offsets: Mapping[TopicPartition, int],
        *,
        metadata: Mapping[TopicPartition, str] | None = None,
    ) -> None:
        """Set the offsets of a group that has no members. It is created if need be."""
        offsets, metadata = checked_offsets(offsets), metadata or {}
        topics = [
            offset_commit.OffsetCommitRequestTopic(
                name=name,
                partitions=[
                    offset_commit.OffsetCommitRequestPartition(
                        partition_index=index,
                        committed_offset=offsets[TopicPartition(name, index)],
                        committed_metadata=metadata.get(TopicPartition(name, index), ""),
                    )
                    for index in indexes
                ],
            )
            for name, indexes in by_topic(offsets).items()
        ]
        request = offset_commit.OffsetCommitRequest(group_id=group, topics=topics)
        response = self._session.ask_coordinator(
            group, request, lambda r: _codes(r.topics).values(), _BY_NAME
        )
        for partition, code in _codes(response.topics).items():
            if code:
                raise group_error(code, f"set the offset of group {group!r} in {partition}")

    def delete(
        self, group: str, partitions: Collection[TopicPartition]
    ) -> dict[TopicPartition, KafkaError]:
        """Forget offsets, and return the errors of the partitions that keep theirs."""
        topics = [
            offset_delete.OffsetDeleteRequestTopic(
                name=name,
                partitions=[
                    offset_delete.OffsetDeleteRequestPartition(partition_index=i) for i in indexes
                ],
            )
            for name, indexes in by_topic(partitions).items()
        ]
        request = offset_delete.OffsetDeleteRequest(group_id=group, topics=topics)
        response = self._session.ask_coordinator(group, request, lambda r: [r.error_code])
        if response.error_code:
            raise group_error(response.error_code, f"delete the offsets of group {group!r}")
        return {
            partition: group_error(code, f"delete the offset of group {group!r} in {partition}")
            for partition, code in _codes(response.topics).items()
            if code
        }

    def _ask(self, node: Node, groups: list[str]) -> Iterator[tuple[str, _Fetched]]:
        cls = offset_fetch.OffsetFetchRequest
        if self._brokers.connection(node.id).serves(cls, since=_MANY_GROUPS[0]):
            wanted = [offset_fetch.OffsetFetchRequestGroup(group_id=g, topics=None) for g in groups]
            for answer in self._brokers.call(node.id, cls(groups=wanted), _MANY_GROUPS).groups:
                yield answer.group_id, answer
        else:
            for group in groups:
                request = cls(group_id=group, topics=None)
                yield group, self._brokers.call(node.id, request, _ONE_GROUP)

    def _read(self, group: str, response: _Fetched) -> Iterator[tuple[TopicPartition, Committed]]:
        action = f"read the offsets of group {group!r}"
        self._session.check_coordinator(group, response.error_code)
        check(response.error_code, None, action)
        for topic in response.topics:
            for entry in topic.partitions:
                check(entry.error_code, None, action)
                if entry.committed_offset >= 0:
                    epoch = entry.committed_leader_epoch
                    committed = Committed(
                        entry.committed_offset, epoch if epoch >= 0 else None, entry.metadata or ""
                    )
                    yield TopicPartition(topic.name, entry.partition_index), committed


def _codes(
    topics: Iterable[
        offset_commit.OffsetCommitResponseTopic | offset_delete.OffsetDeleteResponseTopic
    ],
) -> dict[TopicPartition, int]:
    return {
        TopicPartition(topic.name, entry.partition_index): entry.error_code
        for topic in topics
        for entry in topic.partitions
    }
