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


def assign_sticky(members: Iterable[MemberSubscription], counts: Mapping[str, int]) -> Assignment:
    """Even out the members, and move as few partitions as may be (KIP-429).

    A partition that changes hands goes to nobody, until its holder lets go and joins again.
    """
    ordered = sorted(members, key=lambda member: (-member.generation_id, member.id))
    readers = {topic: [m.id for m in ordered if topic in m.topics] for topic in counts}
    assignment: Assignment = {member.id: [] for member in ordered}
    placed: set[TopicPartition] = set()
    for member in ordered:  # Of two claims, that of the later generation stands.
        for partition in sorted(set(member.owned) - placed):
            topic, index = partition
            if topic in member.topics and 0 <= index < counts.get(topic, 0):
                assignment[member.id].append(partition)
                placed.add(partition)
    # Topics with few readers go first, while those readers still have room.
    for topic in sorted(filter(readers.get, counts), key=lambda name: (len(readers[name]), name)):
        for index in range(counts[topic]):
            if (partition := TopicPartition(topic, index)) not in placed:
                assignment[_lightest(readers[topic], assignment)].append(partition)
    while _move_one(assignment, readers):
        pass
    claimed = {partition for member in ordered for partition in member.owned}
    for member in ordered:
        own = set(member.owned)
        assignment[member.id] = sorted(
            p for p in assignment[member.id] if p in own or p not in claimed
        )
    return assignment


def _lightest(member_ids: list[str], assignment: Assignment) -> str:
    return min(member_ids, key=lambda member_id: len(assignment[member_id]))


def _move_one(assignment: Assignment, readers: Mapping[str, list[str]]) -> bool:
    """Even out two members by one partition. A member's last ones are those that it never held."""
    least = min(map(len, assignment.values()), default=0)
    for assigned in sorted(assignment.values(), key=len, reverse=True):
        if len(assigned) <= least + 1:
            break
        tried: set[str] = set()
        for index in reversed(range(len(assigned))):
            if (topic := assigned[index].topic) not in tried:
                tried.add(topic)
                taker = assignment[_lightest(readers[topic], assignment)]
                if len(taker) + 1 < len(assigned):
                    taker.append(assigned.pop(index))
                    return True
    return False


COOPERATIVE = "cooperative-sticky"
ASSIGNORS: dict[str, Assignor] = {
    "range": assign_ranges,
    "roundrobin": assign_round_robin,
    COOPERATIVE: assign_sticky,
}
