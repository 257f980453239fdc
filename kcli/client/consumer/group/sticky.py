"""The cooperative-sticky assignor: even shares, with as few partitions moved as may be."""

from collections.abc import Iterable, Mapping

from kcli.client.consumer.group.assignors import Assignment, Member
from kcli.common.topic_partition import TopicPartition


def assign_sticky(members: Iterable[Member], counts: Mapping[str, int]) -> Assignment:
    """A partition that changes hands goes to nobody, until its holder lets go and joins again."""
    ordered = sorted(members, key=lambda member: (-member.generation_id, member.id))
    readers = {topic: [m.id for m in ordered if topic in m.topics] for topic in counts}
    shares: Assignment = {member.id: [] for member in ordered}
    placed: set[TopicPartition] = set()
    for member in ordered:  # Of two claims, that of the later generation stands.
        for partition in sorted(set(member.owned) - placed):
            topic, index = partition
            if topic in member.topics and 0 <= index < counts.get(topic, 0):
                shares[member.id].append(partition)
                placed.add(partition)
    # Topics with few readers go first, while those readers still have room.
    for topic in sorted(filter(readers.get, counts), key=lambda name: (len(readers[name]), name)):
        for index in range(counts[topic]):
            if (partition := TopicPartition(topic, index)) not in placed:
                shares[_lightest(readers[topic], shares)].append(partition)
    while _move_one(shares, readers):
        pass
    claimed = {partition for member in ordered for partition in member.owned}
    for member in ordered:
        own = set(member.owned)
        shares[member.id] = sorted(p for p in shares[member.id] if p in own or p not in claimed)
    return shares


def _lightest(member_ids: list[str], shares: Assignment) -> str:
    return min(member_ids, key=lambda member_id: len(shares[member_id]))


def _move_one(shares: Assignment, readers: Mapping[str, list[str]]) -> bool:
    """Even out two shares by one partition. A share's last ones are those that it never held."""
    least = min(map(len, shares.values()), default=0)
    for share in sorted(shares.values(), key=len, reverse=True):
        if len(share) <= least + 1:
            break
        tried: set[str] = set()
        for index in reversed(range(len(share))):
            if (topic := share[index].topic) not in tried:
                tried.add(topic)
                taker = shares[_lightest(readers[topic], shares)]
                if len(taker) + 1 < len(share):
                    taker.append(share.pop(index))
                    return True
    return False
