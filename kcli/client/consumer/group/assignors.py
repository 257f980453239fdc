"""How a group's leader assigns partitions. Range and round-robin give the results of Java's."""

from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import cycle
from typing import NamedTuple

from kcli.common.topic_partition import TopicPartition


class MemberSubscription(NamedTuple):
    id: str
    instance_id: str | None
    topics: Collection[str]
    # What it still holds, as of which generation.
    owned: Collection[TopicPartition] = ()
    generation_id: int = -1


Assignment = dict[str, list[TopicPartition]]
# It is given the partition count of each topic that exists, and returns partitions by member id.
Assignor = Callable[[Iterable[MemberSubscription], Mapping[str, int]], Assignment]


def assign_ranges(members: Iterable[MemberSubscription], counts: Mapping[str, int]) -> Assignment:
    """Cut each topic into one range for each of its readers. The first ones get what is over."""
    ordered = _in_order(members)
    assignment: Assignment = {member.id: [] for member in ordered}
    for topic, count in sorted(counts.items()):
        readers = [member for member in ordered if topic in member.topics]
        start = 0
        for index, member in enumerate(readers):
            stop = start + count // len(readers) + (index < count % len(readers))
            assignment[member.id] += (TopicPartition(topic, p) for p in range(start, stop))
            start = stop
    return assignment


def assign_round_robin(
    members: Iterable[MemberSubscription], counts: Mapping[str, int]
) -> Assignment:
    """Deal out all partitions like cards, passing over members that do not read the topic."""
    ordered = _in_order(members)
    assignment: Assignment = {member.id: [] for member in ordered}
    turns = cycle(ordered)
    for topic, count in sorted(counts.items()):
        if any(topic in member.topics for member in ordered):
            for partition in range(count):
                member = next(member for member in turns if topic in member.topics)
                assignment[member.id].append(TopicPartition(topic, partition))
    return assignment


def _in_order(members: Iterable[MemberSubscription]) -> list[MemberSubscription]:
    """Static members go by their own names, so that a restart gives each the same partitions."""
    return sorted(members, key=lambda m: (m.instance_id is None, m.instance_id or m.id))


def _assign_sticky(members: Iterable[MemberSubscription], counts: Mapping[str, int]) -> Assignment:
    from kcli.client.consumer.group.sticky import (
        assign_sticky,  # Only some groups' leaders need it.
    )

    return assign_sticky(members, counts)


COOPERATIVE = "cooperative-sticky"
ASSIGNORS: dict[str, Assignor] = {
    "range": assign_ranges,
    "roundrobin": assign_round_robin,
    COOPERATIVE: _assign_sticky,
}
