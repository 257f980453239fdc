"""The writer on a real partition. The coordinators' other quick tests have a fake one."""

import pytest

from kcli.broker.coordinator.partition_writer import PartitionWriter
from kcli.protocol.errors import ErrorCode
from tests.broker.replication.lone_broker import running


@pytest.fixture
def broker(tmp_path):
    yield from running(tmp_path)


def test_a_record_is_committed_once_every_replica_in_sync_has_it(broker):
    writer, outcomes = PartitionWriter(broker.partition), []
    assert writer.append(broker.batch()) is ErrorCode.NONE
    writer.when_committed(outcomes.append)
    broker.fetch(2, 1)
    assert outcomes == []
    broker.fetch(3, 1)
    assert outcomes == [ErrorCode.NONE]


def test_nothing_is_appended_below_the_minimum_isr(broker):
    broker.change(isr=[1])
    assert PartitionWriter(broker.partition).append(broker.batch()) is ErrorCode.NOT_ENOUGH_REPLICAS
    assert broker.partition.log.end_offset == 0
