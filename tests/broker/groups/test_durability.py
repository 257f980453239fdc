"""What is written, when replies may follow, and what the next coordinator makes of it."""

import pytest
from kio.schema.errors import ErrorCode as E

from kcli.protocol.errors import ErrorCode
from kcli_storage.records.codec import decode_records
from tests.broker.groups.members import OK, commit_errors, subscription
from tests.broker.groups.simulation import FakePartitionWriter, unreadable


def start_commit(group, topic, offset):
    link = group.connect()
    link.send("offset_commit", 9, **group.commit_fields(topic, {0: offset}))
    return link


def test_the_next_coordinator_has_the_members_and_offsets(sim):
    group, topic = sim.group(), sim.create()
    members = group.form(
        group.member(instance="a", protocols={"range": subscription(topic.name)}), group.member()
    )
    members[0].commit(topic, 5)
    before = group.describe()
    sim.clock.advance(29)
    sim.fail_over()
    sim.clock.advance(29)
    assert (group.describe(), group.offsets()) == (before, {(topic.name, 0): 5})
    assert [member.heartbeat() for member in members] == [OK, OK]
    assert group.delete_offsets(topic, 0) == (OK, {0: E.group_subscribed_to_topic})
    sim.clock.advance(30)
    assert group.state() == "Empty"


def test_what_was_deleted_stays_deleted(sim):
    deleted, emptied, topic = sim.group("deleted"), sim.group("emptied"), sim.create(2)
    for group in (deleted, emptied):
        group.commit(topic, {0: 1, 1: 2})
        group.stable(1)[0].leave()
    deleted.delete(), emptied.delete_offsets(topic, 0)
    sim.fail_over()
    assert (deleted.state(), deleted.offsets()) == ("Dead", {})
    assert (emptied.state(), emptied.offsets()) == ("Empty", {(topic.name, 1): 2})
    assert emptied.member().join().generation_id == 3


def test_nobody_hears_of_an_offset_until_it_is_replicated(sim):
    group, topic = sim.group(), sim.create()
    sim.writer.lagging = True
    writer, reader = start_commit(group, topic, 5), group.connect()
    reader.send("offset_fetch", 5, group_id=group.id, topics=None)
    assert writer.is_silent() and reader.is_silent()
    sim.writer.catch_up()
    assert commit_errors(writer.receive()) == {0: OK}
    assert reader.receive().topics[0].partitions[0].committed_offset == 5
    assert sim.clock.is_idle()


def test_a_commit_that_is_not_replicated_in_time_can_be_retried(sim):
    sim.writer.lagging = True
    writer = start_commit(sim.group(), sim.create(), 5)
    sim.clock.advance(4.999)
    assert writer.is_silent()
    sim.clock.advance(0.001)
    assert commit_errors(writer.receive()) == {0: E.coordinator_not_available}


def test_assignments_wait_for_replication(sim):
    group = sim.group()
    member = group.member()
    member.join()
    sim.writer.lagging = True
    member.start_sync({member.id: b"all"})
    assert member.link.is_silent()
    assert group.state() == "CompletingRebalance"
    sim.writer.catch_up()
    assert member.link.receive().assignment == b"all"


@pytest.mark.parametrize(
    ("refusal", "error"),
    [
        (ErrorCode.NOT_ENOUGH_REPLICAS, E.coordinator_not_available),
        (ErrorCode.KAFKA_STORAGE_ERROR, E.not_coordinator),
        (ErrorCode.NOT_LEADER_OR_FOLLOWER, E.not_coordinator),
        (ErrorCode.MESSAGE_TOO_LARGE, E.unknown_server_error),
    ],
)
def test_a_failed_write_changes_nothing(sim, refusal, error):
    topic = sim.create(2)
    idle, static, syncing, new = map(sim.group, ("idle", "static", "syncing", "new"))
    idle.commit(topic, {0: 1})
    (old,) = static.stable(1, instance="a")
    leader = syncing.member()
    leader.join()
    sim.writer.refusal = refusal
    assert idle.commit(topic, {0: 2, 1: 2}) == [error, error]
    assert idle.delete() == idle.delete_offsets(topic, 0)[0] == error
    assert idle.offsets() == {(topic.name, 0): 1}
    assert (static.member(instance="a").try_join().error_code, old.heartbeat()) == (error, OK)
    assert (leader.sync().error_code, syncing.state()) == (error, "PreparingRebalance")
    assert (new.member().try_join().error_code, new.state()) == (error, "Dead")


def test_resigning_answers_all_that_is_parked_and_stops_every_timer(sim):
    joining, _ = sim.group("joining").stable(2)
    joining.start_join()
    syncing = sim.group("syncing").member()
    syncing.join()
    sim.writer.lagging = True
    syncing.start_sync()
    writer = start_commit(sim.group(), sim.create(), 5)
    sim.groups.runtime.resign(0)
    assert sim.clock.is_idle()
    errors = joining.joined().error_code, syncing.link.receive().error_code, joining.heartbeat()
    assert {*errors, commit_errors(writer.receive())[0]} == {E.not_coordinator}
    sim.writer.catch_up()
    assert sim.clock.is_idle()


