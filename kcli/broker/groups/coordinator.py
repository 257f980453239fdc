"""Which groups this broker serves: those in the partitions of `__consumer_offsets` it leads."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from kcli.broker.groups.classic.group import ClassicGroup
from kcli.broker.groups.journal import Journal
from kcli.broker.groups.offsets.commits import Screened
from kcli.broker.groups.offsets.manager import Shard
from kcli.broker.groups.shard import GroupCoordinatorShard
from kcli.broker.refusals import refusal_for
from kcli.common.clock import Alarm, Clock
from kcli.common.pending import Pending
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.protocol.errors import ErrorCode, ProtocolError
from kcli.protocol.group_records import OFFSETS_TOPIC, offsets_partition
from kcli_storage.errors import DiskError, StorageError

if TYPE_CHECKING:
    from kcli.broker.groups.consumer.group import ConsumerGroup
    from kcli.protocol.messages.offset_commit import OffsetCommitRequestTopic
    from kcli.protocol.messages.txn_offset_commit import (
        TxnOffsetCommitRequest,
        TxnOffsetCommitRequestTopic,
        TxnOffsetCommitResponse,
    )

logger = logging.getLogger(__name__)

LOAD_SLICE_MS = 10
LOAD_RETRY_MS = 1000


class GroupCoordinator:
    def __init__(self, config: NodeConfig, clock: Clock, image: MetadataImage) -> None:
        self.config, self.clock, self._image = config, clock, image
        # Called with a partition that is asked for and not served, which it may `elect`.
        self.on_missing: Callable[[int], object] = lambda index: None
        self._owners: dict[int, GroupCoordinatorShard] = {}
        self._loading: dict[int, tuple[GroupCoordinatorShard, Iterator[None]]] = {}
        self._markers_while_loading: dict[int, list[tuple[int, bool]]] = {}
        self._damaged: set[int] = set()
        self._unread: dict[int, Journal] = {}  # Those whose loading the disk cut short.
        self._slice_is_due = False
        self._reload = Alarm(clock, self._load_again)
        self._expiry = Alarm(clock, self._delete_expired)

    def elect(self, index: int, journal: Journal) -> None:
        """Start to serve a partition. The image must be current: unknown topics lose offsets.

        With no `resign` in between, the log is taken to be unchanged, and groups carry on.
        """
        if index in self._owners:
            self._owners[index].ledger.journal = journal
            return
        self._damaged.discard(index)
        self._unread.pop(index, None)
        owner = GroupCoordinatorShard(Shard(self._image), journal, self.config, self.clock)
        self._loading[index] = owner, owner.load()
        self._markers_while_loading[index] = []
        if not self._slice_is_due:
            self._load_slice()

    def resign(self, index: int) -> None:
        self._loading.pop(index, None)
        self._unread.pop(index, None)
        self._damaged.discard(index)
        if owner := self._owners.pop(index, None):
            owner.close()
        if not self._owners:
            self._expiry.cancel()

    def topics_deleted(self) -> None:
        for owner in list(self._owners.values()):
            owner.delete_orphans()

    def screen(
        self,
        topics: "Sequence[OffsetCommitRequestTopic | TxnOffsetCommitRequestTopic]",
        *,
        by_id: bool,
        retention_ms: int = -1,
    ) -> Screened:
        limit, wall_ms = self.config.offset_metadata_max_bytes, self.clock.wall_ms()
        return Screened(
            topics,
            self._image,
            by_id=by_id,
            max_metadata=limit,
            wall_ms=wall_ms,
            retention_ms=retention_ms,
        )

    def commit_in_transaction(
        self, request: "TxnOffsetCommitRequest", version: int
    ) -> "Pending[TxnOffsetCommitResponse]":
        """The caller has checked the transaction. The batch is appended before this returns."""
        from kcli.broker.groups.offsets import transactional

        return transactional.commit(self, request, version)

    def transaction_ended(self, index: int, producer_id: int, committed: bool) -> None:
        """Take in a marker that was just appended to a partition."""
        if index in self._loading:
            # Loading may or may not reach it. A marker's second replay changes nothing.
            self._markers_while_loading[index].append((producer_id, committed))
        elif index in self._owners:
            self._owners[index].shard.replay_marker(producer_id, committed)

    def owner_of(self, group_id: str) -> GroupCoordinatorShard | ErrorCode:
        """Return who serves a group here, or why nobody does."""
        topic = self._image.topics.get(OFFSETS_TOPIC)
        if topic is None or not topic.partitions:
            return ErrorCode.NOT_COORDINATOR
        index = offsets_partition(group_id, len(topic.partitions))
        if index in self._owners:
            return self._owners[index]
        self.on_missing(index)
        if index in self._loading or index in self._unread:
            return ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
        if index in self._damaged:
            return ErrorCode.COORDINATOR_NOT_AVAILABLE
        return self._owners.get(index, ErrorCode.NOT_COORDINATOR)

    def all_groups(self) -> "list[ClassicGroup | ConsumerGroup] | ErrorCode":
        if self._loading or self._unread:
            return ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
        if self._damaged:  # A list without their groups would pass for the whole.
            return ErrorCode.COORDINATOR_NOT_AVAILABLE
        return [group for owner in self._owners.values() for group in owner.shard.groups.values()]

    def _delete_expired(self) -> None:
        self._expiry.set(self.config.offsets_retention_check_interval_ms)
        for owner in list(self._owners.values()):
            owner.delete_expired()

    def _load_again(self) -> None:
        for index, journal in list(self._unread.items()):
            self.elect(index, journal)

    def _load_slice(self) -> None:
        """Load for a moment, and then let requests have their turn."""
        self._slice_is_due = False
        ends_ms = self.clock.now_ms() + LOAD_SLICE_MS
        while self._loading:
            if not self._load(next(iter(self._loading)), ends_ms):
                self._slice_is_due = True
                self.clock.call_later(0, self._load_slice)
                return

    def _load(self, index: int, ends_ms: int) -> bool:
        """Return whether the partition's loading ended in time."""
        owner, progress = self._loading[index]
        try:
            if any(self.clock.now_ms() >= ends_ms for _ in progress):
                return False
        except DiskError as error:
            refusal_for(error)  # It is logged, but not at each try.
            del self._loading[index]
            self._unread[index] = owner.ledger.journal
            self._reload.set(LOAD_RETRY_MS)
            return True
        except (StorageError, ProtocolError) as error:
            # Serving what was read so far would silently rewind the groups' offsets.
            logger.error("The groups in %s-%d are not served: %s", OFFSETS_TOPIC, index, error)
            del self._loading[index]
            self._damaged.add(index)
            return True
        del self._loading[index]
        for marker in self._markers_while_loading.pop(index):
            owner.shard.replay_marker(*marker)
        self._owners[index] = owner
        self._expiry.set(self.config.offsets_retention_check_interval_ms)
        owner.open()
        return True
