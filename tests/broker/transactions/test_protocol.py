"""What producers and admins are told. As an oracle, Apache Kafka must say the same."""

import copy

import pytest
from kio.schema.errors import ErrorCode

from tests.broker.transactions.support import (
    READ_COMMITTED,
    Session,
    aborted,
    patiently,
    read_committed,
    stable_offset,
)
from tests.support.tools import wait_for
from tests.support.wire.batches import T0, batch, header_of, split, values
from tests.support.wire.broker import LATEST, MB, Broker, new_name, produced

both_protocols = pytest.mark.parametrize("v2", [False, True], ids=["v1", "v2"])


@both_protocols
def test_only_committed_records_are_read_across_brokers(brokers, v2):
    topic, session = brokers.create(3, replication_factor=3), Session(brokers, v2=v2).init()
    for value, commit in [(b"a", True), (b"b", False), (b"c", True)]:
        for partition in range(3):
            session.write(topic, value, partition=partition)
        session.end(commit)
    assert [read_committed(brokers, topic, p) for p in range(3)] == [[b"a", b"c"]] * 3
    assert session.describe().producer_epoch == (3 if v2 else 0)


def test_the_last_stable_offset_is_an_exclusive_bound(broker):
    topic, session = broker.create(), Session(broker).init()
    broker.append(topic, batch(b"before", timestamps=[T0 - 1]))
    session.write(topic, b"open")
    broker.append(topic, batch(b"after"))

    committed = broker.fetch(topic, isolation_level=READ_COMMITTED)
    assert values(committed.records) == [b"before"]
    assert (committed.last_stable_offset, committed.high_watermark) == (1, 3)
    assert not broker.fetch(topic, 1, isolation_level=READ_COMMITTED).records
    assert broker.fetch(topic, 3, isolation_level=READ_COMMITTED).error_code == ErrorCode.none
    assert (stable_offset(broker, topic), broker.list_offset(topic, LATEST).offset) == (1, 3)
    assert broker.list_offset(topic, T0, isolation_level=READ_COMMITTED).offset == -1
    assert broker.list_offset(topic, T0).offset == 1
    uncommitted = broker.fetch(topic)
    assert values(uncommitted.records) == [b"before", b"open", b"after"]
    assert uncommitted.last_stable_offset == 1


def test_a_waiting_fetch_wakes_when_the_transaction_commits(broker, other):
    topic, session = broker.create(), Session(broker).init()
    session.write(topic, b"a")
    wanted = [{"partition": 0, "fetch_offset": 0, "partition_max_bytes": MB}]
    topics = [{"topic_id": topic.id, "partitions": wanted}]
    other.send("fetch", topics=topics, isolation_level=READ_COMMITTED, min_bytes=1, max_wait=120)
    assert other.is_silent()
    session.end(commit=True)
    assert values(other.receive().responses[0].partitions[0].records)[0] == b"a"


def test_a_fetch_lists_each_aborted_transaction_that_overlaps_it_across_segments(broker):
    topic, large = broker.create(configs={"segment.bytes": MB}), bytes(600_000)
    early, long, kept = (Session(broker).init() for _ in range(3))
    early.write(topic, b"early")
    early.end(commit=False)
    first = long.write(topic, large)
    middle = kept.write(topic, large)
    kept.end(commit=True)
    long.write(topic, large)
    long.end(commit=False)

    result = broker.fetch(topic, middle, isolation_level=READ_COMMITTED, partition_max_bytes=1)
    assert [header_of(each).base_offset for each in split(result.records)] == [middle]
    assert aborted(result) == [(long.id, first)]
    whole = broker.fetch(topic, isolation_level=READ_COMMITTED)
    assert aborted(whole) == sorted([(early.id, 0), (long.id, first)])
    assert read_committed(broker, topic) == [large]
    uncommitted = broker.fetch(topic)
    assert (values(uncommitted.records)[0], uncommitted.aborted_transactions) == (b"early", None)


