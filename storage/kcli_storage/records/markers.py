"""The control batches that end transactions (KIP-98)."""

import struct
from typing import NamedTuple

from kcli_storage.errors import CorruptBatchError
from kcli_storage.records.batch import CONTROL, TRANSACTIONAL, read_header, restamp
from kcli_storage.records.codec import Record, decode_records, encode_batch
from kcli_storage.records.compression import Buffer

_KEY = struct.Struct(">hh")  # Version, and 0 to abort or 1 to commit.
_VALUE = struct.Struct(">hi")  # Version and coordinator epoch.
_MAX_BYTES = 1024


class Marker(NamedTuple):
    """How a transaction ended, and which coordinator said so."""

    committed: bool
    coordinator_epoch: int


def build_marker(producer_id: int, producer_epoch: int, marker: Marker, timestamp: int) -> bytes:
    key, value = _KEY.pack(0, marker.committed), _VALUE.pack(0, marker.coordinator_epoch)
    batch = encode_batch(
        [Record(0, timestamp, key, value)], producer_id=producer_id, producer_epoch=producer_epoch
    )
    return restamp(batch, attributes=TRANSACTIONAL | CONTROL, max_timestamp=timestamp)


def read_marker(batch: Buffer) -> Marker:
    """Decode a control batch. Raises CorruptBatchError unless it is a marker."""
    match decode_records(batch, _MAX_BYTES):
        case [Record(key=bytes(key), value=bytes(value))] if (
            len(key) >= _KEY.size and len(value) >= _VALUE.size
        ):
            kind = _KEY.unpack_from(key)[1]
            if kind in (0, 1):
                return Marker(bool(kind), _VALUE.unpack_from(value)[1])
    offset = read_header(batch).base_offset
    raise CorruptBatchError(f"The control batch at offset {offset} is not a transaction marker")
