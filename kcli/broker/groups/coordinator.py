"""Serves the groups in the partitions of `__consumer_offsets` that this broker leads."""

from kcli.broker.coordinator.context import CoordinatorContext
from kcli.broker.coordinator.runtime import CoordinatorRuntime
from kcli.broker.groups.group import Group
from kcli.broker.groups.offsets.commits import CommittedTopics, ValidatedOffsets
from kcli.broker.groups.shard import GroupCoordinatorShard
from kcli.common.clock import Alarm, Clock
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import OFFSETS_TOPIC


class GroupCoordinator:
    """What concerns one group is asked of `shard_for(group_id)`. The rest is here."""

    def __init__(self, config: NodeConfig, clock: Clock, image: MetadataImage) -> None:
        self.config, self._clock, self._image = config, clock, image
        self.runtime = CoordinatorRuntime(
            OFFSETS_TOPIC, clock, image, self._new_shard, config.offsets_commit_timeout_ms
        )
        self.shard_for = self.runtime.shard_for
        self._expiry = Alarm(clock, self._delete_expired)

    def all_groups(self) -> list[Group] | ErrorCode:
        if isinstance(shards := self.runtime.all_shards(), ErrorCode):
            return shards
        return [group for shard in shards for group in shard.groups()]

    def validate_offsets(
        self, topics: CommittedTopics, *, by_id: bool, retention_ms: int = -1
    ) -> ValidatedOffsets:
        wall_ms = self._clock.wall_ms()
        return ValidatedOffsets(
            topics, self._image, self.config, wall_ms, by_id=by_id, retention_ms=retention_ms
        )

    def topics_deleted(self) -> None:
        for shard in self.runtime.active_shards():
            shard.delete_orphans()

    def _new_shard(self, context: CoordinatorContext) -> GroupCoordinatorShard:
        self._expiry.set(self.config.offsets_retention_check_interval_ms)
        return GroupCoordinatorShard(context, self.config, self._image)

    def _delete_expired(self) -> None:
        self._expiry.set(self.config.offsets_retention_check_interval_ms)
        for shard in self.runtime.active_shards():
            shard.delete_expired()
