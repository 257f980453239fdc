"""Where partitions start and end, and which offset a time falls on."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from kcli.client.admin.session import AdminSession, by_leader, is_transient, refusal
from kcli.client.network.list_offsets import EARLIEST, LATEST, MAX_TIMESTAMP, list_offsets
from kcli.client.types import name_some
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError

_NAMED_TIMES = {"earliest": EARLIEST, "latest": LATEST, "max-timestamp": MAX_TIMESTAMP}

Time = int | Literal["earliest", "latest", "max-timestamp"]


class Lookup(NamedTuple):
    """Each partition is in one of the two. An offset is None if no record fits the time."""

    offsets: dict[TopicPartition, int | None]
    failures: dict[TopicPartition, KafkaError]


class Offsets:
    def __init__(self, session: AdminSession) -> None:
        self._session, self._brokers = session, session.brokers

    def at(self, partitions: Collection[TopicPartition], time: Time) -> Lookup:
        """Find the first offsets at or after a time in milliseconds, or one of the named times.

        A partition that does not exist, or has no leader, fails at once and alone.
        """
        if not isinstance(time, int) and time not in _NAMED_TIMES:
            raise ValueError(f"A time is milliseconds, or {', '.join(_NAMED_TIMES)}; not {time!r}")
        time_ms = time if isinstance(time, int) else _NAMED_TIMES[time]
        lookup = Lookup({}, {})
        self._session.retry(lambda: self._attempt(partitions, time_ms, lookup))
        return lookup

    def all_at(
        self, partitions: Collection[TopicPartition], time: Time
    ) -> dict[TopicPartition, int | None]:
        """Like `at`, but raise an error that names the partitions that failed."""
        offsets, failures = self.at(partitions, time)
        if not failures:
            return offsets
        first, *others = sorted(failures)
        alike = [other for other in others if failures[other].code == failures[first].code]
        also = f"; likewise {name_some(alike)}" if alike else ""
        raise KafkaError(failures[first].code, failures[first].message + also)

    def _attempt(self, partitions: Collection[TopicPartition], time: int, lookup: Lookup) -> None:
        pending = [p for p in partitions if p not in lookup.offsets and p not in lookup.failures]
        setback = None
        for leader, led in by_leader(self._session, pending, lookup.failures).items():
            try:
                self._ask(leader, led, time, lookup)
            except KcliError as error:
                if not is_transient(error):
                    raise
                setback = error
        if setback:
            raise setback

    def _ask(self, leader: int, led: list[TopicPartition], time: int, lookup: Lookup) -> None:
        times, timeout_ms = dict.fromkeys(led, time), self._session.timeout_ms
        answers = list_offsets(self._brokers, leader, times, timeout_ms=timeout_ms)
        for partition, code, offset in answers:
            if not code:
                lookup.offsets[partition] = offset if offset >= 0 else None
            elif not ErrorCode(code).retriable:
                lookup.failures[partition] = refusal(code, None, f"read partition {partition}")
        if late := [p for p in led if p not in lookup.offsets and p not in lookup.failures]:
            message = f"Broker {leader} is not ready to lead {name_some(late)}"
            raise KafkaError(ErrorCode.LEADER_NOT_AVAILABLE, message)
