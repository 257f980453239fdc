"""A batch on its way to a broker, and the runs of records that fill it."""

from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from operator import add

from kcli.client.producer.deliveries import DeliveryOutcome, Unheard
from kcli.client.records.bulk import encode_records
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli_storage.records.batch import HEADER_BYTES, build_batch
from kcli_storage.records.codec import Headers, decode_records, encode_record

# About what the lengths and deltas of a record take.
RECORD_OVERHEAD = 10
NO_SEQUENCE = -1
# Sizes vary, so aiming a little low saves a second try.
_AIM = 0.97


def record_size(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    """Estimate the encoded size of a record."""
    size = RECORD_OVERHEAD + len(key or b"") + len(value or b"")
    for name, content in headers:
        size += 2 + len(name) + len(content or b"")
    return size


class RecordRun:
    """Records with a value and no headers, which either all have a key or all have none.

    The last `trim` bytes of each value are not sent.
    """

    def __init__(
        self,
        keys: Sequence[bytes] | None,
        values: Sequence[bytes],
        value_sizes: list[int] | None = None,
        trim: int = 0,
    ) -> None:
        self.keys, self.values, self.trim = keys, values, trim
        self.value_sizes = self._sizes = value_sizes or list(map(len, values))
        if keys is not None:
            self._sizes = list(map(add, self.value_sizes, map(len, keys)))
        self.size = sum(self._sizes) + RECORD_OVERHEAD * len(values)

    def has_record_over(self, limit: int) -> bool:
        return self.size > limit and max(self._sizes) + RECORD_OVERHEAD > limit

    def piece(self, start: int, room: int) -> "RecordRun":
        """The records from `start` that about fill `room` bytes, or the first if none fits."""
        if not start and self.size <= room:
            return self
        count = int(_AIM * room * len(self.values) / self.size)
        while True:
            span = slice(start, start + max(count, 1))
            keys = self.keys and self.keys[span]
            piece = RecordRun(keys, self.values[span], self.value_sizes[span], self.trim)
            if piece.size <= room or len(piece.values) == 1:
                return piece
            count = int(_AIM * room * len(piece.values) / piece.size)


class ProducerBatch:
    """Encoded records, who waits for them, and how far they have come."""

    def __init__(self, created_at: float, timestamp: int) -> None:
        self.created_at = created_at
        self.first_timestamp = self.max_timestamp = timestamp
        self.size, self.count = HEADER_BYTES, 0
        self.sealed = False
        self.sequence = NO_SEQUENCE
        self.failures = 0
        self.in_flight = False
        # An attempt ended in such a way that the batch may be in the log.
        self.uncertain = False
        # Its broker no longer remembers it; what becomes of a later batch will tell.
        self.passed_over = False
        self.done = False
        self._chunks: list[bytes] = []
        self._claims: list[tuple[DeliveryOutcome, int]] = []

    def add(
        self,
        timestamp: int,
        key: bytes | None,
        value: bytes | None,
        headers: Headers,
        outcome: DeliveryOutcome,
    ) -> int:
        """Add a record, and return its size."""
        chunk = encode_record(self.count, timestamp - self.first_timestamp, key, value, headers)
        return self._add(chunk, 1, timestamp, outcome)

    def add_run(self, timestamp: int, run: RecordRun, outcome: DeliveryOutcome) -> int:
        delta = timestamp - self.first_timestamp
        chunk = encode_records(run.keys, run.values, run.value_sizes, self.count, delta, run.trim)
        return self._add(chunk, len(run.values), timestamp, outcome)

    def _add(self, chunk: bytes, count: int, timestamp: int, outcome: DeliveryOutcome) -> int:
        self._chunks.append(chunk)
        self._claims.append((outcome, count))
        self.size += len(chunk)
        self.count += count
        if timestamp > self.max_timestamp:
            self.max_timestamp = timestamp
        return len(chunk)

    def encode(
        self,
        codec: int = 0,
        level: int | None = None,
        producer_id: int = -1,
        epoch: int = -1,
        transactional: bool = False,
    ) -> bytes:
        return build_batch(
            b"".join(self._chunks),
            self.count,
            first_timestamp=self.first_timestamp,
            max_timestamp=self.max_timestamp,
            codec=codec,
            level=level,
            producer_id=producer_id,
            producer_epoch=epoch,
            base_sequence=self.sequence,
            transactional=transactional,
        )

    def split(self, limit: int) -> list["ProducerBatch"]:
        """Share the records out, in order, among batches of about `limit` bytes at most."""
        pieces: list[ProducerBatch] = []
        outcomes: Iterator[DeliveryOutcome] = chain.from_iterable(
            repeat(*claim) for claim in self._claims
        )
        for index, timestamp, key, value, headers in decode_records(self.encode()):
            if not pieces or pieces[-1].size + record_size(key, value, headers) > limit:
                pieces.append(ProducerBatch(self.created_at, timestamp))
                pieces[-1].sealed = True
                if self.sequence != NO_SEQUENCE:
                    pieces[-1].sequence = next_sequence(self.sequence, index)
            pieces[-1].add(timestamp, key, value, headers, next(outcomes))
        self._claims = []
        return pieces

    def succeed(self, partition: TopicPartition, base_offset: int, append_time_ms: int) -> None:
        offset = base_offset
        for outcome, count in self._claims:
            outcome._succeed(count, partition, offset if base_offset >= 0 else -1, append_time_ms)
            offset += count

    def fail(self, error: KcliError, unheard: Unheard | None) -> None:
        for outcome, count in self._claims:
            outcome._fail(count, error, unheard)
        self._claims = []  # An outcome that no one else holds must end now, to count as unheard.


def next_sequence(sequence: int, count: int) -> int:
    return (sequence + count) & 0x7FFF_FFFF
