import os
import signal
import time

import pytest
from kio.schema.errors import ErrorCode

from tests.broker.groups.members import Group
from tests.broker.replication.traffic import Traffic, create
from tests.broker.transactions.support import Session, read_committed
from tests.reliability.support import SETTINGS, Work, connect
from tests.support.tools import wait_for

TIMEOUT_S = 4
FROZEN_S = float(os.environ.get("TEST_FROZEN_SECONDS", TIMEOUT_S + 1))
TIMEOUTS = dict.fromkeys(["broker.session.timeout.ms", "replica.lag.time.max.ms"], TIMEOUT_S * 1000)


def freeze(pids):
    """Signals, since the time that a command takes to start would count towards the timeouts."""
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    time.sleep(FROZEN_S)
    for pid in pids:
        os.kill(pid, signal.SIGCONT)


def leaderships(broker):
    return {
        (topic.name, each.partition_index): (each.leader_id, each.leader_epoch, each.isr_nodes)
        for topic in broker.call("metadata", topics=None).topics
        for each in topic.partitions
    }


@pytest.mark.slow
def test_nothing_times_out_while_every_node_is_frozen(new_cluster, brokers, topic):
    controllers = 3 if brokers > 1 else 0
    cluster = new_cluster(brokers=brokers, controllers=controllers, settings=SETTINGS | TIMEOUTS)
    pids = [node["pid"] for node in cluster.status()["nodes"]]
    work = Work(cluster, brokers)
    create(cluster, topic)
    with Traffic(cluster.bootstrap, topic, 1) as traffic, connect(cluster) as broker:
        traffic.wait_for_progress()
        brief, session = broker.create(), Session(broker).init(timeout=TIMEOUT_S)
        before = leaderships(broker)
        group = Group("sleepers", lambda: broker.coordinator("sleepers"))
        (member,) = group.stable(1, session=TIMEOUT_S)
        session.write(brief, b"open")
        freeze(pids)
        hasty = Session(broker).init(timeout=0.05)  # Its timeout makes the others be looked at.
        assert hasty.add(brief) == ErrorCode.none
        wait_for(lambda: hasty.describe().transaction_state == "CompleteAbort")
        assert member.heartbeat() == ErrorCode.none
        session.end(commit=True)
        assert read_committed(broker, brief) == [b"open"]
        traffic.wait_for_progress()
        traffic.verify()
        assert leaderships(broker) == before
    work.check_healed()
