"""Reading the time of one record in each of many partitions."""

import time
from collections.abc import Iterator, Mapping

from kcli.client.admin import AdminClient
from kcli.client.admin.session import ask_leaders
from kcli.client.network.fetch import fetch_now
from kcli.client.records.unpacking import AbortFilter, read_records, split_fetched
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.messages.fetch import PartitionData

# A broker sends a larger batch only for the first partition that has any, so it may take turns.
_BYTES_EACH = 16 * 1024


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
        offsets = {partition: positions[partition] for partition in led}
        answers = fetch_now(
            session.brokers,
            leader,
            offsets,
            partition_max_bytes=_BYTES_EACH,
            read_committed=committed,
        )
        return ((partition, part.error_code, part) for partition, part in answers.items())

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
