"""A leader's rules for the high watermark and the ISR, fetch by fetch."""

import pytest

from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from kcli.protocol.schema import replace
from tests.broker.replication.lone_broker import TOPIC
from tests.simulation.cluster import SETTINGS

MAX_LAG_MS = SETTINGS["replica.lag.time.max.ms"]


def test_a_write_is_acknowledged_once_every_replica_in_sync_has_it(broker):
    first, second = broker.append(), broker.append()
    broker.fetch(2, 2)
    assert not first.done
    broker.fetch(3, 1)
    assert (first.value, second.done) == (ErrorCode.NONE, False)


def test_only_what_is_committed_can_be_read_or_deleted(broker):
    broker.append(2)
    broker.fetch(2, 1)
    broker.fetch(3, 1)
    wanted = FetchPartition(partition=0, fetch_offset=1, partition_max_bytes=1000)
    request = FetchRequest(topics=[FetchTopic(topic=TOPIC, partitions=[wanted])])
    result = broker.process.serve(request, None, 12).value.responses[0].partitions[0]
    assert (result.error_code, len(result.records)) == (ErrorCode.NONE, 0)
    with pytest.raises(KafkaError, match="OFFSET_OUT_OF_RANGE"):
        broker.partition.delete_before(2)


def test_the_high_watermark_does_not_follow_a_follower_back(broker):
    broker.append(2)
    for follower, offset in [(2, 2), (3, 2), (3, 1)]:
        broker.fetch(follower, offset)
    assert broker.partition.high_watermark == 2


def test_below_the_minimum_isr_nothing_commits_and_writes_fail(broker):
    write = broker.append()
    broker.change(isr=[1])
    assert write.value == ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND
    assert broker.partition.high_watermark == 0
    with pytest.raises(KafkaError, match="NOT_ENOUGH_REPLICAS"):
        broker.append()


def test_a_deposed_leader_fails_what_waits_and_serves_no_more(broker):
    write = broker.append()
    broker.change(leader=2, leader_epoch=1)
    assert write.value == ErrorCode.NOT_LEADER_OR_FOLLOWER
    with pytest.raises(KafkaError, match="NOT_LEADER_OR_FOLLOWER"):
        broker.replicas.led(TOPIC, 0)


def test_a_new_epoch_forgets_how_far_the_followers_were(broker):
    write = broker.append()
    broker.fetch(2, 1)
    broker.change(leader_epoch=1)
    broker.fetch(3, 1)
    assert not write.done
    broker.fetch(2, 1)
    assert write.value == ErrorCode.NONE


def test_a_leader_that_missed_an_epoch_starts_anew(broker):
    """Another may have led meanwhile, and committed more than this one knows (KIP-207)."""
    write = broker.append()
    broker.change(leader_epoch=2)
    assert write.value == ErrorCode.NOT_LEADER_OR_FOLLOWER
    assert not broker.partition.knows_its_end
    broker.fetch(2, 1)
    broker.fetch(3, 1)
    assert broker.partition.knows_its_end


# The ISR


def test_a_follower_joins_only_with_all_that_is_committed(broker):
    broker.change(isr=[1, 2])
    broker.append(2)
    broker.fetch(2, 2)
    broker.fetch(3, 1)
    assert not broker.proposed_isr
    broker.fetch(3, 2)
    assert broker.proposed_isr == [1, 2, 3]


def test_a_follower_joins_only_with_all_that_the_last_leader_may_have_committed(broker):
    broker.append(2)
    broker.change(leader_epoch=2)
    broker.change(isr=[1, 2])
    broker.fetch(3, 1)
    assert not broker.proposed_isr
    broker.fetch(3, 2)
    assert broker.proposed_isr == [1, 2, 3]


def test_a_fetch_of_a_followers_last_run_does_not_make_it_join(broker):
    broker.change(isr=[1, 2])
    before = broker.image.brokers[3]
    broker.replay(replace(before, epoch=before.epoch + 100))
    broker.fetch(3, 0, broker_epoch=before.epoch)
    assert not broker.proposed_isr


def test_a_follower_is_waited_for_from_the_moment_that_it_is_proposed(broker):
    broker.change(isr=[1, 2])
    broker.fetch(3, 0)
    write = broker.append()
    broker.fetch(2, 1)
    assert not write.done

    # The controller may yet accept it, whatever else changes and however far it falls behind.
    broker.configure("retention.ms", "60000")
    broker.world.run(2 * MAX_LAG_MS)
    assert (broker.proposed_isr, write.done) == ([1, 2, 3], False)
    broker.change(isr=[1, 2])
    assert write.value == ErrorCode.NONE


def test_a_follower_that_lags_is_waited_for_until_the_controller_drops_it(broker):
    write = broker.append()
    broker.fetch(2, 1)
    broker.world.run(2 * MAX_LAG_MS)
    broker.fetch(2, 1)
    assert (broker.proposed_isr, write.done) == ([1, 2], False)
    broker.change(isr=[1, 2])
    assert write.value == ErrorCode.NONE


def test_a_proposal_is_not_replaced_before_the_controller_has_answered(broker):
    broker.change(isr=[1, 2])
    broker.fetch(3, 0)
    broker.append()
    broker.world.run(2 * MAX_LAG_MS)
    assert broker.proposed_isr == [1, 2, 3]


# Fetches that say nothing about what a follower has


@pytest.mark.parametrize(
    "fetch",
    [
        {"offset": 3, "leader_epoch": 0},
        {"offset": 3, "leader_epoch": 3},
        {"offset": 3, "sequence": 1},
        {"offset": 4},
    ],
)
def test_a_fetch_that_is_stale_or_beyond_the_log_commits_nothing(broker, fetch):
    broker.change(leader_epoch=2)
    broker.append(3)
    broker.fetch(2, 3)
    broker.fetch(3, 0)
    broker.fetch(3, **fetch)
    assert broker.partition.high_watermark == 0


@pytest.mark.parametrize(("offset", "last_epoch"), [(3, 0), (2, 1)])
def test_a_follower_with_records_that_the_leader_lacks_is_told_where_they_part(
    broker, offset, last_epoch
):
    broker.append(2)
    broker.change(leader_epoch=2)
    broker.append(2)
    broker.fetch(2, 4)
    [data] = broker.fetch(3, offset, last_epoch)
    assert (data.diverging_epoch, data.diverging_end) == (0, 2)
    assert broker.partition.high_watermark == 0
