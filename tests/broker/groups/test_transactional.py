"""Offsets in a transaction, with the test in the place of the transaction coordinator."""

import random

import pytest

from kcli.broker.handlers.transactions import txn_offset_commit
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.txn_offset_commit import (
    TxnOffsetCommitRequest,
    TxnOffsetCommitRequestPartition,
    TxnOffsetCommitRequestTopic,
)
from kcli_storage.records.batch import assemble, read_header
from kcli_storage.records.markers import Marker, build_marker
from tests.broker.groups.consumers import Consumer, settle


def commit(sim, topic, producer_id, offset, *, index=0, version=5, member_id="", epoch=-1):
    partitions = [TxnOffsetCommitRequestPartition(partition_index=index, committed_offset=offset)]
    asked = TxnOffsetCommitRequestTopic(
        name=topic.name, topic_id=topic.id.bytes, partitions=partitions
    )
    request = TxnOffsetCommitRequest(
        group_id="billing",
        producer_id=producer_id,
        member_id=member_id,
        generation_id_or_member_epoch=epoch,
        topics=[asked],
    )
    return (
        txn_offset_commit.commit(sim.groups, request, version)
        .value.topics[0]
        .partitions[0]
        .error_code
    )


def end(sim, producer_id, committed):
    sim.writer.append(build_marker(producer_id, 0, Marker(committed, 0), 0))
    sim.groups.runtime.replay_marker(0, producer_id, committed)


def stable(sim, topic, index=0):
    """The offset that a reader who requires stability gets, or None if it must wait."""
    topics = [{"name": topic.name, "partition_indexes": [index]}]
    fields = {"group_id": "billing", "topics": topics, "require_stable": True}
    (answer,) = sim.group().link.call("offset_fetch", 7, **fields).topics[0].partitions
    assert answer.error_code in (ErrorCode.NONE, ErrorCode.UNSTABLE_OFFSET_COMMIT)
    return None if answer.error_code else answer.committed_offset


@pytest.mark.parametrize("seed", range(20))
def test_the_last_committed_record_in_the_log_wins(sim, seed):
    rng, topic, group = random.Random(seed), sim.create(2), sim.group()
    log = []  # Of [index, offset, the producer whose transaction is open, if any].
    for offset in range(80):
        index, producer_id, move = rng.randrange(2), rng.randint(1, 3), rng.randrange(10)
        if move < 3:
            assert commit(sim, topic, producer_id, offset, index=index) == ErrorCode.NONE
            log.append([index, offset, producer_id])
        elif move < 4:
            group.commit(topic, {index: offset})
            log.append([index, offset, None])
        elif move < 8:
            end(sim, producer_id, committed := move < 7)
            log = [
                [i, o, None if p == producer_id else p]
                for i, o, p in log
                if committed or p != producer_id
            ]
        elif move < 9:
            sim.fail_over()
        else:
            group.delete_offsets(topic, index)
            log = [each for each in log if each[0] != index]
        expected = {(topic.name, i): o for i, o, p in log if p is None}
        assert group.offsets() == expected
        is_open = any(p for i, _, p in log if i == index)
        assert stable(sim, topic, index) == (
            None if is_open else expected.get((topic.name, index), -1)
        )


def test_a_marker_that_comes_during_loading_counts(sim):
    topic = sim.create()
    commit(sim, topic, 1, 5)
    sim.clock.ms_per_reading = 20
    sim.fail_over()
    assert commit(sim, topic, 1, 6) == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
    sim.groups.runtime.replay_marker(0, 1, True)
    sim.clock.ms_per_reading = 0
    sim.clock.advance(1)
    assert stable(sim, topic) == 5


def test_batches_and_markers_that_compaction_emptied_are_passed_over(sim):
    topic = sim.create()
    for offset in (1, 2):
        commit(sim, topic, 1, offset), end(sim, 1, True)
    emptied = (read_header(batch)._replace(record_count=0) for batch in sim.writer.log[:2])
    sim.writer.log[:2] = [assemble(header, b"") for header in emptied]
    sim.fail_over()
    assert stable(sim, topic) == 2


@pytest.mark.parametrize("what", ["group", "topic"])
def test_a_commit_does_not_bring_back_what_was_deleted(sim, what):
    topic, group = sim.create(), sim.group()
    commit(sim, topic, 1, 5)
    if what == "group":
        group.delete()
    else:
        sim.delete(topic.name), sim.create()
    assert stable(sim, topic) == -1
    end(sim, 1, True), sim.fail_over()
    assert group.offsets() == {}


def test_an_open_transaction_holds_off_expiry(sim):
    topic, group = sim.create(), sim.group()
    group.commit(topic, {0: 1}), commit(sim, topic, 1, 2), sim.clock.advance(8 * 86400)
    assert group.offsets() == {(topic.name, 0): 1}


def test_a_classic_member_is_fenced_by_its_generation(sim):
    topic = sim.create()
    assert commit(sim, topic, 1, 1, member_id="m", epoch=1) == ErrorCode.ILLEGAL_GENERATION
    assert commit(sim, topic, 1, 1, epoch=1, version=6) == ErrorCode.GROUP_ID_NOT_FOUND
    member = sim.group().member()
    member.join()
    assert commit(sim, topic, 1, 1, member_id="m", epoch=1) == ErrorCode.UNKNOWN_MEMBER_ID
    assert commit(sim, topic, 1, 1, member_id=member.id, epoch=0) == ErrorCode.ILLEGAL_GENERATION
    assert stable(sim, topic) == -1
    assert commit(sim, topic, 1, 1, member_id=member.id, epoch=1) == ErrorCode.NONE
    assert commit(sim, topic, 1, 1) == ErrorCode.NONE


def test_a_consumer_is_fenced_by_the_epoch_of_its_partition(sim):
    topic = sim.create()
    (member,) = settle(Consumer(sim.group(), topic), total=1)
    old = {"member_id": member.id, "epoch": member.epoch}
    sim.grow(topic.name, 2), settle(member, total=2)
    assert commit(sim, topic, 1, 1, **old) == ErrorCode.NONE
    assert commit(sim, topic, 1, 1, index=1, **old) == ErrorCode.ILLEGAL_GENERATION
    assert commit(sim, topic, 1, 1, index=1, version=6, **old) == ErrorCode.STALE_MEMBER_EPOCH
