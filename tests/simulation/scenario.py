"""One seed's run. `python -m tests.simulation.scenario FIRST LAST` runs a range of seeds."""

import logging
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from kcli.common.pending import start
from kcli.protocol.messages.create_topics import CreatableTopic, CreateTopicsRequest
from kcli.protocol.messages.find_coordinator import FindCoordinatorRequest
from tests.simulation.checks import Checker
from tests.simulation.clients import Client, Writer
from tests.simulation.cluster import Cluster
from tests.simulation.coordinated import Member, Transactor
from tests.simulation.faults import Faults
from tests.simulation.world import World

TOPIC = "orders"
FAULTS_PER_RUN = 12
COORDINATED_SHARE = 0.3
LONGEST_FAULT_MS = 3500
RECOVERY_MS = 30_000
_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def simulate(seed):
    """Raise AssertionError if the cluster breaks a promise. Return the faults that it met."""
    world = World(seed)
    logging.disable(logging.ERROR)
    with (
        tempfile.TemporaryDirectory(dir=_MEMORY) as folder,
        mock.patch("os.fsync", lambda fd: None),
    ):
        cluster = Cluster(
            world,
            Path(folder),
            brokers=world.random.choice([3, 3, 4]),
            controllers=world.random.choice([1, 3, 3]),
            settings={"min.insync.replicas": world.random.choice([1, 2])},
        )
        try:
            return _play(world, cluster)
        except Exception as error:
            error.add_note(f"seed {seed}, at {world.now} ms")
            raise
        finally:
            cluster.close()
            logging.disable(logging.NOTSET)


def _play(world, cluster):
    checker, client = Checker(cluster), Client(cluster)
    assert world.run(RECOVERY_MS, lambda: all(each.is_serving for each in cluster.brokers()))

    def finish(coroutine):
        finished = start(coroutine)
        assert world.run(RECOVERY_MS, lambda: finished.done), f"{coroutine.__name__} hangs"
        return finished.value

    topic = CreatableTopic(name=TOPIC, num_partitions=2, replication_factor=3)
    assert not finish(client.ask_any(CreateTopicsRequest(topics=[topic]))).topics[0].error_code
    if world.random.random() < COORDINATED_SHARE:
        for key_type in (0, 1):
            finish(client.ask_any(FindCoordinatorRequest(key_type=key_type), 3))
        workloads = [Member(client, TOPIC), Transactor(client, TOPIC)]
    else:
        workloads = [Writer(client, TOPIC, index) for index in range(2)]
    for workload in workloads:
        workload.start()

    def run_checked(duration_ms, until=lambda: False):
        for _ in range(0, duration_ms, 100):
            world.run(min(100, duration_ms))
            checker.check()
            if until():
                return True
        return False

    faults = Faults(cluster, checker, client, TOPIC)
    for _ in range(FAULTS_PER_RUN):
        run_checked(world.random.choice([5, 50, 300, 600, 1500]))
        faults.strike()
    assert run_checked(RECOVERY_MS, lambda: not faults.is_toppling)
    run_checked(LONGEST_FAULT_MS)

    # Where a damaged replica may have had more than any other, only an operator can go on.
    if not run_checked(LONGEST_FAULT_MS, lambda: not _has_damage(cluster)):
        faults.remove_damaged_logs()
        run_checked(LONGEST_FAULT_MS)
        finish(client.elect_unclean())

    before = [workload.progress for workload in workloads]
    assert run_checked(
        RECOVERY_MS, lambda: all(w.progress > n for w, n in zip(workloads, before, strict=True))
    ), f"no progress after {faults.drawn}"
    for workload in workloads:
        workload.is_stopping = True
    assert run_checked(
        RECOVERY_MS, lambda: all(w.finished.done for w in workloads) and _is_settled(cluster)
    ), f"not settled after {faults.drawn}"

    leaders = {
        (each.topic, each.state.index): each.log
        for process in cluster.brokers()
        for each in process.broker.replicas
        if each.leadership
    }
    for key in checker.committed:
        checker.check_kept(key, leaders[key])
    for workload in workloads:
        finish(workload.inspect())
        workload.verify(lambda topic, index: leaders[topic, index])
    return faults.drawn


def _has_damage(cluster):
    images = (process.broker.image for process in cluster.brokers())
    return any(state.damaged for image in images for state in image.topics.partitions())


def _is_settled(cluster):
    """Whether every replica is in sync, with nothing uncommitted and no open transaction."""
    brokers = cluster.brokers()
    if len(brokers) < len(cluster.broker_ids) or len({p.broker.image.offset for p in brokers}) > 1:
        return False
    ends = {}
    return all(
        sorted(each.state.isr) == sorted(each.state.replicas)
        and not each.state.original
        and each.stable_offset == each.high_watermark
        and ends.setdefault(each.key, each.log.end_offset)
        == each.log.end_offset
        == each.high_watermark
        for process in brokers
        for each in process.broker.replicas
    )


if __name__ == "__main__":
    seeds, failed = range(int(sys.argv[1]), int(sys.argv[2]) + 1), 0
    for each in seeds:
        try:
            simulate(each)
        except Exception as failure:
            if len(seeds) == 1:
                raise
            failed += 1
            print(f"seed {each}: {failure!r:.200}", flush=True)
    print(f"{len(seeds) - failed} passed, {failed} failed")
    sys.exit(bool(failed))
