"""The groups and offsets in one partition of `__consumer_offsets`."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from kcli.broker.coordinator.context import CoordinatorContext
from kcli.broker.coordinator.shard import CoordinatorShard
from kcli.broker.groups.classic.manager import ClassicGroupManager
from kcli.broker.groups.group import Committer, Group, Offsets
from kcli.broker.groups.manager import GroupManager
from kcli.broker.groups.offsets.manager import OffsetMetadataManager
from kcli.common.pending import Pending
from kcli.common.topic_partition import TopicPartition
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import (
    GroupMetadataKey,
    OffsetCommitKey,
    OffsetCommitValue,
    decode_key,
    decode_value,
)

if TYPE_CHECKING:
    from kcli.broker.groups.consumer.manager import ConsumerGroupManager


class GroupCoordinatorShard(CoordinatorShard):
    """A manager for each type of group, and one for the offsets, which outlive a change of type."""

    def __init__(
        self, context: CoordinatorContext, config: NodeConfig, image: MetadataImage
    ) -> None:
        self._context, self._config, self._image = context, config, image
        self.offsets = OffsetMetadataManager(context, image)
        self.classic = ClassicGroupManager(context, config)
        self._managers: list[GroupManager[Any]] = [self.classic]

    @cached_property
    def consumer(self) -> "ConsumerGroupManager":
        # A broker whose groups are all classic never pays for this code.
        from kcli.broker.groups.consumer.manager import ConsumerGroupManager

        manager = ConsumerGroupManager(self._context, self._config, self._image, self.classic)
        self._managers.append(manager)
        return manager

    def manager_of(self, group_id: str) -> GroupManager[Any]:
        """The classic manager stands in for a group that does not exist."""
        for manager in self._managers:
            if group_id in manager.groups:
                return manager
        return self.classic

    def consumer_manager_of(self, group_id: str, *, joins: bool) -> "ConsumerGroupManager | None":
        """A member that joins may also create a consumer group, or convert a classic one."""
        manager = self.manager_of(group_id)
        is_served = manager is self.consumer or (joins and manager is self.classic)
        return self.consumer if is_served else None

    def group(self, group_id: str) -> Group | None:
        return self.manager_of(group_id).groups.get(group_id)

    def groups(self) -> list[Group]:
        return [group for manager in self._managers for group in manager.groups.values()]

    def why_not_found(self, group_id: str, group_type: str) -> str | None:
        """For an API that knows one type: what GROUP_ID_NOT_FOUND is to say, if it applies."""
        if (group := self.group(group_id)) and group.type == group_type:
            return None
        cause = f"is not a {group_type} group" if group else "not found"
        return f"Group {group_id[:1000]} {cause}."

    def replay(self, key: bytes, value: bytes) -> None:
        match decode_key(key):
            case OffsetCommitKey(group=group_id, topic=topic, partition=index):
                offset = decode_value(OffsetCommitValue, value)
                self.offsets.replay(group_id, TopicPartition(topic, index), offset)
            case GroupMetadataKey(group=group_id):
                self.classic.replay(group_id, value)
            case _:
                self.consumer.replay(key, value)

    def replay_in_transaction(self, key: bytes, producer_id: int, value: bytes | None) -> None:
        match decode_key(key):
            case OffsetCommitKey(group=group_id, topic=topic, partition=index):
                offset = None if value is None else decode_value(OffsetCommitValue, value)
                partition = TopicPartition(topic, index)
                self.offsets.replay_in_transaction(group_id, partition, producer_id, offset)

    def replay_marker(self, producer_id: int, committed: bool) -> None:
        self.offsets.replay_marker(producer_id, committed)

    def on_loaded(self) -> None:
        for group_id in self.offsets.group_ids():
            if self.group(group_id) is None:
                self.classic.add_simple_group(group_id)
        for manager in self._managers:
            manager.on_loaded()
        self.delete_orphans()

    def on_unloaded(self) -> None:
        for manager in self._managers:
            manager.on_unloaded()

    def commit_offsets(
        self, group_id: str, committer: Committer, offsets: Offsets
    ) -> Pending[ErrorCode]:
        group = self.group(group_id)
        error = self._validate_commit(group, committer, offsets)
        error = error or self.offsets.commit(group_id, offsets, committer.producer)
        if group is None and offsets and not error:
            self.classic.add_simple_group(group_id)
        return self._context.committed(error)

    def fetch_offsets(
        self, group_id: str, wanted: list[TopicPartition] | None
    ) -> Pending[tuple[ErrorCode, Offsets]]:
        offsets = self.offsets.get(group_id, wanted)
        return self._context.committed().map(lambda error: (error, self.offsets.current(offsets)))

    def delete_offsets(
        self, group_id: str, partitions: list[TopicPartition]
    ) -> Pending[tuple[ErrorCode, set[str]]]:
        """Returns the request's error, and the topics that the group is still reading (KIP-496)."""
        if (group := self.group(group_id)) is None:
            return Pending.of((ErrorCode.GROUP_ID_NOT_FOUND, set()))
        if error := group.validate_offset_delete():
            return Pending.of((error, set()))
        subscribed, stored = group.subscribed_topics(), self.offsets.partitions(group_id)
        in_use = {each.topic for each in partitions} if subscribed is None else subscribed
        doomed = [each for each in partitions if each in stored and each.topic not in in_use]
        error = self.offsets.delete([(group_id, each) for each in dict.fromkeys(doomed)])
        return self._context.committed(error).map(lambda error: (error, in_use))

    def delete_group(self, group_id: str) -> Pending[ErrorCode]:
        if (group := self.group(group_id)) is None:
            return Pending.of(ErrorCode.GROUP_ID_NOT_FOUND)
        if not group.is_empty:
            return Pending.of(ErrorCode.NON_EMPTY_GROUP)
        return self._context.committed(self._delete(group_id))

    def delete_orphans(self) -> None:
        # If this fails they stay hidden, and go at the next try.
        self.offsets.delete(self.offsets.orphans())

    def delete_expired(self) -> None:
        """Drop old offsets, and empty groups that have none. What fails goes at the next try."""
        retention_ms = self._config.offsets_retention_minutes * 60_000
        wall_ms = self._context.clock.wall_ms()
        for group in self.groups():
            self.offsets.delete(self.offsets.expired(group, retention_ms, wall_ms))
            is_idle = group.is_empty and group.next_deadline_ms() is None
            if is_idle and not self.offsets.partitions(group.id):
                self._delete(group.id)

    def _validate_commit(
        self, group: Group | None, committer: Committer, offsets: Offsets
    ) -> ErrorCode:
        if committer.generation < 0 and (group is None or group.is_empty):
            return ErrorCode.NONE
        if group is None:
            return ErrorCode.GROUP_ID_NOT_FOUND
        is_nameless = not committer.member_id and committer.instance_id is None
        if committer.producer and committer.generation < 0 and is_nameless:
            return ErrorCode.NONE  # The producer was not told which member it commits for.
        return group.validate_offset_commit(committer, offsets, self._context.clock.now_ms())

    def _delete(self, group_id: str) -> ErrorCode:
        manager = self.manager_of(group_id)
        keys = [(group_id, each) for each in self.offsets.partitions(group_id)]
        if not (error := self.offsets.delete(keys, last=manager.tombstones(group_id))):
            manager.remove(group_id)
        return error
