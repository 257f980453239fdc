"""Where partitions start and end, and which offset a time falls on."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from kcli.client.admin.leaders import by_leader
from kcli.client.admin.session import AdminSession, is_transient, refusal
from kcli.client.network.connection import ANY_VERSION
from kcli.client.types import name_some
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.list_offsets import (
    ListOffsetsPartition,
    ListOffsetsRequest,
    ListOffsetsTopic,
)

LATEST = -1
EARLIEST = -2
MAX_TIMESTAMP = -3
EARLIEST_LOCAL = -4
LATEST_TIERED = -5
EARLIEST_PENDING_UPLOAD = -6

# An older broker would read these as ordinary times.
_FIRST_VERSION = {
    MAX_TIMESTAMP: 7,
    EARLIEST_LOCAL: 8,
    LATEST_TIERED: 9,
    EARLIEST_PENDING_UPLOAD: 11,
}
_CONSUMER = -1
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
        topics = [
            ListOffsetsTopic(
                name=name,
                partitions=[
                    ListOffsetsPartition(partition_index=i, timestamp=time) for i in indexes
                ],
            )
            for name, indexes in by_topic(led).items()
        ]
        timeout_ms = self._session.timeout_ms
        request = ListOffsetsRequest(replica_id=_CONSUMER, topics=topics, timeout_ms=timeout_ms)
        response = self._brokers.call(
            leader, request, (_FIRST_VERSION.get(time, 1), ANY_VERSION[1])
        )
        for topic in response.topics:
            for result in topic.partitions:
                partition = TopicPartition(topic.name, result.partition_index)
                if not (code := result.error_code):
                    lookup.offsets[partition] = result.offset if result.offset >= 0 else None
                elif not ErrorCode(code).retriable:
                    lookup.failures[partition] = refusal(code, None, f"read partition {partition}")
        if late := [p for p in led if p not in lookup.offsets and p not in lookup.failures]:
            message = f"Broker {leader} is not ready to lead {name_some(late)}"
            raise KafkaError(ErrorCode.LEADER_NOT_AVAILABLE, message)
