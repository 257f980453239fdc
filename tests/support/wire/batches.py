"""Record batches, written and read by kafka-python, and ways to spoil them."""

import struct
import time
from typing import NamedTuple

from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.util import calc_crc32c

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
HEADER = struct.Struct(">qiibIhiqqqhii")
CRC_START, CRC_END = 17, 21
LOG_APPEND_TIME, CONTROL = 0x08, 0x20
NO_PRODUCER = (-1, -1, -1)
# Recent, or Apache Kafka's retention would take the records away.
T0 = int(time.time()) * 1000 - 60_000


class Header(NamedTuple):
    base_offset: int
    length: int
    leader_epoch: int
    magic: int
    crc: int
    attributes: int
    last_offset_delta: int
    first_timestamp: int
    max_timestamp: int
    producer_id: int
    producer_epoch: int
    base_sequence: int
    count: int

    @property
    def codec(self):
        return CODECS[self.attributes & 7]


def batch(*values, key=None, headers=(), timestamps=None, codec="none", producer=NO_PRODUCER):
    """One batch. `producer` is an id, an epoch and the first sequence number."""
    builder = DefaultRecordBatchBuilder(2, CODECS.index(codec), False, *producer, 2**31)
    for offset, value in enumerate(values):
        builder.append(offset, timestamps[offset] if timestamps else T0, key, value, list(headers))
    data = bytes(builder.build())
    assert header_of(data).codec == codec, "kafka-python compresses only what gets smaller"
    return data


def header_of(data):
    return Header(*HEADER.unpack_from(data))


def altered(data, *, body=None, **changes):
    """The batch with other header fields or another body, and a length and CRC that fit."""
    body = data[HEADER.size :] if body is None else body
    header = header_of(data)._replace(length=HEADER.size - 12 + len(body), **changes)
    data = HEADER.pack(*header) + body
    return data[:CRC_START] + struct.pack(">I", calc_crc32c(data[CRC_END:])) + data[CRC_END:]


def split(data):
    """The whole batches in a fetch's records, which may end with part of one."""
    batches, start = [], 0
    while len(data) - start >= HEADER.size:
        end = start + 12 + Header(*HEADER.unpack_from(data, start)).length
        if end > len(data):
            break
        batches.append(data[start:end])
        start = end
    return batches


def records(data):
    readers = [DefaultRecordBatch(one) for one in split(data)]
    assert all(reader.validate_crc() for reader in readers)
    return [record for reader in readers for record in reader]


def values(data):
    return [record.value for record in records(data)]
