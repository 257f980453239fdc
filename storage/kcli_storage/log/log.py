"""One partition's log. It belongs to one thread; only the jobs it hands out run in others."""

import struct
import time
from collections.abc import Iterator
from typing import NamedTuple

from kcli_storage.errors import (
    CorruptBatchError,
    DamagedLogError,
    InvalidBatchError,
    OffsetOutOfRangeError,
    StorageError,
)
from kcli_storage.log.chain import SegmentChain
from kcli_storage.log.validator import epoch_error, validate_produced, validate_replicated
from kcli_storage.records.batch import (
    CONTROL,
    LENGTH_END,
    MAGIC_AT,
    BatchHeader,
    check_crc,
    read_header,
    split_batches,
)
from kcli_storage.records.compression import Buffer
from kcli_storage.records.markers import Marker, build_marker, read_marker
from kcli_storage.segment import times
from kcli_storage.segment.slices import FileSlice
from kcli_storage.segment.times import Found
from kcli_storage.state.producers import ProducerStateEntry

_STAMP = struct.Struct(">qii")  # Base offset, length and leader epoch.
_ITERATION_BYTES = 256 * 1024


class Appended(NamedTuple):
    """Where a batch is. `append_time_ms` is -1 unless the topic has LogAppendTime."""

    base_offset: int
    end_offset: int
    append_time_ms: int
    duplicate: bool


