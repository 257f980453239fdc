"""The console consumer's bounds and filters, between the consumer and the printing."""

import math
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from kcli.client.admin import AdminClient
from kcli.client.consumer import Consumer
from kcli.client.network.routing import no_such_partition
from kcli.client.offset_ranges import (
    ALL_TIME,
    FilteredBatch,
    OffsetLookup,
    Offsets,
    Window,
    partition_of,
    stop_at,
    tail_starts,
)
from kcli.client.records.reported import ConsumerBatch
from kcli.client.split_properties import split_properties
from kcli.commands.console.silence import Share
from kcli.commands.output.render import warn
from kcli.common.errors import KcliError, did_you_mean
from kcli.common.topic_partition import TopicPartition
from kcli.formats.formatters.filters import Test

# A partition may end in a marker, which wakes no poll.
_END_CHECK_S = 0.02
# With the consumer protocol, a member's first share may be empty and its real one come later.
_EMPTY_SHARE_S = 15


class Bounds(NamedTuple):
    exit_at_end: bool
    tail: int | None
    window: Window


class Reading:
    """Polls as the consumer does, but returns only the records that are wanted.

    A batch may come back empty: its records were read, and passed over.
    """

    def __init__(
        self,
        consumer: Consumer,
        share: Share,
        properties: Mapping[str, str],
        bounds: Bounds,
        tests: list[Test],
    ) -> None:
        self.finished = False
        # What to fail with once finished.
        self.shortfall: KcliError | None = None
        self._properties = properties
        self._consumer, self._share, self._bounds, self._tests = consumer, share, bounds, tests
        if bounds.window != ALL_TIME:
            self._tests = [lambda record: bounds.window.has(record.timestamp), *tests]
        self._by_client = split_properties(properties)
        self._offset_lookup = OffsetLookup(self._by_client.consumer)
        self._ends: Offsets = {}
        self._ends_at = (
            math.inf if bounds.window.until_ms is None else bounds.window.until_ms / 1000
        )
        if bounds.exit_at_end:
            self._ends_at = 0

    def close(self) -> None:
        self._offset_lookup.close()

    def existing(
        self, topic: str | None, matches: Callable[[str], object] | None, partition: int | None
    ) -> list[TopicPartition]:
        """The partitions that the flags name. A topic is neither created nor waited for."""
        with AdminClient(self._by_client.admin) as admin:
            found = admin.topics.find(None if topic is None else [topic])
            if matches is not None:
                found = {name: t for name, t in found.items() if matches(name) and not t.internal}
                if not found:
                    raise KcliError("No topic matches --include.")
            elif not found:
                hint = did_you_mean(topic or "", admin.topics.find())
                raise KcliError(f"Topic {topic!r} does not exist.", hint=hint)
        every = [TopicPartition(t.name, p.partition) for t in found.values() for p in t.partitions]
        if partition is None:
            return every
        if partition >= len(every):
            raise no_such_partition(TopicPartition(every[0].topic, partition), len(every))
        return [every[partition]]

    def assign(self, partitions: list[TopicPartition], start: int | str | None) -> None:
        """Read with no group. With no `start` and no bound, auto.offset.reset decides."""
        consumer, (_, tail, window) = self._consumer, self._bounds
        ends, starts = self._offset_lookup.ends(partitions), {}
        if isinstance(start, int):
            # Out of range, auto.offset.reset would go to the beginning and print it all.
            starts = {partition: min(start, ends[partition]) for partition in partitions}
            if start > (end := ends[partitions[0]]):
                warn(f"Offset {start} is past the end of {partitions[0]}, so {end} is used.")
        elif start == "latest":
            starts = ends
        elif start == "earliest" or tail is not None or window.from_ms is not None:
            starts = self._offset_lookup.starts(ends, window.from_ms)
        if tail is not None:
            starts = tail_starts(consumer, starts, ends, tail, window)
        consumer.assign(partitions)
        for partition, offset in starts.items():
            consumer.seek(partition, offset)
        if time.time() >= self._ends_at:
            self._fix_ends(ends)

    def poll_batches(
        self, timeout_s: float, *, max_records: int | None = None
    ) -> list[ConsumerBatch]:
        if self.finished:
            return []
        is_ending = time.time() >= self._ends_at
        wait_s = min(timeout_s, _END_CHECK_S) if is_ending else timeout_s
        most = None if self._tests else max_records
        batches = self._consumer.poll_batches(wait_s, max_records=most)
        try:
            if is_ending:
                batches = self._end(batches)
        except BaseException:
            for batch in reversed(batches):  # So that a group does not commit them.
                self._consumer.seek(partition_of(batch), batch.offsets[0])
            raise
        return self._pick(batches, max_records) if self._tests else batches

    def _fix_ends(self, ends: Offsets) -> None:
        if self._consumer._settings.read_committed:
            from kcli.commands.console.open_transactions import committed_ends

            ends, shortfall = committed_ends(self._properties, ends)
            self.shortfall = self.shortfall or shortfall
        self._ends |= ends

    def _end(self, batches: list[ConsumerBatch]) -> list[ConsumerBatch]:
        consumer, held = self._consumer, self._consumer.assignment()
        if new := [partition for partition in held if partition not in self._ends]:
            self._fix_ends(self._offset_lookup.ends(new))
        batches = stop_at(consumer, batches, self._ends)
        done = [p for p, position in consumer.positions().items() if position >= self._ends[p]]
        if done:
            consumer.pause(*done)
        if (since := self._share.since) is not None and len(done) == len(held):
            self.finished = bool(held) or time.monotonic() >= since + _EMPTY_SHARE_S
            if self.finished and not held:
                self._share.warn_of_none()
        return batches

    def _pick(self, batches: list[ConsumerBatch], most: int | None) -> list[ConsumerBatch]:
        """Whatever is not looked at is put back, so that a group does not commit it."""
        picked: list[ConsumerBatch] = []
        unseen: Offsets = {}
        room = math.inf if most is None else most
        try:
            for batch in batches:
                if not room:
                    unseen.setdefault(partition_of(batch), batch.offsets[0])
                    continue
                records = batch.records()
                for test in self._tests:
                    records = list(filter(test, records))
                if len(records) >= room:
                    del records[int(room) :]
                    unseen[partition_of(batch)] = records[-1].offset + 1
                room -= len(records)
                picked.append(FilteredBatch(batch, records))
        except BaseException:
            unseen = {partition_of(batch): batch.offsets[0] for batch in reversed(batches)}
            raise
        finally:
            for partition, offset in unseen.items():
                self._consumer.seek(partition, offset)
        return picked
