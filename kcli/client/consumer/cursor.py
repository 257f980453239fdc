"""Where a consumer is in one partition, and what it has fetched from there. No I/O."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import cast

from kcli.client.records.epochs import UNKNOWN, EpochSpans
from kcli.client.records.reported import ConsumerBatch, FetchedBatch, unreadable
from kcli.client.records.unpacking import AbortFilter, split_fetched, unpack
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.ids import NO_ID
from kcli.protocol.messages.fetch import AbortedTransaction
from kcli_storage.errors import StorageError
from kcli_storage.records.batch import BatchHeader


class _Packed:
    """A batch as it was fetched. It is decompressed only when its records' turn comes."""

    __slots__ = ("header", "parts")

    def __init__(self, header: BatchHeader, parts: Iterator[FetchedBatch]) -> None:
        self.header, self.parts = header, parts


class FetchCursor:
    """A seek replaces the cursor, so that a response to an earlier fetch finds its own gone.

    With no `position` it still has to be placed: by looking up `lookup`, a time or one of the
    log's ends, or failing that by the group's commit.
    """

    def __init__(
        self,
        partition: TopicPartition,
        position: int | None = None,
        lookup: int | None = None,
        *,
        epoch: int = UNKNOWN,
    ) -> None:
        """`epoch` is that of the record before `position`."""
        self.partition, self.position, self.lookup = partition, position, lookup
        self.fetch_offset = position or 0
        # The leader epoch of the last batch, and that of the leader it was fetched from.
        self.last_epoch, self.leader_epoch = epoch, UNKNOWN
        self.epochs = EpochSpans()
        if position and epoch != UNKNOWN:
            self.epochs.note(position - 1, position, epoch)
        self.topic_id = NO_ID
        # How far the log could be read, as of the last fetch.
        self.end_offset = 0
        self.in_flight = False
        self.retry_at = 0.0
        # Raised once the records before it have been returned, until a seek.
        self.error: KcliError | None = None
        self.unread: deque[FetchedBatch | _Packed] = deque()

    @property
    def held_bytes(self) -> int:
        """What is decompressed, and still to be taken."""
        opened = takewhile(lambda batch: isinstance(batch, FetchedBatch), self.unread)
        return sum(cast(FetchedBatch, batch).weight for batch in opened)

    def add(
        self, data: memoryview, aborted: Sequence[AbortedTransaction], *, check_crcs: bool
    ) -> None:
        """Take the batches of a fetch, but for markers and the transactions in `aborted`."""
        aborts = AbortFilter(self.partition, aborted)
        epoch_start = self.fetch_offset
        try:
            for header, view in split_fetched(data, check_crcs=check_crcs):
                is_wanted = aborts.has_records(header, view)
                if is_wanted and header.end_offset > self.fetch_offset:
                    self.unread.append(_Packed(header, unpack(self.partition, header, view)))
                if header.end_offset > self.fetch_offset:
                    if header.leader_epoch != self.last_epoch:
                        self._note_epoch(epoch_start)
                        epoch_start, self.last_epoch = self.fetch_offset, header.leader_epoch
                    self.fetch_offset = header.end_offset
        except StorageError as error:
            self.error = unreadable(self.partition, error)
        except KcliError as error:
            self.error = error
        self._note_epoch(epoch_start)
        if not self.unread:
            self.position = self.fetch_offset

    def open_next(self) -> FetchedBatch | None:
        """Decompress the batch that has the next record, if one has been fetched."""
        assert self.position is not None
        unread = self.unread
        try:
            while unread:
                if isinstance(head := unread[0], _Packed):
                    part = next(head.parts)
                    if part.places.stop >= head.header.record_count:
                        unread.popleft()
                    unread.appendleft(part)
                # A fetch starts with a whole batch, which may begin before what we asked for.
                elif head.offsets and head.offsets[-1] >= self.position:
                    return head
                else:
                    self._drop_first()
        except KcliError as error:
            self.error, self.fetch_offset = error, self.position
            unread.clear()
        return None

    def take(self, limit: int) -> ConsumerBatch:
        """Return at most `limit` records of what `open_next` gave, and move past them."""
        batch = self.unread[0]
        assert self.position is not None and isinstance(batch, FetchedBatch)
        offsets = batch.offsets
        first = bisect_left(offsets, self.position)
        taken = offsets[first : first + limit]
        self.position = taken[-1] + 1
        if taken[-1] == offsets[-1]:
            self._drop_first()
        return ConsumerBatch(batch, taken, first)

    def put_back(self, taken: ConsumerBatch, offset: int) -> None:
        """Undo the last `take`, from `offset` on."""
        if not (self.unread and self.unread[0] is taken._fetched):
            self.unread.appendleft(taken._fetched)
        self.position = offset

    def skip_to(self, offset: int) -> bool:
        """Move forward within the batch at hand, if it has `offset`, which saves a fetch."""
        if self.unread and (self.position or 0) <= offset <= self.unread[0].header.last_offset:
            self.position = offset
            return True
        return False

    def moved_to(self, offset: int) -> "FetchCursor":
        """The cursor for a seek. It knows the same epochs, so that a commit from it has one."""
        cursor = FetchCursor(self.partition, offset)
        cursor.epochs = self.epochs
        return cursor

    def afresh(self) -> "FetchCursor":
        """A cursor at the same position, which has to fetch again."""
        assert self.position is not None
        cursor = self.moved_to(self.position)
        cursor.last_epoch, cursor.topic_id = self.epochs.before(self.position), self.topic_id
        return cursor

    def _note_epoch(self, start: int) -> None:
        if start < self.fetch_offset:
            self.epochs.note(start, self.fetch_offset, self.last_epoch)

    def _drop_first(self) -> None:
        self.unread.popleft()
        if not self.unread:
            self.position = self.fetch_offset  # Past any marker, so that the lag can be zero.
