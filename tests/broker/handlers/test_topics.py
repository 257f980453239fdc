import uuid

import pytest
from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for
from tests.support.wire.batches import batch
from tests.support.wire.broker import LATEST, Broker, Topic, new_name

UNKNOWN = ErrorCode.unknown_topic_or_partition


def placed(*replicas, first=0):
    assignments = [
        {"partition_index": index, "broker_ids": ids} for index, ids in enumerate(replicas, first)
    ]
    return {"num_partitions": -1, "replication_factor": -1, "assignments": assignments}


BAD_TOPICS = {
    "no partitions": ({"num_partitions": 0}, ErrorCode.invalid_partitions),
    "negative partitions": ({"num_partitions": -2}, ErrorCode.invalid_partitions),
    "no replicas": ({"replication_factor": 0}, ErrorCode.invalid_replication_factor),
    "too many replicas": ({"replication_factor": 2}, ErrorCode.invalid_replication_factor),
    "unknown config": ({"configs": {"retension.ms": 1}}, ErrorCode.invalid_config),
    "config not a number": ({"configs": {"retention.ms": "soon"}}, ErrorCode.invalid_config),
    "config out of range": ({"configs": {"min.insync.replicas": 0}}, ErrorCode.invalid_config),
    "config not a choice": ({"configs": {"cleanup.policy": "tidy"}}, ErrorCode.invalid_config),
    "unknown broker": (placed([9]), ErrorCode.invalid_replica_assignment),
    "broker twice": (placed([1, 1]), ErrorCode.invalid_replica_assignment),
    "no broker": (placed([]), ErrorCode.invalid_replica_assignment),
    "not from zero": (placed([1], first=1), ErrorCode.invalid_replica_assignment),
    "count and assignment": (placed([1]) | {"num_partitions": 1}, ErrorCode.invalid_request),
}
BAD_NAMES = ["", ".", "..", "../up", "a b", "caf\u00e9", "nul\0", "x" * 250]


@pytest.mark.parametrize("fault", BAD_TOPICS)
def test_a_bad_topic_is_refused_with_the_cause(broker, topic, fault):
    fields, code = BAD_TOPICS[fault]
    for validate_only in (True, False):
        result = broker.try_create(topic, validate_only=validate_only, **fields)
        assert result.error_code == code
        assert result.error_message
    assert broker.describe(topic).error_code == UNKNOWN


def test_bad_names_are_refused(broker):
    for name in BAD_NAMES:
        assert broker.try_create(name).error_code == ErrorCode.invalid_topic_exception, name
        assert broker.describe(name, create=True).error_code == ErrorCode.invalid_topic_exception


def test_the_longest_name_works(broker):
    topic = broker.create(name=new_name().ljust(249, "x"))
    assert broker.append(topic, batch(b"a")) == 0
    assert broker.delete(topic.name).error_code == ErrorCode.none


def test_a_name_is_taken_once_and_dots_collide_with_underscores(broker, topic):
    broker.create(name=f"{topic}.a")
    assert broker.try_create(f"{topic}.a").error_code == ErrorCode.topic_already_exists
    assert broker.try_create(f"{topic}_a").error_code == ErrorCode.invalid_topic_exception


def test_each_topic_of_a_request_has_its_own_result(broker):
    good, twice, bad = new_name(), new_name(), "bad name"
    topics = [
        {"name": name, "num_partitions": 1, "replication_factor": 1}
        for name in (twice, good, bad, twice)
    ]
    results = broker.call("create_topics", topics=topics).topics
    assert {result.name: result.error_code for result in results} == {
        good: ErrorCode.none,
        twice: ErrorCode.invalid_request,
        bad: ErrorCode.invalid_topic_exception,
    }


def test_a_creation_reports_the_defaults_that_it_used(broker, topic):
    configs = {"retention.ms": 123456789}
    result = broker.try_create(topic, num_partitions=-1, replication_factor=-1, configs=configs)
    assert (result.error_code, result.num_partitions, result.replication_factor) == (0, 1, 1)
    reported = {one.name: (one.value, one.config_source) for one in result.configs}
    assert reported["retention.ms"] == ("123456789", 1)
    assert reported["cleanup.policy"] == ("delete", 5)


def test_validation_changes_nothing(broker, topic):
    existing = broker.create()
    assert broker.try_create(topic, validate_only=True).error_code == ErrorCode.none
    assert broker.grow(existing.name, 3, validate_only=True).error_code == ErrorCode.none
    broker.create()  # Whatever came before this has been applied.
    assert broker.describe(topic).error_code == UNKNOWN
    assert len(broker.describe(existing.name).partitions) == 1


def test_a_topic_grows_and_keeps_its_records(broker):
    topic = broker.create()
    broker.append(topic, batch(b"old"))
    assert broker.grow(topic.name, 3).error_code == ErrorCode.none
    assert broker.served(topic.name, 3) == topic
    assert [broker.append(topic, batch(b"new"), index) for index in range(3)] == [1, 0, 0]


def test_bad_growth_is_refused(broker):
    name, misplaced = broker.create(2).name, ErrorCode.invalid_replica_assignment
    assert broker.grow(name, 2).error_code == ErrorCode.invalid_partitions
    assert broker.grow(name, 1).error_code == ErrorCode.invalid_partitions
    assert broker.grow(name, 3, assignments=[{"broker_ids": [9]}]).error_code == misplaced
    assert broker.grow(name, 4, assignments=[{"broker_ids": [1]}]).error_code == misplaced
    assert broker.grow(new_name(), 2).error_code == UNKNOWN
    assert len(broker.describe(name).partitions) == 2


