"""Runs a shard for each partition of an internal topic that this broker leads.

Kafka built its runtime for the group coordinator of KIP-848, and runs that of share groups
(KIP-932) on it too. Here the transaction coordinator also does.
"""

import logging
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from kcli.broker.coordinator.context import CoordinatorContext
from kcli.broker.coordinator.loader import load
from kcli.broker.coordinator.partition_writer import PartitionWriter
from kcli.broker.coordinator.shard import CoordinatorShard
from kcli.broker.refusals import refusal_for
from kcli.common.clock import Alarm, Clock
from kcli.metadata.image import MetadataImage
from kcli.protocol.errors import ErrorCode, ProtocolError
from kcli.protocol.group_records import offsets_partition
from kcli_storage.errors import DiskError, StorageError

logger = logging.getLogger(__name__)

S = TypeVar("S", bound=CoordinatorShard)

LOAD_SLICE_MS = 10
LOAD_RETRY_MS = 1000


class _Load(Generic[S]):
    def __init__(self, context: CoordinatorContext, shard: S) -> None:
        self.context, self.shard = context, shard
        self.progress: Iterator[None] = load(context.writer, shard)
        self.markers: list[tuple[int, bool]] = []  # Appended meanwhile. It may not reach them.


class CoordinatorRuntime(Generic[S]):
    """A partition that it leads is in one of four states: loading, stalled, failed or active."""

    def __init__(
        self,
        topic: str,
        clock: Clock,
        image: MetadataImage,
        new_shard: Callable[[CoordinatorContext], S],
        commit_timeout_ms: int,
    ) -> None:
        self.topic = topic
        # Called with a partition that is asked for and not active, which it may `elect`.
        self.on_missing: Callable[[int], object] = lambda index: None
        self._clock, self._image = clock, image
        self._new_shard, self._commit_timeout_ms = new_shard, commit_timeout_ms
        self._loading: dict[int, _Load[S]] = {}
        self._stalled: dict[int, PartitionWriter] = {}  # The disk cut their loading short.
        self._failed: set[int] = set()  # Their logs are damaged.
        self._active: dict[int, tuple[CoordinatorContext, S]] = {}
        self._slice_is_due = False
        self._retry = Alarm(clock, self._load_stalled)

    def elect(self, index: int, writer: PartitionWriter) -> None:
        """Load a partition and serve it. The image must be current, as a shard acts on it.

        With no `resign` in between, the log is taken to be unchanged, and the shard carries on.
        """
        if index in self._active:
            self._active[index][0].writer = writer
            return
        self._failed.discard(index)
        self._stalled.pop(index, None)
        context = CoordinatorContext(writer, self._clock, self._commit_timeout_ms)
        self._loading[index] = _Load(context, self._new_shard(context))
        if not self._slice_is_due:
            self._load_slice()

    def resign(self, index: int) -> None:
        """Drop a partition's shard. All who wait for it hear NOT_COORDINATOR."""
        self._loading.pop(index, None)
        self._stalled.pop(index, None)
        self._failed.discard(index)
        if index in self._active:
            context, shard = self._active.pop(index)
            context.close()
            shard.on_unloaded()

    def partition_for(self, key: str) -> int | None:
        """The partition whose leader coordinates a key, or None until the topic exists."""
        topic = self._image.topics.get(self.topic)
        return offsets_partition(key, len(topic.partitions)) if topic and topic.partitions else None

    def shard_for(self, key: str) -> S | ErrorCode:
        """The shard that serves a key here, or why none does."""
        if (index := self.partition_for(key)) is None:
            return ErrorCode.NOT_COORDINATOR
        if index not in self._active:
            self.on_missing(index)
        if index in self._active:
            return self._active[index][1]
        if index in self._loading or index in self._stalled:
            return ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
        if index in self._failed:
            return ErrorCode.COORDINATOR_NOT_AVAILABLE
        return ErrorCode.NOT_COORDINATOR

    def active_shards(self) -> list[S]:
        return [shard for _, shard in self._active.values()]

    def all_shards(self) -> list[S] | ErrorCode:
        """For a listing, in which a part would pass for the whole."""
        if self._loading or self._stalled:
            return ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
        return ErrorCode.COORDINATOR_NOT_AVAILABLE if self._failed else self.active_shards()

    def replay_marker(self, index: int, producer_id: int, committed: bool) -> None:
        """Take in a transaction's marker that was just appended to a partition."""
        if index in self._loading:
            self._loading[index].markers.append((producer_id, committed))
        elif index in self._active:
            self._active[index][1].replay_marker(producer_id, committed)

    def _load_stalled(self) -> None:
        for index, writer in list(self._stalled.items()):
            self.elect(index, writer)

    def _load_slice(self) -> None:
        """Load for a moment, and then let requests have their turn."""
        self._slice_is_due = False
        ends_ms = self._clock.now_ms() + LOAD_SLICE_MS
        while self._loading:
            if not self._load(next(iter(self._loading)), ends_ms):
                self._slice_is_due = True
                self._clock.call_later(0, self._load_slice)
                return

    def _load(self, index: int, ends_ms: int) -> bool:
        """Return whether the partition's loading ended in time."""
        loading = self._loading[index]
        try:
            if any(self._clock.now_ms() >= ends_ms for _ in loading.progress):
                return False
        except (DiskError, OSError, ImportError) as error:
            # A shard may import code for its records, which fails with no file descriptor free.
            refusal_for(StorageError(str(error)))  # It is logged, but not at each try.
            self._stalled[index] = self._loading.pop(index).context.writer
            self._retry.set(LOAD_RETRY_MS)
        except (StorageError, ProtocolError) as error:
            # Serving what was read so far could rewind offsets, or bring a fenced producer back.
            logger.error("What %s-%d holds is not served: %s", self.topic, index, error)
            del self._loading[index]
            self._failed.add(index)
        else:
            del self._loading[index]
            for marker in loading.markers:
                loading.shard.replay_marker(*marker)
            self._active[index] = loading.context, loading.shard
            loading.shard.on_loaded()
        return True