def test_a_fenced_producer_gets_the_error_that_its_version_defines(broker, group):
    topic, zombie = broker.create(2), Session(broker).init()
    broker.coordinator(group).socket.close()
    zombie.write(topic, b"lost")
    successor = Session(broker, zombie.name).init()
    assert (successor.id, successor.epoch) == (zombie.id, 2)
    old, new = ErrorCode.invalid_producer_epoch, ErrorCode.producer_fenced

    assert [zombie.add(topic, version=v) for v in range(4)] == [old, old, new, new]
    assert [zombie.add_offsets(group, v) for v in range(5)] == [old, old, new, new, new]
    assert [zombie.try_end(True, v).error_code for v in range(6)] == [old, old] + [new] * 4
    assert [zombie.try_init(version=v).error_code for v in (3, 4, 5)] == [old, new, new]
    assert [zombie.try_commit_offset(group, topic, 1, v) for v in range(6)] == [old] * 6
    for version in (3, 11, 12):
        for partition in (0, 1):
            result = zombie.try_write(topic, b"late", partition=partition, version=version)
            assert result.error_code == old
    assert (read_committed(broker, topic), stable_offset(broker, topic)) == ([], 2)


@pytest.mark.parametrize(
    ("version", "error"),
    [(3, "invalid_txn_state"), (10, "invalid_txn_state"), (11, "transaction_abortable")],
)
def test_a_write_outside_a_transaction_is_refused(brokers, version, error):
    topic, session = brokers.create(3), Session(brokers).init()
    for partition in range(3):
        session.write(topic, b"a", partition=partition)
    session.end(commit=False)
    for partition in range(3):
        result = session.try_write(topic, b"delayed", partition=partition, version=version)
        assert result.error_code == ErrorCode[error]
        assert stable_offset(brokers, topic, partition) == 2


def test_a_delayed_write_of_version_2_cannot_join_the_next_transaction(broker):
    topic, session = broker.create(2), Session(broker, v2=True).init()
    session.write(topic, b"a")
    delayed = copy.deepcopy(session, {id(broker): broker})
    session.end(commit=False)
    session.write(topic, b"b")
    for partition in (0, 1):
        result = delayed.try_write(topic, b"delayed", partition=partition)
        assert result.error_code == ErrorCode.invalid_producer_epoch


@both_protocols
def test_batches_in_flight_behind_a_check_keep_their_order_and_bytes(brokers, v2):
    topic, session = brokers.create(3), Session(brokers, v2=v2).init()
    sent = [bytes([number]) * 200_000 for number in range(5)]
    for partition in range(3):
        assert v2 or session.add(topic, partition) == ErrorCode.none
        with brokers.leader(topic, partition) as leader:
            for sequence, value in enumerate(sent):
                data = session.batch(value, sequence=sequence)
                leader.send("produce", 11 + v2, **session.produce_fields(topic, data, partition))
            offsets = [produced(leader.receive())[partition].base_offset for _ in sent]
            assert (offsets, leader.values(topic, partition)) == ([0, 1, 2, 3, 4], sent)


@both_protocols
def test_a_second_batch_cannot_take_the_place_of_a_refused_first(broker, v2):
    topic, session = broker.create(), Session(broker, v2=v2).init()
    if not v2:
        assert session.try_write(topic, b"first").error_code == ErrorCode.transaction_abortable
        assert session.add(topic) == ErrorCode.none
    session.sequences[topic, 0] = 1
    assert session.try_write(topic, b"b").error_code == ErrorCode.out_of_order_sequence_number
    session.sequences.clear()
    assert session.write(topic, b"first") == 0


def test_a_transactional_batch_needs_its_transactional_id(broker):
    topic, session = broker.create(), Session(broker).init()
    assert session.add(topic) == ErrorCode.none
    refused = broker.produce(topic, session.batch(b"a"))
    assert refused.error_code == ErrorCode.transactional_id_authorization_failed
    session.name = new_name()
    assert session.try_write(topic, b"a").error_code == ErrorCode.invalid_producer_id_mapping


@both_protocols
def test_no_transaction_holds_the_last_stable_offset_past_its_timeout(broker, v2):
    topic, session = broker.create(), Session(broker, v2=v2).init(timeout=2)
    session.write(topic, b"abandoned")
    broker.append(topic, batch(b"behind"))
    wait_for(lambda: stable_offset(broker, topic) == 3)
    assert read_committed(broker, topic) == [b"behind"]
    refusal = ErrorCode.invalid_txn_state if v2 else ErrorCode.producer_fenced
    assert session.try_end(commit=True).error_code == refusal
    if v2:
        session.end(commit=False)
    else:
        session.init()
    assert session.epoch == 1


