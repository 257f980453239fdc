"""One run: load and faults for a while, then a check of what each replica holds."""

import faulthandler
import shutil
import time
from random import Random

from confluent_kafka.admin import AdminClient

from kcli.testing import KafkaCluster
from tests.soak import ledger
from tests.soak.churn import Churn, create
from tests.soak.clients import PARTITIONS, PATIENCE_S, settings
from tests.soak.copier import Supervisor
from tests.soak.faults import BROKERS, SURVIVORS, Faults, status
from tests.soak.gauges import Gauges
from tests.support.tools import wait_for

# Whatever takes hours or days by default happens here many times in a run.
SETTINGS = {
    "auto.create.topics.enable": False,
    "log.retention.check.interval.ms": 2000,
    "log.cleaner.backoff.ms": 2000,
    "log.segment.delete.delay.ms": 1000,
    "leader.imbalance.check.interval.seconds": 5,
    "metadata.log.max.record.bytes.between.snapshots": 32_768,
    "offsets.topic.num.partitions": 3,
    "offsets.retention.minutes": 3,
    "offsets.retention.check.interval.ms": 10_000,
    "producer.id.expiration.ms": 180_000,
    "transaction.state.log.num.partitions": 3,
}
# The survivors are not ended after this, or after a third of a short run. It is early because
# a broker's memory takes a quarter of an hour to settle.
SPARED_AFTER_S = 300


class Soak:
    def __init__(self, cluster, seed, say):
        self._cluster, self._random, self._say = cluster, Random(seed), say
        bootstrap = cluster.bootstrap_servers
        admin = AdminClient(settings(bootstrap))
        for name, configs in ledger.TOPICS.items():
            create(admin, name, configs)
        self.writer, self.copier = ledger.Writer(bootstrap), Supervisor(bootstrap, seed)
        self.auditors = [ledger.Auditor(bootstrap, each) for each in ("classic", "consumer")]
        self.churn = Churn(bootstrap)
        self._workers = [self.writer, self.churn, self.copier, *self.auditors]
        self.faults, self.gauges = Faults(cluster, self._random, say), None

    def run(self, seconds):
        for worker in self._workers:
            worker.start()
        try:
            self._await_progress()
            self._torment(seconds)
            self._drain()
        finally:
            for worker in self._workers:
                worker.ask_to_end()
            self.copier.join()
        self._check_each_replica()

    def _torment(self, seconds):
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            if self.gauges is None and elapsed > min(seconds / 3, SPARED_AFTER_S):
                self.gauges = Gauges(self._cluster)
            self.faults.strike(spared=SURVIVORS if self.gauges else ())
            time.sleep(self._random.choice([0, 0.5, 2, 5, 8]) * min(1, seconds / 60))
            self._cluster.start()
            if self._random.random() < 0.25:
                continue  # The next fault meets a cluster that is still recovering.
            self._await_progress()
            time.sleep(self._random.uniform(0, 8) * min(1, seconds / 600))
            if self.gauges:
                self.gauges.sample()

    def _await(self, what, condition):
        def is_met():
            for worker in self._workers:
                worker.check()
            return condition()

        try:
            wait_for(is_met, PATIENCE_S)
        except AssertionError as error:
            faulthandler.dump_traceback(2)  # Where each worker is stuck.
            error.add_note(f"while waiting for {what}: {self.summary()}")
            raise

    def _await_progress(self):
        sent = self.writer.sent
        self._await("new records to go all the way", lambda: self._audited() > sent)

    def _audited(self):
        return min(count for auditor in self.auditors for count in auditor.counts)

    def _drain(self):
        self.writer.end()
        self.churn.end()
        self._await("the last records", lambda: self._audited() >= self.writer.sent)
        for worker in self._workers:
            worker.end()
        assert set(self.writer.acknowledged.values()) == {self.writer.sent}
        for auditor in self.auditors:
            assert auditor.counts == [self.writer.sent for _ in PARTITIONS]

    def _check_each_replica(self):
        """A broker that is left alone leads everything, so a reader sees its own copies."""
        cluster = self._cluster
        for broker in BROKERS:
            self._await("every replica", lambda: status(cluster)["under_replicated"] == [])
            for other in set(BROKERS) - {broker}:
                cluster.stop(other)
            ledger.check_stored(cluster.bootstrap_servers, self.writer.sent)
            cluster.start()
        for folder in cluster.folder.glob("data-*"):
            self._await("deleted topics to go", lambda f=folder: not list(f.glob("churn-*")))

    def summary(self):
        return {
            "records acknowledged": self.writer.acknowledged.total(),
            "numbers sent, and audited": (self.writer.sent, [a.counts for a in self.auditors]),
            "transactions": dict(self.copier.outcomes),
            "topics and groups made and deleted": self.churn.rounds,
            "faults": dict(self.faults.counts),
        }


def soak(seconds, seed, evidence, say=print):
    """Return the finished run. If it fails, the cluster's folder is copied to `evidence`."""
    with KafkaCluster(brokers=3, controllers=3, settings=SETTINGS) as cluster:
        try:
            say(f"Seed {seed}, in {cluster.folder}")
            run = Soak(cluster, seed, say)
            run.run(seconds)
            for log in cluster.folder.glob("*.log"):
                assert "Traceback (most recent call last)" not in log.read_text(), log.name
                assert "damaged" not in log.read_text(), f"{log.name} took a fault for damage"
            return run
        except Exception as error:
            cluster.kill()
            shutil.copytree(cluster.folder, evidence)
            error.add_note(f"The nodes' logs and data are in {evidence}")
            raise
