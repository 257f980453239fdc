"""Fetches the records of a topic that a query can use, in order, some thousands at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from kcli.client.consumer import Consumer
from kcli.client.offset_ranges import ALL_TIME, FilteredBatch, OffsetLookup, RangeScan, Window
from kcli.client.records.reported import ConsumerBatch, ConsumerRecord
from kcli.common.topic_partition import TopicPartition
from kcli.pipeline.kafka import Kafka

EVERY = range(1 << 63)
Spans = dict[TopicPartition, range]
_FIRST_CHUNK_RECORDS = 1000
_CHUNK_RECORDS = 30_000
_CHUNK_BYTES = 8 << 20
# No fetch waits for more, and none skips what retention has removed meanwhile.
_SETTINGS = {"enable.auto.commit": "false", "auto.offset.reset": "none", "fetch.max.wait.ms": "0"}


@dataclass(frozen=True)
class Selection:
    """`partitions` and `offsets` each hold sets of numbers, and a record's must be in them all."""

    partitions: tuple[Sequence[int], ...] = ()
    offsets: range = EVERY
    window: Window = ALL_TIME
    limit: int | None = None


class Chunk:
    def __init__(self) -> None:
        self.batches: list[ConsumerBatch] = []
        self.values: list[bytes | None] = []

    @cached_property
    def records(self) -> list[ConsumerRecord]:
        """They take several times as long to decode as their values."""
        return list(chain.from_iterable(batch.records() for batch in self.batches))


def find_spans(kafka: Kafka, topic: str, selection: Selection) -> Spans:
    """Those that are not empty."""
    numbers = sorted(each.partition for each in kafka.admin.topics.find([topic])[topic].partitions)
    wanted = [n for n in numbers if all(n in allowed for allowed in selection.partitions)]
    offset_lookup = OffsetLookup(kafka.properties)
    try:
        ends = offset_lookup.ends([TopicPartition(topic, number) for number in wanted])
        # Times need not rise with offsets, so only the start of a window spares any fetching.
        from_ms = selection.window.from_ms
        starts = offset_lookup.starts(ends, from_ms if from_ms and from_ms > 0 else None)
    finally:
        offset_lookup.close()
    offsets = selection.offsets
    spans = {p: range(max(starts[p], offsets.start), min(ends[p], offsets.stop)) for p in ends}
    return {partition: span for partition, span in spans.items() if span}


def chunks(kafka: Kafka, spans: Spans, selection: Selection) -> Iterator[Chunk]:
    """The first is small, as it is read before anything is known of the topic."""
    chunk, size, most = Chunk(), 0, _FIRST_CHUNK_RECORDS
    for batch in _batches(kafka, spans, selection):
        values = batch.values()
        chunk.batches.append(batch)
        chunk.values += values
        size += sum(map(len, filter(None, values)))
        if len(chunk.values) >= most or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size, most = Chunk(), 0, _CHUNK_RECORDS
    if chunk.values:
        yield chunk


def _batches(kafka: Kafka, spans: Spans, selection: Selection) -> Iterator[ConsumerBatch]:
    window, left = selection.window, EVERY.stop if selection.limit is None else selection.limit
    with Consumer(kafka.properties | _SETTINGS) as consumer:
        for partition, span in spans.items():
            scan = RangeScan(consumer, {partition: span.start}, {partition: span.stop})
            while left and not scan.finished:
                for batch in scan.poll(_CHUNK_RECORDS):
                    if window != ALL_TIME or len(batch) > left:
                        records = [r for r in batch.records() if window.has(r.timestamp)]
                        batch = FilteredBatch(batch, records[:left])
                    if left and batch.offsets:
                        left -= len(batch)
                        yield batch