class Log(SegmentChain):
    """Appends, reads and looks up batches. A DataDirectory creates and opens logs."""

    @property
    def latest_epoch(self) -> int:
        """The leader epoch of the last batch, or -1."""
        return self._state.epochs.latest

    def append(self, data: Buffer, leader_epoch: int, now_ms: int) -> Appended:
        """Check and store a client's batch. `data` is neither changed nor kept.

        A StorageError leaves the log as it was.
        """
        config, state, base_offset = self.config, self._state, self.end_offset
        try:
            header, batch = validate_produced(data, config, now_ms)
        except (OSError, ImportError) as error:  # As when no file descriptor is free.
            raise StorageError(f"Cannot load a compression codec: {error}") from error
        if leader_epoch < state.epochs.latest:
            raise epoch_error(self.path.name, leader_epoch, state.epochs.latest)
        count = header.record_count
        if header.producer_id >= 0:
            if first := state.producers.check(header):
                append_time_ms = first[1] if config.log_append_time else -1
                return Appended(first[0], first[0] + count, append_time_ms, True)
            if busy := state.transactions.open:
                state.transactions.check(header)
            state.producers.expire(now_ms, config.producer_expiration_ms, base_offset, busy)
        segment = self.segments[-1]
        if segment.is_full(header, base_offset, now_ms, config):
            segment = self._roll()
        position = segment.file.size
        segment.file.append(_STAMP.pack(base_offset, header.length, leader_epoch), batch[MAGIC_AT:])
        segment.add(header, base_offset, position, config.index_interval_bytes)
        state.record(header, base_offset, leader_epoch)
        self.end_offset = base_offset + count
        return Appended(
            base_offset, self.end_offset, now_ms if config.log_append_time else -1, False
        )

    def append_marker(
        self,
        producer_id: int,
        producer_epoch: int,
        committed: bool,
        coordinator_epoch: int,
        leader_epoch: int,
        now_ms: int,
    ) -> Appended:
        """End a producer's transaction. A later producer epoch fences the earlier ones.

        Raises StaleProducerEpochError or StaleCoordinatorEpochError, and then changes nothing.
        """
        if leader_epoch < self.latest_epoch:
            raise epoch_error(self.path.name, leader_epoch, self.latest_epoch)
        self._state.producers.check_marker(producer_id, producer_epoch, coordinator_epoch)
        marker, offset = Marker(committed, coordinator_epoch), self.end_offset
        batch = build_marker(producer_id, producer_epoch, marker, now_ms)
        batch = _STAMP.pack(offset, len(batch) - LENGTH_END, leader_epoch) + batch[MAGIC_AT:]
        self._store(read_header(batch), batch, now_ms)
        return Appended(offset, self.end_offset, -1, False)

    def append_replicated(self, data: Buffer) -> None:
        """Store batches from the leader as they are. A cut-off last one is ignored.

        If any batch is bad, none is stored. After DiskError, those under `end_offset` are.
        """
        now_ms = time.time_ns() // 1_000_000
        start_offset = self.start_offset
        batches = validate_replicated(
            data, self.path.name, start_offset, self.end_offset, self.latest_epoch
        )
        if batches and batches[0][0].base_offset < self.end_offset:
            self.restart_at(batches[0][0].base_offset)
        for header, batch in batches:
            self._store(header, batch, now_ms)
        self.advance_start(start_offset)
        self.expire_producers(now_ms)

    def read(self, offset: int, max_bytes: int, below: int, at_least_one: bool) -> FileSlice | None:
        """Return whole batches under `below`, from the one that holds `offset`, or None.

        They come from one segment and fit in `max_bytes`, unless `at_least_one` needs more.
        Raises OffsetOutOfRangeError for an offset before the start or after the end.
        """
        if not self.start_offset <= offset <= self.end_offset:
            raise OffsetOutOfRangeError(
                f"Offset {offset} is outside {self.path.name}, "
                f"which starts at {self.start_offset} and ends at {self.end_offset}"
            )
        if offset >= below or offset == self.end_offset:
            return None
        segment = self.segments[-1]
        if offset < segment.base_offset:
            segment = self._segment_reaching(offset)
        try:
            return segment.read(offset, max_bytes, below, at_least_one)
        except DamagedLogError as error:
            self.report(error)
            raise

    def check(self) -> None:
        """Read all that this run has not, and raise DamagedLogError if it has changed."""
        for segment in self.segments:
            if segment.unchecked_size:
                self._note_read(segment)
                segment.check(0, segment.file.size)

    def batches(self, offset: int) -> Iterator[tuple[BatchHeader, bytes]]:
        """Yield each batch from the one that holds `offset` to the end, checking its CRC."""
        while piece := self.read(offset, _ITERATION_BYTES, self.end_offset, True):
            size, log_end = 0, self.end_offset
            try:
                for header, batch in split_batches(piece.read()):
                    check_crc(batch)
                    if header.end_offset > log_end:  # The CRC does not cover the offset.
                        raise CorruptBatchError("The batch's offset is past the log's end")
                    yield header, bytes(batch)
                    offset, size = max(offset + 1, header.end_offset), size + len(batch)
                if size < len(piece):
                    raise CorruptBatchError("The batch's length is wrong")
            except (CorruptBatchError, InvalidBatchError) as error:
                with self._reporting():
                    message = f"{self.path} is bad at offset {offset}. {error}"
                    raise DamagedLogError(message) from None

    def find_time(self, timestamp: int, below: int) -> Found | None:
        """Find the first record under `below` whose timestamp is `timestamp` or later."""
        for segment in self.segments:
            if segment.base_offset < below and segment.max_timestamp >= timestamp:
                self._note_read(segment)
                limit = self.config.decompression_limit
                with self._reporting():
                    found = times.first_at(segment, timestamp, self.start_offset, below, limit)
                if found:
                    return found
        return None

    def find_max_timestamp(self, below: int) -> Found | None:
        """Find the first record with the latest timestamp under `below`."""
        limit = self.config.decompression_limit
        with self._reporting():
            timestamp = times.latest_timestamp(self.segments, self.start_offset, below, limit)
        return self.find_time(timestamp, below) if timestamp >= 0 else None

    def epoch_at(self, offset: int) -> int:
        """Return the leader epoch of `offset`: the latest from the end on, -1 before the first."""
        return self._state.epochs.at(offset)

    def end_of_epoch(self, epoch: int) -> tuple[int, int]:
        """Return the latest epoch up to `epoch` (else `epoch`), and where any later one begins."""
        return self._state.epochs.end_of(epoch, self.end_offset)

    def producer(self, producer_id: int) -> ProducerStateEntry | None:
        transaction_start = self._state.transactions.open.get(producer_id, -1)
        return self._state.producers.describe(producer_id, transaction_start)

    def producers(self) -> list[ProducerStateEntry]:
        return list(filter(None, map(self.producer, self._state.producers.ids())))

    def expire_producers(self, now_ms: int) -> None:
        """Forget idle producers, if a sweep is due. Writes do this too."""
        state, expiration_ms = self._state, self.config.producer_expiration_ms
        state.producers.expire(now_ms, expiration_ms, self.end_offset, state.transactions.open)

    def stable_offset(self, high_watermark: int) -> int:
        """Return the offset under which every transaction has a marker under `high_watermark`.

        Pass only the true high watermark: the transactions that ended under it are forgotten.
        """
        stable = self._state.transactions.stable_offset(high_watermark)
        return max(stable, min(self.start_offset, high_watermark))

    def aborted(self, first_offset: int, end_offset: int) -> list[tuple[int, int]]:
        """Return the producer id and first offset of each aborted transaction that overlaps."""
        # An older summary may still list those that compaction has removed.
        first_offset = max(first_offset, self.bounds.cleaned_offset)
        return self._state.transactions.aborted(first_offset, end_offset)

    def landmarks(self, *, all_epochs: bool) -> set[int]:
        """Return the offsets of the batches from which a copy learns epochs and producers."""
        epoch_starts = self._state.epochs.first_offsets(only_recent=not all_epochs)
        return self._state.producers.last_offsets() | epoch_starts

    def _store(self, header: BatchHeader, batch: Buffer, now_ms: int) -> None:
        """Write a batch that has its offset and epoch."""
        segment, base_offset = self.segments[-1], header.base_offset
        if segment.is_full(header, base_offset, now_ms, self.config):
            segment = self._roll()
        position = segment.file.size
        segment.file.append(b"", batch)
        segment.add(header, base_offset, position, self.config.index_interval_bytes)
        self._state.record(header, base_offset, header.leader_epoch)
        if header.attributes & CONTROL:
            self._state.record_marker(header, base_offset, read_marker(batch))
        self.end_offset = segment.end_offset
