"""Records as the producer and the consumer report them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, cast

from kcli.client.records.bulk import decode_columns, decode_values
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli_storage.errors import StorageError
from kcli_storage.records.batch import BatchHeader
from kcli_storage.records.codec import Headers, Record, decode_in_parts

if TYPE_CHECKING:  # Python 3.11 has no defaults for type variables.
    import typing_extensions

    K = typing_extensions.TypeVar("K", default=bytes)
    V = typing_extensions.TypeVar("V", default=bytes)
else:
    K, V = TypeVar("K"), TypeVar("V")

NO_TIMESTAMP_TYPE = "NoTimestampType"

_RECORD_OVERHEAD_BYTES = 128


class GroupMetadata(NamedTuple):
    """Who commits a group's offsets. The defaults are for a consumer that is no member."""

    group_id: str
    generation_id: int = -1
    member_id: str = ""
    instance_id: str | None = None


class RecordMetadata(NamedTuple):
    """Where a record was stored. `offset` is -1 if the broker did not say, as with acks=0."""

    topic: str
    partition: int
    offset: int
    timestamp: int


class ConsumerRecord(NamedTuple, Generic[K, V]):
    """`timestamp` is in milliseconds; `timestamp_type` is "CreateTime" or "LogAppendTime".

    In message format 0 they are -1 and "NoTimestampType".
    """

    topic: str
    partition: int
    offset: int
    timestamp: int
    timestamp_type: str
    key: K | None
    value: V | None
    headers: Headers
    leader_epoch: int | None


class FetchedBatch:
    """A batch's records, decompressed. They are decoded when asked, and at most once.

    A part of a large batch has the `places` that its records have in the whole.
    """

    def __init__(
        self,
        partition: TopicPartition,
        header: BatchHeader,
        section: bytes | memoryview,
        places: range | None = None,
    ) -> None:
        self.partition, self.header, self.section = partition, header, section
        self.places = range(header.record_count) if places is None else places
        # About what its records take in memory.
        self.weight = len(section) + _RECORD_OVERHEAD_BYTES * len(self.places)

    @cached_property
    def offsets(self) -> Sequence[int]:
        header = self.header
        if header.record_count == header.last_offset_delta + 1:
            base = header.base_offset
            return range(base + self.places.start, base + self.places.stop)
        return [record.offset for record in self.records]  # Compaction has left gaps.

    @cached_property
    def records(self) -> list[Record]:
        header = self.header._replace(record_count=len(self.places))
        try:
            parts = decode_in_parts(bytes(self.section), header, header.record_count or 1)
            records = list(chain.from_iterable(parts))
        except StorageError as error:
            raise unreadable(self.partition, error) from None
        if header.log_append_time:
            return [record._replace(timestamp=header.max_timestamp) for record in records]
        return records

    @cached_property
    def values(self) -> list[bytes | None]:
        if (values := decode_values(bytes(self.section), len(self.places))) is None:
            return [record.value for record in self.records]
        return cast(list[bytes | None], values)

    @cached_property
    def consumer_records(self) -> list[ConsumerRecord]:
        header, (topic, partition) = self.header, self.partition
        kind = timestamp_type(header)
        epoch = header.leader_epoch if header.leader_epoch >= 0 else None
        offsets, times, keys, values, headers = self._columns()
        where = repeat(topic), repeat(partition), offsets
        rows = zip(*where, times, repeat(kind), keys, values, headers, repeat(epoch), strict=False)
        # This takes half the time of a named tuple's own constructor.
        return list(map(tuple.__new__, repeat(ConsumerRecord), rows))

    def _columns(self) -> Sequence[Iterable[Any]]:
        """The fields of `records`, by the quick way if the batch has only usual records."""
        header, offsets = self.header, self.offsets
        if isinstance(offsets, range) and (
            columns := decode_columns(bytes(self.section), len(offsets), header.first_timestamp)
        ):
            times, keys, values = columns
            stamps = repeat(header.max_timestamp) if header.log_append_time else times
            return offsets, stamps, keys, values, repeat(())
        return list(zip(*self.records, strict=True)) or [()] * len(Record._fields)


def timestamp_type(header: BatchHeader) -> str:
    if not header.magic:
        return NO_TIMESTAMP_TYPE
    return "LogAppendTime" if header.log_append_time else "CreateTime"


def unreadable(
    partition: TopicPartition, cause: StorageError, offset: int | None = None
) -> KafkaError:
    place = f"partition {partition}" + ("" if offset is None else f" at offset {offset}")
    return KafkaError(ErrorCode.CORRUPT_MESSAGE, f"Cannot read {place}. {cause}")


class ConsumerBatch:
    """Consecutive records of one partition. Reading a malformed batch raises KafkaError."""

    __slots__ = ("_fetched", "_span", "offsets", "partition", "topic")

    def __init__(self, fetched: FetchedBatch, offsets: Sequence[int], first_index: int) -> None:
        self.topic, self.partition = fetched.partition
        self.offsets = offsets
        self._fetched, self._span = fetched, slice(first_index, first_index + len(offsets))

    def __len__(self) -> int:
        return len(self.offsets)

    def values(self) -> list[bytes | None]:
        """The values alone, which is several times faster than `records`."""
        return self._fetched.values[self._span]

    def records(self) -> list[ConsumerRecord]:
        return self._fetched.consumer_records[self._span]
