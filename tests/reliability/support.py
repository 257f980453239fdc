"""A cluster with work under way, which a fault must leave whole."""

from kio.schema.errors import ErrorCode

from tests.broker.cleaning.support import EAGER, PROMPTLY_COMPACTED
from tests.broker.transactions.support import Session, read_committed, settled
from tests.support.tools import wait_for
from tests.support.wire.batches import batch
from tests.support.wire.broker import Broker

SETTINGS = EAGER | {
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.min.session.timeout.ms": 0,
}


def connect(cluster):
    return Broker(cluster.bootstrap.split(",")[0])


class Work:
    """Acknowledged records, a committed offset, an open transaction and a compacted topic."""

    def __init__(self, cluster, brokers):
        self._cluster, self._brokers = cluster, brokers
        with connect(cluster) as broker:
            self.records = broker.create(replication_factor=brokers)
            self.ledger = broker.create(replication_factor=brokers)
            self.table = broker.create(replication_factor=brokers, configs=PROMPTLY_COMPACTED)
            self.session = Session(broker).init(timeout=600)
            self.session.write(self.ledger, b"open")
            with broker.leader(self.records) as leader:
                leader.append(self.records, batch(b"before"))
            with broker.coordinator("work") as coordinator:
                coordinator.commit("work", self.records, 1)

    def check_healed(self):
        """Nothing is lost, and each kind of work goes on."""
        wait_for(lambda: self._cluster.status()["under_replicated"] == [])
        with connect(self._cluster) as broker:
            self.session.broker = broker
            self.session.end(commit=True)
            wait_for(lambda: read_committed(broker, self.ledger) == [b"open"])
            with broker.coordinator("work") as coordinator:
                assert coordinator.committed("work", self.records).committed_offset == 1
                coordinator.commit("work", self.records, 2)
            with broker.leader(self.records) as leader:
                leader.append(self.records, batch(b"after"))
                stored = leader.values(self.records)
                assert (stored[0], stored[-1]) == (b"before", b"after")
                assert len(set(stored)) == len(stored)
            with broker.leader(self.table) as leader:
                leader.append(self.table, batch(b"old", b"new", key=b"key"))
                wait_for(lambda: leader.values(self.table) == [b"new"])
            fresh = broker.create(replication_factor=self._brokers)
            with broker.leader(fresh) as leader:
                assert (
                    settled(lambda: leader.produce(fresh, batch(b"a")).error_code) == ErrorCode.none
                )
