"""Keeps a fetcher for each broker that leads a partition which this one follows."""

from itertools import count

from kcli.broker.lifecycle import BrokerLifecycle
from kcli.broker.network import Connect
from kcli.broker.replication.fetcher import ReplicaFetcher
from kcli.broker.replication.partition import Key, Partition
from kcli.broker.replication.throttle import ReplicationQuota
from kcli.common.clock import Clock
from kcli.config.node import NodeConfig


class ReplicaFetcherManager:
    def __init__(
        self, config: NodeConfig, clock: Clock, connect: Connect, membership: BrokerLifecycle
    ) -> None:
        self.throttle = ReplicationQuota(clock)
        self._config, self._clock, self._connect = config, clock, connect
        self._membership = membership
        self._sequence = count()
        self._by_leader: dict[int, ReplicaFetcher] = {}
        self._leader_epochs: dict[int, int] = {}
        self._leaders: dict[Key, int] = {}

    def follow(self, partition: Partition) -> None:
        leader = partition.state.leader
        self.forget(partition.key)
        if leader not in self._by_leader:
            self._open(leader)
        self._by_leader[leader].follow(partition)
        self._leaders[partition.key] = leader

    def forget(self, key: Key) -> None:
        if (leader := self._leaders.pop(key, None)) is not None:
            self._by_leader[leader].forget(key)

    def tidy(self) -> None:
        """After a change of metadata: drop idle fetchers, and reconnect to restarted leaders."""
        for leader, fetcher in list(self._by_leader.items()):
            partitions = list(fetcher.partitions.values())
            if (
                partitions
                and self._membership.image.brokers[leader].epoch == self._leader_epochs[leader]
            ):
                continue
            del self._by_leader[leader]
            fetcher.close()
            if partitions:
                self._open(leader)
            for partition in partitions:
                self._by_leader[leader].follow(partition)

    def _open(self, leader: int) -> None:
        broker = self._membership.image.brokers[leader]
        endpoint = broker.endpoint(self._config.inter_broker_listener) or broker.endpoints[0]
        link = self._connect((endpoint.host, endpoint.port))
        self._leader_epochs[leader] = broker.epoch
        self._by_leader[leader] = ReplicaFetcher(
            self._config, self._clock, link, self.throttle, self._membership, self._sequence
        )
