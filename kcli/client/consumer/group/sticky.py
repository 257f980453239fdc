"""The cooperative-sticky assignor: even shares, with as few partitions moved as may be."""

from collections.abc import Iterable, Mapping

from kcli.client.consumer.group.assignors import Assignment, MemberSubscription
from kcli.common.topic_partition import TopicPartition


def assign_sticky(members: Iterable[MemberSubscription], counts: Mapping[str, int]) -> Assignment:
    """A partition that changes hands goes to nobody, until its holder lets go and joins again."""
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
