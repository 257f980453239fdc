"""Propose where partitions should live."""

from collections import Counter
from collections.abc import Mapping, Sequence

from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError


def propose(
    current: Mapping[TopicPartition, Sequence[int]], racks: Mapping[int, str | None]
) -> dict[TopicPartition, list[int]]:
    """Spread leaders and replicas evenly over the given brokers, and each partition over racks.

    A partition keeps its number of replicas. The same input always gives the same proposal, and
    among equally good brokers one that already has the partition wins.
    """
    for partition, replicas in sorted(current.items()):
        if len(replicas) > len(racks):
            message = f"{partition} has a replication factor of {len(replicas)}, "
            message += f"which is more than the {len(racks)} listed to hold it"
            raise KafkaError(ErrorCode.INVALID_REPLICATION_FACTOR, message)
    leaders = _leaders(current, sorted(racks))
    load = Counter(leaders.values())
    proposal = {}
    for partition, replicas in sorted(current.items()):
        chosen = proposal[partition] = [leaders[partition]]
        while len(chosen) < len(replicas):
            in_rack = Counter(racks[broker] for broker in chosen)
            *_, follower = min(
                (in_rack[racks[b]], load[b], b not in replicas, b) for b in racks if b not in chosen
            )
            chosen.append(follower)
            load[follower] += 1
    _even_out(proposal, racks, load)
    return proposal


def _leaders(
    current: Mapping[TopicPartition, Sequence[int]], brokers: list[int]
) -> dict[TopicPartition, int]:
    leads: Counter[int] = Counter()
    leaders = {}
    for partition, replicas in sorted(current.items()):
        *_, leader = min((leads[b], b != replicas[0], b not in replicas, b) for b in brokers)
        leaders[partition] = leader
        leads[leader] += 1
    return leaders


def _even_out(
    proposal: dict[TopicPartition, list[int]], racks: Mapping[int, str | None], load: Counter[int]
) -> None:
    """Choosing one at a time can leave a broker short at the end; hand it followers of its rack."""
    for replicas in proposal.values():
        for position, follower in enumerate(replicas[1:], 1):
            others = [b for b in racks if b not in replicas and racks[b] == racks[follower]]
            lightest = min(others, key=load.__getitem__, default=follower)
            if load[follower] > load[lightest] + 1:
                replicas[position] = lightest
                load.update({follower: -1, lightest: 1})