def test_a_new_epoch_of_the_same_leader_disturbs_nobody(sim):
    first, second = sim.group().stable(2)
    first.start_join()
    writer = FakePartitionWriter(sim.writer.log)
    sim.groups.runtime.elect(0, writer)
    assert second.join().error_code == first.joined().error_code == first.sync().error_code == OK
    assert len(writer.log) == len(sim.writer.log) + 1


def test_a_long_log_loads_in_slices_while_requests_are_told_so(sim):
    group, topic = sim.group(), sim.create()
    (member,) = group.stable(1)
    for offset in range(100):
        member.commit(topic, offset)
    sim.clock.ms_per_reading = 1
    sim.fail_over()
    sim.clock.ms_per_reading = 0
    links = [group.connect() for _ in range(4)]
    for link, api in zip(
        links, ("offset_fetch", "list_groups", "sync_group", "heartbeat"), strict=True
    ):
        link.send(api, 3, **member.identity())
    loading = E.coordinator_load_in_progress
    errors = [link.receive().error_code for link in links]
    assert errors == [loading, loading, E.rebalance_in_progress, OK]
    assert group.offsets() == {(topic.name, 0): 99}


def test_resigning_ends_a_load(sim):
    group, topic = sim.group(), sim.create()
    for offset in range(100):
        group.commit(topic, {0: offset})
    sim.clock.ms_per_reading = 1
    sim.fail_over()
    sim.groups.runtime.resign(0)
    sim.clock.advance(1)
    assert group.fetch().error_code == E.not_coordinator


def test_a_damaged_log_is_named_and_not_served(sim, caplog):
    group, topic = sim.group(), sim.create()
    group.commit(topic, {0: 1}), group.commit(topic, {0: 2})
    sim.writer.log[-1] = sim.writer.log[-1][:-5]
    sim.fail_over()
    assert group.fetch().error_code == E.coordinator_not_available
    assert "__consumer_offsets-0" in caplog.text
    assert sim.groups.all_groups() is ErrorCode.COORDINATOR_NOT_AVAILABLE


def test_a_log_that_cannot_be_read_for_a_while_is_loaded_later(sim, monkeypatch):
    group, topic = sim.group(), sim.create()
    group.commit(topic, {0: 7})
    with monkeypatch.context() as patch:
        patch.setattr(FakePartitionWriter, "batches", unreadable)
        sim.fail_over()
        sim.clock.advance(5)
        assert group.fetch().error_code == E.coordinator_load_in_progress
    sim.clock.advance(1)
    assert group.offsets() == {(topic.name, 0): 7}


def test_a_topic_recreated_while_the_coordinator_was_down_has_no_offsets(sim):
    group, topic = sim.group(), sim.create()
    group.commit(topic, {0: 5})
    sim.groups.runtime.resign(0)
    sim.delete(topic.name), sim.create(name=topic.name)
    sim.fail_over()
    assert group.offsets() == {}
    assert [record.value for record in decode_records(sim.writer.log[-1])] == [None]


def test_a_topic_recreated_while_a_fetch_waits_has_no_offsets(sim):
    group, topic = sim.group(), sim.create()
    sim.writer.lagging = True
    start_commit(group, topic, 5)
    group.link.send("offset_fetch", 10, groups=[{"group_id": group.id, "topics": None}])
    sim.delete(topic.name), sim.create(name=topic.name)
    sim.writer.catch_up()
    assert group.link.receive().groups[0].topics == ()


def test_old_offsets_stay_hidden_when_their_tombstones_cannot_be_written(sim):
    group, topic = sim.group(), sim.create()
    group.commit(topic, {0: 5})
    sim.writer.refusal = ErrorCode.NOT_ENOUGH_REPLICAS
    sim.delete(topic.name)
    again = sim.create(name=topic.name)
    assert group.fetch(again).topics[0].partitions[0].committed_offset == -1


@pytest.mark.parametrize("what", ["group", "topic"])
def test_tombstones_are_split_to_fit_batches_but_a_commit_is_not(sim, what):
    group, topic = sim.group(), sim.create(200)
    group.commit(topic, dict.fromkeys(range(200), 1))
    sim.writer.max_batch_bytes = 1000
    assert set(group.commit(topic, dict.fromkeys(range(200), 2))) == {E.unknown_server_error}
    group.delete() if what == "group" else sim.delete(topic.name)
    tombstones = [record for batch in sim.writer.log[1:] for record in decode_records(batch)]
    assert len({record.key for record in tombstones}) == 200 + (what == "group")
    assert {record.value for record in tombstones} == {None}
