"""Where a new partition's replicas go (KIP-36)."""

from collections import Counter
from itertools import zip_longest

from kcli.metadata.image import MetadataImage
from kcli.metadata.records import BrokerRecord
from kcli.protocol.errors import ErrorCode, KafkaError


class Placer:
    """Spreads each topic's leaders and replicas evenly, and each partition's across racks."""

    def __init__(self, image: MetadataImage) -> None:
        self._image = image
        self._leads = Counter(partition.replicas[0] for partition in image.topics.partitions())

    def place(self, count: int, replication_factor: int) -> list[list[int]]:
        ring = self._ring()
        # As in Kafka, brokers that are down take the replicas that live ones cannot.
        down = [broker for broker in self._image.brokers.values() if broker.fenced]
        if not ring or replication_factor > len(ring) + len(down):
            raise KafkaError(
                ErrorCode.INVALID_REPLICATION_FACTOR,
                f"A replication factor of {replication_factor} needs as many brokers, "
                f"and the cluster has {len(ring) + len(down)} ({len(ring)} running).",
            )
        placed = []
        for first in range(0, count, len(ring)):
            # A full round of the ring is even by symmetry; a partial one must count.
            leaders = ring[: count - first]
            is_partial = len(leaders) < len(ring)
            load = Counter(broker.id for broker in leaders if is_partial)
            for place, leader in enumerate(leaders):
                others = ring[place + 1 :] + ring[:place]
                turn = first // len(ring) % max(1, len(others))  # Spreads a leader's failovers.
                candidates = others[turn:] + others[:turn] + down
                if is_partial:
                    # One that leads later has fewer chances left to follow, so it wins ties.
                    candidates.sort(key=lambda each: each not in leaders[place + 1 :])
                replicas = _choose(leader, candidates, replication_factor, load)
                load.update(replicas[1:] if is_partial else ())
                self._leads[leader.id] += 1
                placed.append(replicas)
        return placed

    def _ring(self) -> list[BrokerRecord]:
        """The live brokers with racks alternating, and those that lead least first."""
        racks: dict[str | None, list[BrokerRecord]] = {}
        for broker in sorted(self._image.brokers.live(), key=lambda each: self._leads[each.id]):
            racks.setdefault(broker.rack, []).append(broker)
        return [broker for row in zip_longest(*racks.values()) for broker in row if broker]


def _choose(
    leader: BrokerRecord, candidates: list[BrokerRecord], count: int, load: Counter[int]
) -> list[int]:
    replicas, racks = [leader.id], Counter([leader.rack])
    while len(replicas) < count:
        best = min(candidates, key=lambda each: (each.fenced, racks[each.rack], load[each.id]))
        candidates = [each for each in candidates if each is not best]
        replicas.append(best.id)
        racks[best.rack] += 1
    return replicas


def check_replicas(image: MetadataImage, replicas: list[int]) -> None:
    """Raise KafkaError unless a user's list can be a partition's replicas."""
    if unknown := [broker for broker in replicas if broker not in image.brokers]:
        known = ", ".join(map(str, sorted(image.brokers)))
        fault = f"names broker {unknown[0]}, which is not registered; the brokers are {known}"
    elif len(set(replicas)) < len(replicas):
        fault = f"names broker {Counter(replicas).most_common(1)[0][0]} more than once"
    elif not replicas:
        fault = "has an empty list of brokers"
    else:
        return
    raise KafkaError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, f"The replica assignment {fault}.")