@both_protocols
def test_a_retry_of_an_ending_gets_the_same_answer(broker, v2):
    topic, session = broker.create(), Session(broker, v2=v2).init()
    assert session.try_end(commit=True).error_code == ErrorCode.invalid_txn_state
    session.write(topic, b"a")
    first = session.try_end(commit=True)
    assert first.error_code == ErrorCode.none
    assert session.try_end(commit=True) == first
    assert session.try_end(commit=False).error_code == ErrorCode.invalid_txn_state
    assert broker.list_offset(topic, LATEST).offset == 2


def test_only_version_2_aborts_a_transaction_that_never_began(broker):
    session = Session(broker).init()
    assert session.try_end(False, 4).error_code == ErrorCode.invalid_txn_state
    assert session.try_end(False, 5).producer_epoch == 1


def test_a_producer_bumps_its_own_epoch_once_however_often_it_asks(broker):
    session = Session(broker).init()
    assert [session.try_init().producer_epoch for _ in range(2)] == [1, 1]


def test_bad_requests_are_refused(broker):
    topic, session = broker.create(), Session(broker)
    for seconds in (0, 901):
        assert session.try_init(seconds).error_code == ErrorCode.invalid_transaction_timeout
    assert Session(broker).try_init(transactional_id="").error_code == ErrorCode.invalid_request
    assert session.add(topic) == ErrorCode.invalid_producer_id_mapping
    assert session.describe().error_code == ErrorCode.transactional_id_not_found
    assert session.init().add_once(topic, [0, 9]) == {
        0: ErrorCode.operation_not_attempted,
        9: ErrorCode.unknown_topic_or_partition,
    }
    assert session.try_end(commit=True).error_code == ErrorCode.invalid_txn_state


@both_protocols
def test_a_producer_whose_records_are_all_gone_can_still_write(broker, v2):
    topic, session = broker.create(), Session(broker, v2=v2).init()
    session.write(topic, b"old")
    session.end(commit=True)
    everything = [{"name": topic.name, "partitions": [{"partition_index": 0, "offset": -1}]}]
    broker.call("delete_records", topics=everything, timeout=30)
    assert session.write(topic, b"new") == 2
    session.end(commit=True)
    assert read_committed(broker, topic, offset=2) == [b"new"]


def test_a_transaction_ends_though_one_of_its_topics_was_deleted(broker):
    gone, kept, session = broker.create(), broker.create(), Session(broker).init()
    session.write(gone, b"a")
    session.write(kept, b"b")
    broker.delete(gone.name)
    session.end(commit=True)
    assert read_committed(broker, kept) == [b"b"]


@pytest.mark.parametrize("version", range(6))
def test_offsets_count_once_their_transaction_commits(brokers, group, version):
    topic, session = brokers.create(), Session(brokers, v2=version >= 5).init()
    with brokers.coordinator(group) as coordinator:
        if not session.v2:
            refusal = "transaction_abortable" if version >= 4 else "invalid_txn_state"
            assert session.try_commit_offset(group, topic, 1, version) == ErrorCode[refusal]
        for offset, commit, before, after in [(5, True, -1, 5), (9, False, 5, 5), (7, True, 5, 7)]:
            assert session.v2 or session.add_offsets(group, version) == ErrorCode.none
            assert session.try_commit_offset(group, topic, offset, version) == ErrorCode.none
            assert coordinator.committed(group, topic).committed_offset == before
            session.end(commit)
            assert coordinator.committed(group, topic).committed_offset == after


@pytest.mark.parametrize("version", [4, 5])
def test_a_broker_may_verify_and_enlist_for_several_transactions(broker, version):
    topic, one, two = broker.create(2), Session(broker).init(), Session(broker).init()
    assert one.add(topic, 0) == ErrorCode.none
    topics = [{"name": topic.name, "partitions": [0, 1]}]
    asked = [s.identity | {"topics": topics, "verify_only": s is one} for s in (one, two)]
    response = broker.call("add_partitions_to_txn", version, transactions=asked)
    errors = {
        (txn.transactional_id, each.partition_index): each.partition_error_code
        for txn in response.results_by_transaction
        for each in txn.topic_results[0].results_by_partition
    }
    assert errors.pop((one.name, 1)) == ErrorCode.transaction_abortable
    assert list(errors.values()) == [ErrorCode.none] * 3


