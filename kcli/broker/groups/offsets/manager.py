"""The groups and offsets in one partition of `__consumer_offsets`.

Offsets change only in the `replay` methods. The others decide which records to write. A classic
group's membership is live state, of which its record is a snapshot.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from kcli.broker.coordinator.uncommitted import Uncommitted
from kcli.broker.groups.classic.group import ClassicGroup, ClassicGroupState, Committer, Offsets
from kcli.common.topic_partition import TopicPartition
from kcli.metadata.image import MetadataImage
from kcli.protocol import consumer
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import (
    GroupMetadataKey,
    GroupMetadataValue,
    OffsetCommitKey,
    OffsetCommitValue,
)

if TYPE_CHECKING:
    from kcli.broker.groups.consumer.group import ConsumerGroup

# Kafka before 4.1 stored offsets with no topic id.
_NO_TOPIC_ID = bytes(16)


class Entry(NamedTuple):
    """A record of the log. With no value, it is a tombstone."""

    key: OffsetCommitKey | GroupMetadataKey
    value: OffsetCommitValue | GroupMetadataValue | None


class Shard:
    def __init__(self, image: MetadataImage) -> None:
        self.groups: dict[str, ClassicGroup | ConsumerGroup] = {}
        self._offsets: dict[str, Offsets] = {}
        self._uncommitted: dict[str, Uncommitted[TopicPartition, OffsetCommitValue]] = {}
        self.image = image

    def replay(self, entry: Entry) -> None:
        key, value = entry
        if isinstance(value, GroupMetadataValue):
            self.groups[key.group] = ClassicGroup.from_record(key.group, value)
        elif isinstance(key, GroupMetadataKey):
            self.groups.pop(key.group, None)
        elif value is None:
            self._offsets.get(key.group, {}).pop(TopicPartition(key.topic, key.partition), None)
            if key.group in self._uncommitted:
                self._uncommitted[key.group].delete(TopicPartition(key.topic, key.partition))
            if not self._offsets.get(key.group) and not self.unstable(key.group):
                self._offsets.pop(key.group, None)
                self._uncommitted.pop(key.group, None)
        else:
            self._offsets_of(key.group)[TopicPartition(key.topic, key.partition)] = value
            if key.group in self._uncommitted:
                self._uncommitted[key.group].overwrite(TopicPartition(key.topic, key.partition))

    def replay_in_transaction(
        self, key: OffsetCommitKey, producer_id: int, value: OffsetCommitValue | None
    ) -> None:
        """With no value, a later record has overwritten this one."""
        self._offsets_of(key.group)
        uncommitted = self._uncommitted.setdefault(key.group, Uncommitted())
        uncommitted.add(TopicPartition(key.topic, key.partition), producer_id, value)

    def replay_marker(self, producer_id: int, committed: bool) -> None:
        for group_id, uncommitted in list(self._uncommitted.items()):
            self._offsets_of(group_id).update(uncommitted.end(producer_id, committed))
            if not any(uncommitted):
                del self._uncommitted[group_id]

    def _offsets_of(self, group_id: str) -> Offsets:
        if group_id not in self.groups:
            self.groups[group_id] = ClassicGroup(group_id)
        return self._offsets.setdefault(group_id, {})

    def unstable(self, group_id: str) -> list[TopicPartition]:
        """The partitions for which an open transaction has an offset."""
        return list(self._uncommitted.get(group_id, ()))

    def partitions(self, group_id: str) -> dict[TopicPartition, None]:
        """Those with an offset, committed or not."""
        return dict.fromkeys([*self._offsets.get(group_id, ()), *self.unstable(group_id)])

    def offsets(self, group_id: str, wanted: Iterable[TopicPartition] | None = None) -> Offsets:
        """A copy of a group's offsets, of which some may no longer be `current`."""
        stored = self._offsets.get(group_id, {})
        return {key: stored[key] for key in (stored if wanted is None else wanted) if key in stored}

    def current(self, offsets: Offsets) -> Offsets:
        """Leave out the offsets of topics that are gone, also if their name is in use again."""
        return {key: value for key, value in offsets.items() if self._is_current(key[0], value)}

    def _is_current(self, name: str, value: OffsetCommitValue) -> bool:
        topic = self.image.topics.get(name)
        return topic is not None and value.topic_id in (topic.id, _NO_TOPIC_ID)

    def check_commit(
        self, group_id: str, committer: Committer, offsets: Offsets, now_ms: int
    ) -> ErrorCode:
        group = self.groups.get(group_id)
        if committer.generation < 0 and (group is None or group.state is ClassicGroupState.EMPTY):
            return ErrorCode.NONE
        if group is None:
            return ErrorCode.GROUP_ID_NOT_FOUND
        is_nameless = not committer.member_id and committer.instance_id is None
        if committer.producer and committer.generation < 0 and is_nameless:
            return ErrorCode.NONE  # The producer was not told which member it commits for.
        return group.check_commit(committer, offsets, now_ms)

    def delete_offsets(
        self, group_id: str, partitions: list[TopicPartition]
    ) -> tuple[ErrorCode, list[Entry], set[str]]:
        """Also returns the topics that keep their offsets because the group is reading them."""
        group = self.groups.get(group_id)
        if group is None:
            return ErrorCode.GROUP_ID_NOT_FOUND, [], set()
        if (
            group.state is not ClassicGroupState.EMPTY
            and group.protocol_type != consumer.PROTOCOL_TYPE
        ):
            return ErrorCode.NON_EMPTY_GROUP, [], set()
        in_use = group.subscribed_topics()
        if in_use is None:
            in_use = {topic for topic, _ in partitions}
        stored = self.partitions(group_id)
        doomed = [
            key for key in dict.fromkeys(partitions) if key in stored and key[0] not in in_use
        ]
        return ErrorCode.NONE, [offset_entry(group_id, key, None) for key in doomed], in_use

    def delete_group(self, group_id: str) -> tuple[ErrorCode, list[Entry]]:
        """Returns the tombstones of its offsets."""
        group = self.groups.get(group_id)
        if group is None:
            return ErrorCode.GROUP_ID_NOT_FOUND, []
        if group.state is not ClassicGroupState.EMPTY:
            return ErrorCode.NON_EMPTY_GROUP, []
        return ErrorCode.NONE, [offset_entry(group_id, k, None) for k in self.partitions(group_id)]

    def delete_expired(self, group_id: str, retention_ms: int, wall_ms: int) -> list[Entry]:
        """Tombstones for the old offsets of topics that the group is not reading."""
        group = self.groups[group_id]
        base_ms, in_use = group.expiry_base_ms(), group.subscribed_topics()
        if base_ms is None or in_use is None:
            return []

        def ends_ms(value: OffsetCommitValue) -> int:
            if value.expire_timestamp >= 0:
                return value.expire_timestamp
            return max(base_ms, value.commit_timestamp) + retention_ms

        unstable = set(self.unstable(group_id))
        return [
            offset_entry(group_id, key, None)
            for key, value in self._offsets.get(group_id, {}).items()
            if key[0] not in in_use and key not in unstable and ends_ms(value) <= wall_ms
        ]

    def delete_orphans(self) -> list[Entry]:
        """Tombstones for the offsets of topics that are gone."""
        orphans = []
        for group_id, offsets in self._offsets.items():
            uncommitted = self._uncommitted.get(group_id, Uncommitted())
            written = [(key, value) for key, _, value in uncommitted.writes() if value]
            live = {key for key, value in written if self._is_current(key[0], value)}
            live.update(self.current(offsets))
            doomed = [key for key in self.partitions(group_id) if key not in live]
            orphans += [offset_entry(group_id, key, None) for key in doomed]
        return orphans


def offset_entry(group_id: str, key: TopicPartition, value: OffsetCommitValue | None) -> Entry:
    return Entry(OffsetCommitKey(group=group_id, topic=key[0], partition=key[1]), value)