@pytest.mark.parametrize(
    ("key_type", "name"), [(0, "__consumer_offsets"), (1, "__transaction_state")]
)
def test_a_coordinators_topic_cannot_grow(kcli, key_type, name):
    """Ids hash to its partitions, so groups would lose their offsets."""
    wait_for(lambda: not kcli.call("find_coordinator", 3, key="k", key_type=key_type).error_code)
    count = len(kcli.describe(name).partitions)
    refused = kcli.grow(name, count + 1)
    assert refused.error_code == ErrorCode.invalid_topic_exception
    assert (name in refused.error_message, len(kcli.describe(name).partitions)) == (True, count)


def test_a_topic_is_found_and_deleted_by_id(broker):
    topic = broker.create()
    by_id = [{"name": None, "topic_id": topic.id}]
    assert broker.call("metadata", topics=by_id).topics[0].name == topic.name
    (deleted,) = broker.call("delete_topics", topics=by_id, timeout=30).responses
    assert (deleted.error_code, deleted.name, deleted.topic_id) == (0, topic.name, topic.id)
    wait_for(lambda: broker.describe(topic.name).error_code == UNKNOWN)
    assert broker.call("metadata", topics=by_id).topics[0].error_code == ErrorCode.unknown_topic_id


def test_deleting_an_unknown_topic_is_an_error(broker):
    assert broker.delete(new_name()).error_code == UNKNOWN
    by_id = [{"name": None, "topic_id": uuid.uuid4()}]
    (result,) = broker.call("delete_topics", topics=by_id, timeout=30).responses
    assert result.error_code == ErrorCode.unknown_topic_id


def test_a_recreated_topic_is_empty_with_a_new_id_and_no_commits(broker, group):
    old = broker.create(configs={"max.message.bytes": 999})
    broker.append(old, batch(b"a", b"b"))
    with broker.coordinator(group) as coordinator:
        coordinator.commit(group, old, 2)
        broker.delete(old.name)
        new = broker.create(name=old.name)
        wait_for(lambda: coordinator.committed(group, new).committed_offset == -1)
    assert new.id != old.id
    assert broker.list_offset(new, LATEST).offset == 0
    assert broker.fetch(old).error_code == ErrorCode.unknown_topic_id
    assert broker.topic_config(new, "max.message.bytes") != "999"


def test_a_broker_that_was_down_forgets_a_topic_recreated_meanwhile(new_cluster, group):
    cluster = new_cluster(brokers=2)
    placement = {"replication_factor": -1, "assignments": placed([1, 2])["assignments"]}
    with Broker(cluster.node(1)["address"]) as first:
        old = first.create(-1, **placement)
        first.append(old, batch(b"old", b"old", b"old"))
        with first.coordinator(group) as coordinator:
            coordinator.commit(group, old, 3)
        cluster.kill(2)
        wait_for(lambda: first.partition(old).isr_nodes == (1,))
        first.delete(old.name)
        new = first.create(-1, name=old.name, **placement)
        first.append(new, batch(b"new"))
        cluster.start(node=2)
        wait_for(lambda: len(first.partition(new).isr_nodes) == 2)
    cluster.stop(1)
    with Broker(cluster.node(2)["address"]) as second:
        wait_for(lambda: second.list_offset(new, LATEST).offset == 1)
        assert second.values(new) == [b"new"]
        assert second.committed(group, new).committed_offset == -1


def test_metadata_creates_a_topic_only_when_allowed(broker):
    allowed, implied, refused = new_name(), new_name(), new_name()
    assert broker.describe(refused).error_code == UNKNOWN
    broker.describe(allowed, create=True)
    broker.describe(implied, version=1)
    for name in (allowed, implied):
        assert broker.append(broker.served(name), batch(b"a")) == 0
    assert broker.describe(refused).error_code == UNKNOWN


def test_auto_creation_can_be_turned_off(new_cluster, topic):
    with Broker(new_cluster(settings={"auto.create.topics.enable": "false"}).bootstrap) as broker:
        assert broker.describe(topic, create=True).error_code == UNKNOWN
        broker.create()
        assert broker.describe(topic).error_code == UNKNOWN


def test_no_topics_means_all_in_metadata_v0_and_none_later(broker):
    name = broker.create().name
    assert name in [one.name for one in broker.call("metadata", 0, topics=[]).topics]
    assert name in [one.name for one in broker.call("metadata", 1, topics=None).topics]
    assert broker.call("metadata", 1, topics=[]).topics == ()


def test_the_offsets_topic_is_marked_internal(broker, group):
    with broker.coordinator(group):
        assert broker.describe("__consumer_offsets").is_internal
    assert not broker.describe(broker.create().name).is_internal


def test_partitions_are_described_in_pages(broker):
    names = sorted(broker.create(3).name for _ in range(2))
    fields = {"topics": [{"name": name} for name in reversed(names)], "response_partition_limit": 2}
    pages, cursor = [], None
    while cursor or not pages:
        page = broker.call("describe_topic_partitions", cursor=cursor, **fields)
        pages.append([(t.name, one.partition_index) for t in page.topics for one in t.partitions])
        after = page.next_cursor
        cursor = after and {
            "topic_name": after.topic_name,
            "partition_index": after.partition_index,
        }
    every = [(name, index) for name in names for index in range(3)]
    assert pages == [every[:2], every[2:4], every[4:]]


def test_a_new_topic_can_be_written_at_once(bootstrap3):
    for address in bootstrap3.split(","):
        with Broker(address) as broker:
            created = broker.try_create(new_name(), num_partitions=3, replication_factor=3)
            topic = Topic(created.name, created.topic_id)
            for partition in range(3):
                with broker.leader(topic, partition) as leader:
                    assert leader.append(topic, batch(b"a"), partition) == 0
