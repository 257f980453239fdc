import time

import pytest
from kio.schema.errors import ErrorCode

from tests.broker.groups.members import Group
from tests.broker.replication.traffic import Traffic, create
from tests.broker.transactions.support import Session, read_committed, stable_offset
from tests.reliability.support import SETTINGS, Work, connect
from tests.support.tools import wait_for
from tests.support.wire.batches import batch

DAY_MS = 86_400_000
# Only the nodes' clocks go back, so the clients' records come from the future.
FROM_ANY_TIME = {"message.timestamp.after.max.ms": 2 * DAY_MS}


@pytest.mark.slow
def test_the_clock_goes_back_a_day_and_then_forward(new_cluster, clock, brokers, topic):
    cluster = new_cluster(brokers=brokers, settings=SETTINGS, program=clock.program)
    work = Work(cluster, brokers)
    create(cluster, topic, "--config", f"message.timestamp.after.max.ms={2 * DAY_MS}")
    with Traffic(cluster.bootstrap, topic, 1) as traffic:
        traffic.wait_for_progress()
        with connect(cluster) as broker, broker.leader(work.records) as leader:
            held = broker.create(replication_factor=brokers, configs=FROM_ANY_TIME)
            group = Group("silent", lambda: broker.coordinator("silent"))
            group.stable(1, session=2)
            Session(broker).init(timeout=2).write(held, b"abandoned")
            clock.set("-1d")
            refusal = leader.produce(work.records, batch(b"from the old time"))
            assert refusal.error_code == ErrorCode.invalid_timestamp
            assert "message.timestamp.after.max.ms" in refusal.error_message
            now_ms = int(time.time() * 1000) - DAY_MS
            leader.append(work.records, batch(b"from the new time", timestamps=[now_ms]))
            wait_for(lambda: stable_offset(broker, held) == 2)
            group.wait_for_size(0)
            clock.set("+0")
            Session(broker).init(timeout=3).write(held, b"abandoned across a restart")
        cluster.kill()
        clock.set("-1d")
        cluster.start()
        with connect(cluster) as broker:
            wait_for(lambda: stable_offset(broker, held) == 4)
            assert read_committed(broker, held) == []
            traffic.wait_for_progress()
            clock.set("+0")
        traffic.wait_for_progress()
        traffic.verify()
    work.check_healed()
