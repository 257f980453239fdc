"""Who should have which partition."""

import heapq
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from kcli.broker.groups.consumer.group import ConsumerGroupMember
from kcli.common.topic_partition import TopicIdPartition

Targets = dict[str, list[TopicIdPartition]]


class SubscribedTopic(NamedTuple):
    """A topic, and the ids of the members that subscribe to it, in order."""

    topic_id: bytes
    partitions: int
    subscribers: tuple[str, ...]


def assign_ranges(
    members: Mapping[str, ConsumerGroupMember], topics: Sequence[SubscribedTopic]
) -> Targets:
    """Cut each topic into runs, so that like topics give a member the same partition numbers."""

    def place(member_id: str) -> tuple[bool, str]:
        # A static member gets a new id when it restarts, and must keep its place.
        instance_id = members[member_id].metadata.instance_id
        return instance_id is None, instance_id or member_id

    targets: Targets = {member_id: [] for member_id in members}
    for topic_id, partitions, subscribers in topics:
        share, extra = divmod(partitions, len(subscribers))
        start = 0
        for rank, member_id in enumerate(sorted(subscribers, key=place)):
            end = start + share + (rank < extra)
            targets[member_id] += [(topic_id, index) for index in range(start, end)]
            start = end
    return targets


def assign_uniformly(
    members: Mapping[str, ConsumerGroupMember], topics: Sequence[SubscribedTopic]
) -> Targets:
    """Even out the members' loads, and move as few partitions as that takes."""
    pools: dict[tuple[str, ...], list[TopicIdPartition]] = {}
    for topic_id, partitions, subscribers in topics:
        pools.setdefault(subscribers, []).extend((topic_id, index) for index in range(partitions))
    shares = _Shares(members, sorted(pools, key=len))
    owners = {each: member.id for member in members.values() for each in member.target}
    unowned = [shares.keep(n, pools[takers], owners) for n, takers in enumerate(shares.takers)]
    for pool, spare in enumerate(unowned):
        shares.deal(pool, spare)
    while shares.move_one():
        pass
    return {
        member_id: [each for share in held.values() for each in share]
        for member_id, held in shares.held.items()
    }


class _Shares:
    """Partitions with the same subscribers are interchangeable, and form a numbered pool."""

    def __init__(
        self, members: Mapping[str, ConsumerGroupMember], takers: list[tuple[str, ...]]
    ) -> None:
        self.takers = takers
        self.held: dict[str, dict[int, list[TopicIdPartition]]] = {id: {} for id in sorted(members)}
        self._loads = dict.fromkeys(self.held, 0)

    def keep(
        self, pool: int, partitions: list[TopicIdPartition], owners: Mapping[TopicIdPartition, str]
    ) -> list[TopicIdPartition]:
        """Leave partitions where they are. Returns those that have no place."""
        takers, unowned = set(self.takers[pool]), []
        # Moves take from the end, and in this order they draw on all topics alike.
        for partition in sorted(partitions, key=lambda each: each[1]):
            if (owner := owners.get(partition, "")) in takers:
                self._give(owner, pool, partition)
            else:
                unowned.append(partition)
        return sorted(unowned)

    def deal(self, pool: int, partitions: list[TopicIdPartition]) -> None:
        queue = sorted((self._loads[member_id], member_id) for member_id in self.takers[pool])
        for partition in partitions:
            load, member_id = queue[0]
            self._give(member_id, pool, partition)
            heapq.heapreplace(queue, (load + 1, member_id))

    def move_one(self) -> bool:
        """Relieve the busiest member for which that evens anything out."""
        load = self._loads.__getitem__
        lightest = [min(takers, key=load) for takers in self.takers]
        for giver in sorted(self.held, key=load, reverse=True):
            pools = [pool for pool, share in self.held[giver].items() if share]
            pool = min(pools, key=lambda pool: load(lightest[pool]), default=None)
            if pool is not None and load(giver) > load(lightest[pool]) + 1:
                self._loads[giver] -= 1
                self._give(lightest[pool], pool, self.held[giver][pool].pop())
                return True
        return False

    def _give(self, member_id: str, pool: int, partition: TopicIdPartition) -> None:
        self.held[member_id].setdefault(pool, []).append(partition)
        self._loads[member_id] += 1


ASSIGNORS: dict[
    str, Callable[[Mapping[str, ConsumerGroupMember], Sequence[SubscribedTopic]], Targets]
] = {
    "uniform": assign_uniformly,
    "range": assign_ranges,
}
