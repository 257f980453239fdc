"""DeleteRecords. A test that takes `broker` also runs on Apache Kafka, as an oracle."""

from kio.schema.errors import ErrorCode

from tests.broker.cleaning.support import delete_records, files, read_with_librdkafka, start_of
from tests.support.tools import wait_for
from tests.support.wire.batches import T0, batch
from tests.support.wire.broker import LATEST, new_name


def test_the_start_moves_into_a_batch_and_never_back(broker):
    topic = broker.create()
    broker.append(topic, batch(b"a", b"b", b"c"))
    assert delete_records(broker, topic.name, 2) == (ErrorCode.none, 2)
    assert delete_records(broker, topic.name, 1) == (ErrorCode.none, 2)
    assert start_of(broker, topic) == broker.list_offset(topic, T0).offset == 2
    assert broker.fetch(topic, 1).error_code == ErrorCode.offset_out_of_range
    assert read_with_librdkafka(broker.address, topic.name) == [(2, None, b"c")]
    assert delete_records(broker, topic.name, -1) == (ErrorCode.none, 3)
    assert broker.produce(topic, batch(b"d")).log_start_offset == 3


def test_refusals(broker):
    topic, compacted = broker.create(), broker.create(configs={"cleanup.policy": "compact"})
    broker.append(topic, batch(b"a"))
    with broker.coordinator(new_name()):  # This creates the internal topic.
        broker.served("__consumer_offsets")
    for name, offset, code in [
        (topic.name, 2, ErrorCode.offset_out_of_range),
        (topic.name, -2, ErrorCode.offset_out_of_range),
        (new_name(), 0, ErrorCode.unknown_topic_or_partition),
        (compacted.name, 0, ErrorCode.policy_violation),
        ("__consumer_offsets", 0, ErrorCode.invalid_topic_exception),
    ]:
        assert delete_records(broker, name, offset) == (code, -1)
    assert start_of(broker, topic) == 0


def test_an_empty_policy_allows_it(broker):
    topic = broker.create(configs={"cleanup.policy": ""})
    broker.append(topic, batch(b"a"))
    assert delete_records(broker, topic.name, 1) == (ErrorCode.none, 1)


def test_the_disk_is_freed_whatever_the_retention(eager, eager_cluster):
    topic = eager.create(configs={"retention.ms": -1})
    eager.append(topic, batch(b"a"))
    delete_records(eager, topic.name, -1)
    wait_for(lambda: [int(path.stem) for path in files(eager_cluster, topic.name)] == [1])
    wait_for(lambda: not files(eager_cluster, topic.name, "*.deleted"))
    assert eager.list_offset(topic, LATEST).offset == 1
