"""What a log remembers of idempotent producers, to refuse gaps and recognise retries (KIP-98)."""

import struct
from collections.abc import Container
from typing import NamedTuple

from kcli_storage.errors import (
    OutOfOrderSequenceError,
    StaleCoordinatorEpochError,
    StaleProducerEpochError,
)
from kcli_storage.records.batch import BatchHeader

REMEMBERED_BATCHES = 5
SWEEP_INTERVAL_MS = 10 * 60 * 1000

_SEQUENCE_MASK = 2**31 - 1  # Sequences wrap around to 0.
_SWEEP = struct.Struct(">qq")
_BATCH = struct.Struct(">qhiiqq")
_MARKER = struct.Struct(">qhiqq")

# Producer epoch, first sequence, last offset delta, base offset, max timestamp.
_Batch = tuple[int, int, int, int, int]
# Producer epoch, coordinator epoch, offset, timestamp.
_Marker = tuple[int, int, int, int]


class ProducerStateEntry(NamedTuple):
    """An idempotent producer's last write to a log. -1 stands for none."""

    producer_id: int
    producer_epoch: int
    last_sequence: int
    last_timestamp: int
    coordinator_epoch: int = -1
    transaction_start: int = -1


class ProducerStateManager:
    """Each producer's last marker, and the last few batches of its latest epoch, oldest first."""

    def __init__(self, encoded: bytes = _SWEEP.pack(0, 0), markers: bytes = b"") -> None:
        self._swept_at_ms, self._end_at_sweep = _SWEEP.unpack_from(encoded)
        self._batches: dict[int, list[_Batch]] = {}
        for fields in _BATCH.iter_unpack(encoded[_SWEEP.size :]):
            self._batches.setdefault(fields[0], []).append(fields[1:])
        self._markers: dict[int, _Marker] = {
            fields[0]: fields[1:] for fields in _MARKER.iter_unpack(markers)
        }

    def encode(self) -> tuple[bytes, bytes]:
        rows = [_BATCH.pack(id_, *batch) for id_, kept in self._batches.items() for batch in kept]
        markers = b"".join(_MARKER.pack(id_, *marker) for id_, marker in self._markers.items())
        return _SWEEP.pack(self._swept_at_ms, self._end_at_sweep) + b"".join(rows), markers

    def ids(self) -> list[int]:
        return list({**self._batches, **self._markers})

    def describe(self, id_: int, transaction_start: int) -> ProducerStateEntry | None:
        kept, marker = self._batches.get(id_), self._markers.get(id_)
        if not (kept or marker):
            return None
        epoch, _, timestamp = self._last_write(id_)
        sequence = (kept[-1][1] + kept[-1][2]) & _SEQUENCE_MASK if kept else -1
        coordinator_epoch = marker[1] if marker else -1
        return ProducerStateEntry(
            id_, epoch, sequence, timestamp, coordinator_epoch, transaction_start
        )

    def last_offsets(self) -> set[int]:
        """Return the base offsets of each producer's last batch and last marker."""
        batches = {kept[-1][3] for kept in self._batches.values()}
        return batches | {marker[2] for marker in self._markers.values()}

    def check(self, header: BatchHeader) -> tuple[int, int] | None:
        """Return the base offset and timestamp that a retried batch got; None for a new batch."""
        id_, sequence = header.producer_id, header.base_sequence
        kept = self._batches.get(id_)
        if kept:
            epoch, last_first, last_delta, _, _ = kept[-1]
            expected = (last_first + last_delta + 1) & _SEQUENCE_MASK
        elif marker := self._markers.get(id_):
            epoch, expected = marker[0], 0
        else:
            return None  # It may have expired, so any sequence will do.
        if header.producer_epoch > epoch:
            expected = 0
        elif header.producer_epoch < epoch:
            raise _fenced(id_, header.producer_epoch, epoch)
        elif sequence != expected:
            for _, first, delta, base_offset, timestamp in kept or ():
                if first == sequence and delta == header.last_offset_delta:
                    return base_offset, timestamp
        if sequence != expected:
            raise OutOfOrderSequenceError(
                f"Producer {id_} sent sequence {sequence} in epoch {header.producer_epoch}, "
                f"where {expected} comes next"
            )
        return None

    def check_marker(self, id_: int, epoch: int, coordinator_epoch: int) -> None:
        if (known := self.describe(id_, -1)) is None:
            return
        if epoch < known.producer_epoch:
            raise _fenced(id_, epoch, known.producer_epoch)
        if coordinator_epoch < known.coordinator_epoch:
            raise StaleCoordinatorEpochError(
                f"The marker for producer {id_} has coordinator epoch {coordinator_epoch}, "
                f"but its last one had {known.coordinator_epoch}"
            )

    def record(self, header: BatchHeader, base_offset: int) -> None:
        """Remember a batch that is now in the log."""
        epoch, delta = header.producer_epoch, header.last_offset_delta
        if header.base_sequence < 0:  # A transaction marker.
            return
        batch = (epoch, header.base_sequence, delta, base_offset, header.max_timestamp)
        kept = self._batches.get(header.producer_id)
        if kept is None or kept[0][0] != epoch:
            self._batches[header.producer_id] = [batch]
            return
        if len(kept) == REMEMBERED_BATCHES:
            del kept[0]
        kept.append(batch)

    def record_marker(self, header: BatchHeader, offset: int, coordinator_epoch: int) -> None:
        """Remember a marker. If it has a new epoch, sequences start again."""
        id_, epoch = header.producer_id, header.producer_epoch
        if (kept := self._batches.get(id_)) and kept[0][0] != epoch:
            del self._batches[id_]
        self._markers[id_] = (epoch, coordinator_epoch, offset, header.max_timestamp)

    def expire(self, now_ms: int, expiration_ms: int, log_end: int, busy: Container[int]) -> None:
        """Now and then, forget producers whose last record is older than `expiration_ms`.

        One that has written since the last sweep stays, for it may be replaying old records.
        So does one in `busy`.
        """
        waited_ms = now_ms - self._swept_at_ms
        if 0 <= waited_ms < SWEEP_INTERVAL_MS and waited_ms < expiration_ms:
            return
        for id_ in self.ids():
            _, offset, timestamp = self._last_write(id_)
            is_idle = offset < self._end_at_sweep and now_ms - timestamp >= expiration_ms
            if is_idle and id_ not in busy:
                self._batches.pop(id_, None)
                self._markers.pop(id_, None)
        self._swept_at_ms, self._end_at_sweep = now_ms, log_end

    def _last_write(self, id_: int) -> tuple[int, int, int]:
        """Return the epoch, offset and timestamp of a known producer's last batch or marker."""
        kept, marker = self._batches.get(id_), self._markers.get(id_)
        if marker and (not kept or marker[2] > kept[-1][3]):
            return marker[0], marker[2], marker[3]
        epoch, _, _, offset, timestamp = self._batches[id_][-1]
        return epoch, offset, timestamp


def _fenced(id_: int, epoch: int, latest: int) -> StaleProducerEpochError:
    return StaleProducerEpochError(
        f"Producer {id_} wrote with epoch {epoch}, but has already used epoch {latest}"
    )
