"""How far groups are behind."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from kcli.client.admin import AdminClient
from kcli.client.admin.group_offsets import Committed
from kcli.client.admin.groups import GroupDescription, Member
from kcli.client.network.list_offsets import LATEST
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import KafkaError


class PartitionLag(NamedTuple):
    """`failure` says why the end of the partition is not known."""

    partition: TopicPartition
    member: Member | None
    committed: Committed | None
    end_offset: int | None
    failure: KafkaError | None

    @property
    def lag(self) -> int | None:
        if self.committed is None or self.end_offset is None:
            return None
        return self.end_offset - self.committed.offset


def measure_lag(
    admin: AdminClient, groups: Collection[GroupDescription]
) -> dict[str, list[PartitionLag]]:
    """Each group's partitions: those of its busiest members first, and last those of none."""
    committed = admin.group_offsets.fetch([group.group for group in groups])
    owners = {group.group: list(_owners(group, committed[group.group])) for group in groups}
    # Ends are read after commits, so that no lag comes out below zero.
    ends, failures = admin.offsets.at({p for pairs in owners.values() for p, _ in pairs}, LATEST)
    return {
        group: [
            PartitionLag(p, member, committed[group].get(p), ends.get(p), failures.get(p))
            for p, member in pairs
        ]
        for group, pairs in owners.items()
    }


def _owners(
    group: GroupDescription, committed: Mapping[TopicPartition, Committed]
) -> Iterator[tuple[TopicPartition, Member | None]]:
    for member in sorted(group.members, key=lambda m: (-len(m.assignment), m.assignment)):
        yield from ((partition, member) for partition in member.assignment)
    assigned = {partition for member in group.members for partition in member.assignment}
    yield from ((partition, None) for partition in committed if partition not in assigned)
