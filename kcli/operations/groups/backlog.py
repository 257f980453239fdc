"""What a group has still to read, in records and in time."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from kcli.client.admin import AdminClient
from kcli.client.network.list_offsets import EARLIEST, LATEST
from kcli.common.topic_partition import TopicPartition
from kcli.operations.groups.lag import measure_lag
from kcli.operations.groups.record_times import first_times
from kcli.operations.selection import Selection, resolve

# Rates are averages over this long, as groups commit only every few seconds.
WINDOW_S = 30.0
# On a large cluster, the records' times that this does not suffice for are left unknown.
_READING_S = 2.0


class Backlog(NamedTuple):
    """One partition. With no committed `offset`, all of the log is unread.

    `lag` is None if the partition is offline. It is 0 if only transaction markers remain, which
    some clients never commit past. `lag_ms` is the age of the first unread record.
    """

    topic: str
    partition: int
    offset: int | None
    end_offset: int | None
    lag: int | None
    lag_ms: int | None
    consumed_per_s: float | None
    produced_per_s: float | None
    catch_up_s: float | None


class GroupBacklog(NamedTuple):
    """The sums over a group's partitions, and the greatest of their times."""

    group: str
    state: str
    member_count: int
    lag: int | None
    lag_ms: int | None
    consumed_per_s: float | None
    produced_per_s: float | None
    catch_up_s: float | None
    partitions: list[Backlog]


class _LagSample(NamedTuple):
    time_s: float
    position: int
    end: int


class BacklogMeter:
    """Measures one group again and again, and works out rates from how it moves.

    It covers the `selection`, or else the whole of each topic that the group has an offset or an
    assignment in, but for those that `is_excluded`.
    """

    def __init__(
        self,
        admin: AdminClient,
        group: str,
        selection: Selection | None = None,
        is_excluded: Callable[[str], object] = lambda _: False,
    ) -> None:
        self._admin, self._group, self._selection = admin, group, selection
        self._is_excluded = is_excluded
        self._samples: dict[TopicPartition, list[_LagSample]] = {}
        # The time of the first unread record, with the position that it was found from.
        self._times: dict[TopicPartition, tuple[int, int]] = {}
        # Where that record may yet be aborted, so that its time is not kept.
        self._unsettled: set[TopicPartition] = set()

    def measure(self) -> GroupBacklog:
        admin = self._admin
        group = admin.groups.describe([self._group])[self._group]
        known = {row.partition: row.committed for row in measure_lag(admin, [group])[group.group]}
        names = {topic for topic in {p.topic for p in known} if not self._is_excluded(topic)}
        topics = () if self._selection else admin.topics.find(names)
        partitions = resolve(admin, self._selection or dict.fromkeys(topics))
        starts = admin.offsets.at(partitions, EARLIEST).offsets
        ends = admin.offsets.at(partitions, LATEST).offsets
        offsets = {p: committed.offset for p, committed in known.items() if committed}
        now_s = time.monotonic()
        samples = {
            p: _LagSample(now_s, min(end, max(offsets.get(p, 0), starts.get(p) or 0)), end)
            for p, end in ends.items()
            if end is not None
        }
        drained = set(self._read_first_times(samples))
        rows = [self._backlog(p, offsets.get(p), samples.get(p), p in drained) for p in partitions]
        return GroupBacklog(group.group, group.state, len(group.members), *_totals(rows), rows)

    def _read_first_times(
        self, samples: Mapping[TopicPartition, _LagSample]
    ) -> Iterator[TopicPartition]:
        """Learn when the first unread records were written. Yield partitions that have none."""
        self._times = {
            p: t
            for p, t in self._times.items()
            if p in samples and t[0] == samples[p].position and p not in self._unsettled
        }
        behind = {
            p: range(sample.position, sample.end)
            for p, sample in samples.items()
            if sample.position < sample.end and p not in self._times
        }
        found = first_times(self._admin, behind, _READING_S, committed=True)
        self._unsettled = behind.keys() - found.keys()
        found |= first_times(self._admin, {p: behind[p] for p in self._unsettled}, 0)
        for partition, timestamp in found.items():
            if timestamp is None:
                yield partition
            else:
                self._times[partition] = samples[partition].position, timestamp

    def _backlog(
        self,
        partition: TopicPartition,
        offset: int | None,
        sample: _LagSample | None,
        is_drained: bool,
    ) -> Backlog:
        if sample is None:
            return Backlog(*partition, offset, None, None, None, None, None, None)
        lag = 0 if is_drained else sample.end - sample.position
        lag_ms = None if lag else 0
        if lag and (written_ms := self._times.get(partition, (0, -1))[1]) >= 0:
            lag_ms = max(0, time.time_ns() // 1_000_000 - written_ms)
        consumed, produced = self._rates(partition, sample)
        catch_up_s = None if lag else 0.0
        if lag and consumed is not None and produced is not None and consumed > produced:
            catch_up_s = lag / (consumed - produced)
        return Backlog(*partition, offset, sample.end, lag, lag_ms, consumed, produced, catch_up_s)

    def _rates(
        self, partition: TopicPartition, sample: _LagSample
    ) -> tuple[float | None, float | None]:
        samples = self._samples.setdefault(partition, [])
        if samples and (sample.position < samples[-1].position or sample.end < samples[-1].end):
            samples.clear()  # It was reset, or the topic is new.
        samples.append(sample)
        while len(samples) > 2 and sample.time_s - samples[1].time_s >= WINDOW_S:
            del samples[0]
        if not (span_s := sample.time_s - samples[0].time_s):
            return None, None
        return (sample.position - samples[0].position) / span_s, (
            sample.end - samples[0].end
        ) / span_s


def _totals(
    rows: list[Backlog],
) -> tuple[int | None, int | None, float | None, float | None, float | None]:
    """A group's lag, and its time to catch up, are known only if every partition's is."""
    lags = [row.lag for row in rows if row.lag is not None]
    waits = [row.catch_up_s for row in rows if row.catch_up_s is not None]
    consumed = [row.consumed_per_s for row in rows if row.consumed_per_s is not None]
    produced = [row.produced_per_s for row in rows if row.produced_per_s is not None]
    return (
        sum(lags) if rows and len(lags) == len(rows) else None,
        max((row.lag_ms for row in rows if row.lag_ms is not None), default=None),
        sum(consumed) if consumed else None,
        sum(produced) if produced else None,
        max(waits) if rows and len(waits) == len(rows) else None,
    )
