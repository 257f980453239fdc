"""Reading the time of one record in each of many partitions."""

import time
from collections.abc import Iterator, Mapping

from kcli.client.admin import AdminClient
from kcli.client.admin.leaders import ask_leaders
from kcli.client.records.unpacking import AbortFilter, read_records, split_fetched
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.messages.fetch import FetchPartition, FetchRequest, FetchTopic, PartitionData

# A broker sends a larger batch only for the first partition that has any, so it may take turns.
_BYTES_EACH = 16 * 1024
_BY_NAME = (4, 12)


def first_times(
    admin: AdminClient,
    spans: Mapping[TopicPartition, range],
    timeout_s: float,
    *,
    committed: bool = False,
) -> dict[TopicPartition, int | None]:
    """The timestamp of the first record in each span of offsets, or None if it has no record.

    The longest spans are read first. Those that cannot be read in time are left out. With
    `committed`, aborted records do not count, and an open transaction leaves its span out.
    """
    session, deadline = admin.session, time.monotonic() + timeout_s
    positions = {p: spans[p].start for p in sorted(spans, key=lambda p: -len(spans[p]))}
    found: dict[TopicPartition, int | None] = {}

    def ask(
        leader: int, led: list[TopicPartition]
    ) -> Iterator[tuple[TopicPartition, int, PartitionData]]:
        request = _request({partition: positions[partition] for partition in led}, committed)
        for topic in session.brokers.call(leader, request, _BY_NAME).responses:
            for part in topic.partitions:
                partition = TopicPartition(topic.topic, part.partition_index)
                yield partition, part.error_code, part

    while positions:
        fetched, _ = ask_leaders(session, positions, ask, "read")
        scanned = {p: _scan(p, part, positions[p]) for p, part in fetched.items()}
        before, positions = positions, {}
        for partition, (offset, timestamp) in scanned.items():
            if offset >= spans[partition].stop:
                found[partition] = None
            elif timestamp is not None:
                found[partition] = timestamp
            else:
                positions[partition] = offset
        if positions == before or time.monotonic() > deadline:
            break
    return found


def _request(positions: Mapping[TopicPartition, int], committed: bool) -> FetchRequest:
    topics = [
        FetchTopic(
            topic=name,
            partitions=[
                FetchPartition(
                    partition=index,
                    fetch_offset=positions[TopicPartition(name, index)],
                    partition_max_bytes=_BYTES_EACH,
                )
                for index in indexes
            ],
        )
        for name, indexes in by_topic(positions).items()
    ]
    return FetchRequest(max_wait_ms=0, min_bytes=0, isolation_level=int(committed), topics=topics)


def _scan(partition: TopicPartition, part: PartitionData, offset: int) -> tuple[int, int | None]:
    """The offset and time of the first record from `offset` on, or else where to look next."""
    aborts = AbortFilter(partition, part.aborted_transactions or ())
    for header, batch in split_fetched(part.records or b"", check_crcs=False):
        has_records = aborts.has_records(header, batch)
        for record in read_records(partition, header, batch) if has_records else ():
            if record.offset >= offset:
                return record.offset, record.timestamp
        offset = max(offset, header.end_offset)
    return offset, None
