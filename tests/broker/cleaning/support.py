"""Settings that make cleaning prompt, and other people's consumers."""

import confluent_kafka
import kafka

from tests.support.tools import wait_for
from tests.support.wire.broker import EARLIEST

DELETE_HORIZON = 0x40
EAGER = {
    "log.retention.check.interval.ms": 50,
    "log.cleaner.backoff.ms": 50,
    "log.segment.delete.delay.ms": 0,
}
COMPACTED = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0}
PROMPTLY_COMPACTED = COMPACTED | {"max.compaction.lag.ms": 1}


def start_of(broker, topic):
    return broker.list_offset(topic, EARLIEST).offset


def delete_records(broker, name, offset, timeout=30):
    topics = [{"name": name, "partitions": [{"partition_index": 0, "offset": offset}]}]
    (result,) = broker.call("delete_records", topics=topics, timeout=timeout).topics[0].partitions
    return result.error_code, result.low_watermark


def files(cluster, topic, pattern="*.log"):
    return sorted(cluster.folder.glob(f"**/{topic}-*/{pattern}"))


def stored_bytes(broker, name):
    """What the log directories of this broker hold of a topic."""
    folders = broker.call("describe_log_dirs", topics=None).results
    topics = [topic for folder in folders for topic in folder.topics if topic.name == name]
    return sum(partition.partition_size for topic in topics for partition in topic.partitions)


def read_with_librdkafka(bootstrap, name, isolation="read_committed"):
    """The offset, key and value of each record up to the end."""
    settings = {"group.id": "unused", "enable.partition.eof": True, "enable.auto.commit": False}
    settings |= {"bootstrap.servers": bootstrap, "isolation.level": isolation}
    consumer = confluent_kafka.Consumer(settings | {"fetch.wait.max.ms": 10})
    consumer.assign([confluent_kafka.TopicPartition(name, 0, confluent_kafka.OFFSET_BEGINNING)])
    found = []
    while not (message := consumer.poll(30)).error():
        found.append((message.offset(), message.key(), message.value()))
    consumer.close()
    assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
    return found


def read_with_kafka_python(bootstrap, name):
    consumer = kafka.KafkaConsumer(bootstrap_servers=bootstrap, isolation_level="read_committed")
    partition, found = kafka.TopicPartition(name, 0), []
    consumer.assign([partition])
    consumer.seek_to_beginning()
    end = consumer.end_offsets([partition])[partition]

    def is_at_end():
        found.extend((r.offset, r.key, r.value) for r in consumer.poll(100).get(partition, ()))
        return consumer.position(partition) == end

    wait_for(is_at_end)
    consumer.close()
    return found
