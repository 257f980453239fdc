"""librdkafka's idempotent producer and a group of its consumers, kept running through faults."""

import threading

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.tools import run, wait_for

QUICK_TO_RETRY = {
    "reconnect.backoff.max.ms": 200,
    "retry.backoff.max.ms": 200,
    "topic.metadata.refresh.interval.ms": 500,
    "socket.timeout.ms": 3000,
    "log_level": 0,
}
MAX_RECORDS = 2_000_000


def create(cluster, topic, *flags):
    run(
        "kafka-topics",
        "--bootstrap-server",
        cluster.bootstrap,
        "--create",
        "--topic",
        topic,
        *flags,
    )


def describe(address, topic):
    """Each partition's (leader, ISR), as one broker sees it."""
    client = Producer({"bootstrap.servers": address, "log_level": 0})
    found = client.list_topics(topic, timeout=30).topics[topic].partitions
    return [(found[index].leader, sorted(found[index].isrs)) for index in sorted(found)]


def read_all(address, topic, partitions=1):
    """Each partition's values, up to its high watermark."""
    settings = {"bootstrap.servers": address, "group.id": "reader", "enable.partition.eof": True}
    consumer = Consumer(settings | QUICK_TO_RETRY | {"enable.auto.commit": False})
    consumer.assign([TopicPartition(topic, index, 0) for index in range(partitions)])
    values, ended = [[] for _ in range(partitions)], set()

    def read():
        for message in consumer.consume(10_000, 0.05):
            if not message.error():
                values[message.partition()].append(message.value())
            elif message.error().name() == "_PARTITION_EOF":
                ended.add(message.partition())
        return len(ended) == partitions

    wait_for(read, 60)
    consumer.close()
    return values


def write(address, topic, *values, **settings):
    """Return each value's error, or None."""
    errors = []
    producer = Producer(
        {"bootstrap.servers": address, "message.timeout.ms": 30_000} | QUICK_TO_RETRY | settings
    )
    for value in values:
        producer.produce(
            topic, value, partition=0, on_delivery=lambda error, _: errors.append(error)
        )
    producer.flush()
    return errors


class Traffic:
    def __init__(self, address, topic, partitions):
        self._address, self._topic, self._partitions = address, topic, partitions
        self.acknowledged = [[] for _ in range(partitions)]
        self.consumed = [{} for _ in range(partitions)]
        self.committed = [0] * partitions
        self.errors = []
        self._stop_writing, self._stop_reading = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=work) for work in (self._write, self._read, self._read)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop_writing.set()
        self._stop_reading.set()
        for thread in self._threads:
            thread.join()

    def wait_for_progress(self):
        """Wait until every partition has taken new records, and the group has committed them."""
        before = [len(each) + 10 for each in self.acknowledged]
        wait_for(
            lambda: all(n > least for n, least in zip(self.committed, before, strict=True)), 90
        )

    def verify(self):
        self._stop_writing.set()
        self._threads[0].join()
        assert self.errors == []
        assert read_all(self._address, self._topic, self._partitions) == self.acknowledged
        wanted = [dict(enumerate(values)) for values in self.acknowledged]
        wait_for(lambda: self.consumed == wanted, 60)

    def _write(self):
        def delivered(error, message):
            if error:
                self.errors.append(error)
            else:
                self.acknowledged[message.partition()].append(message.value())

        settings = {"enable.idempotence": True, "acks": "all", "message.timeout.ms": 120_000}
        producer = Producer({"bootstrap.servers": self._address} | QUICK_TO_RETRY | settings)
        for number in range(MAX_RECORDS):
            if self._stop_writing.is_set():
                break
            producer.produce(
                self._topic,
                b"%d" % number,
                partition=number % self._partitions,
                on_delivery=delivered,
            )
            if number % 20 == 0 or len(producer) > 2000:
                producer.poll(0.02)
        producer.flush()

    def _read(self):
        def committed(error, offsets):
            for each in () if error else offsets:
                if not each.error:
                    self.committed[each.partition] = max(
                        self.committed[each.partition], each.offset
                    )

        settings = {
            "bootstrap.servers": self._address,
            "group.id": self._topic,
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 100,
            "heartbeat.interval.ms": 300,
            "session.timeout.ms": 6000,
            "on_commit": committed,
        }
        consumer = Consumer(settings | QUICK_TO_RETRY)
        consumer.subscribe([self._topic])
        while not self._stop_reading.is_set():
            for message in consumer.consume(1000, 0.05):
                if not message.error():
                    seen = self.consumed[message.partition()].setdefault(
                        message.offset(), message.value()
                    )
                    if seen != message.value():
                        self.errors.append(f"offset {message.offset()} changed after it was read")
        consumer.close()