def producers(broker, topic):
    topics = [{"name": topic.name, "partition_indexes": [0]}]
    return broker.call("describe_producers", topics=topics).topics[0].partitions[0].active_producers


def abort_by_hand(broker, topic, session, version, **fields):
    topics = [{"name": topic.name, "partition_indexes": [0]}]
    marker = session.identity | {"transaction_result": False, "topics": topics} | fields
    response = broker.call("write_txn_markers", version, markers=[marker])
    return response.markers[0].topics[0].partitions[0].error_code


@pytest.mark.parametrize("version", [1, 2])
def test_an_admin_finds_an_open_transaction_and_aborts_it(broker, version):
    topic, session = broker.create(), Session(broker).init().init()
    session.write(topic, b"a")
    session.end(commit=True)
    session.write(topic, b"b")
    (found,) = producers(broker, topic)
    assert (found.producer_id, found.current_txn_start_offset) == (session.id, 2)

    def abort(**fields):
        fields = {"coordinator_epoch": found.coordinator_epoch} | fields
        return abort_by_hand(broker, topic, session, version, **fields)

    assert abort(producer_epoch=0) == ErrorCode.invalid_producer_epoch
    assert abort(coordinator_epoch=-1) == ErrorCode.transaction_coordinator_fenced
    if version >= 2:  # It would be a late marker for the transaction before.
        assert abort(transaction_version=2) == ErrorCode.invalid_producer_epoch
    assert abort() == ErrorCode.none
    assert producers(broker, topic)[0].current_txn_start_offset == -1
    assert (read_committed(broker, topic), stable_offset(broker, topic)) == ([b"a"], 4)


def test_transactions_are_described_and_listed(broker):
    topic, prefix = broker.create(2), new_name()
    idle, busy = (Session(broker, f"{prefix}-{n}").init(timeout=77) for n in ("idle", "busy"))
    busy.write(topic, b"a", partition=1)
    described = busy.describe()
    assert (described.transaction_state, described.transaction_timeout.seconds) == ("Ongoing", 77)
    assert [(t.topic, t.partitions) for t in described.topics] == [(topic.name, (1,))]

    def listed(version=2, **filters):
        response = patiently(lambda: broker.call("list_transactions", version, **filters))
        states = [s for s in response.transaction_states if s.transactional_id.startswith(prefix)]
        return {each.producer_id: each.transaction_state for each in states}

    for version in range(3):
        assert listed(version) == {idle.id: "Empty", busy.id: "Ongoing"}
    assert listed(state_filters=["Ongoing"]) == {busy.id: "Ongoing"}
    assert listed(producer_id_filters=[idle.id]) == {idle.id: "Empty"}
    assert listed(transactional_id_pattern=".*-id.e") == {idle.id: "Empty"}
    assert listed(transactional_id_pattern="idle") == {}
    assert busy.id not in listed(duration_filter=600_000)
    odd = broker.call("list_transactions", state_filters=["Dead", "Nonsense"])
    assert (odd.unknown_state_filters, odd.transaction_states) == (("Nonsense",), ())
    for pattern in ("(", r"(a)\1"):
        bad = broker.call("list_transactions", transactional_id_pattern=pattern)
        assert bad.error_code == ErrorCode.invalid_regular_expression


def test_clients_are_told_of_the_new_protocols(broker):
    names = {"client_software_name": "wire", "client_software_version": "1"}
    for version in (3, 4):
        response = broker.call("api_versions", version, **names)
        levels = {each.name: each.max_version_level for each in response.finalized_features}
        assert (levels["transaction.version"], levels["group.version"]) == (2, 1)
        assert response.finalized_features_epoch >= 0
        assert version >= 4 or all(each.min_version for each in response.supported_features)


@both_protocols
def test_the_next_transaction_need_not_wait_and_retry(bootstrap3, v2):
    with Broker(bootstrap3.split(",")[0]) as broker:
        topic, session = broker.create(3, replication_factor=3), Session(broker, v2=v2).init()
        for _ in range(5):
            assert set(session.add_once(topic, [0, 1, 2]).values()) == {ErrorCode.none}
            response = session.try_end(commit=True)
            if v2:
                session.become(response)
