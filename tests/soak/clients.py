"""What the soak's workers share: librdkafka's settings, patience, and a way to read to the end."""

import threading
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

# Far longer than any fault lasts, so running out of it means that something did not heal.
PATIENCE_S = 100
PARTITIONS = range(3)


def settings(bootstrap, **more):
    return {
        "bootstrap.servers": bootstrap,
        "reconnect.backoff.max.ms": 500,
        "retry.backoff.max.ms": 500,
        "topic.metadata.refresh.interval.ms": 2000,
        "log_level": 0,
    } | {name.replace("_", "."): value for name, value in more.items()}


def consumer(bootstrap, group, **more):
    strict = {"enable_auto_commit": False, "check_crcs": True, "auto_offset_reset": "earliest"}
    return Consumer(settings(bootstrap, group_id=group, **strict | more))


def insist(call, passing=lambda error: True):
    """Repeat a call while it fails with an error that may pass."""
    deadline = time.monotonic() + PATIENCE_S
    while True:
        try:
            return call()
        except KafkaException as failure:
            if not passing(failure.args[0]) or time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def starting_points(member, partitions):
    """The group's offsets, to assign with.

    Left to fetch them itself, librdkafka never starts if the coordinator has just moved.
    """

    def fetch():
        found = member.committed(partitions, 10)
        for each in found:
            if each.error:
                raise KafkaException(each.error)
        return found

    return [
        TopicPartition(each.topic, each.partition, max(each.offset, OFFSET_BEGINNING))
        for each in insist(fetch)
    ]


def read_whole(bootstrap, topic, least_end=0):
    """Each partition's committed records, from its start to its end.

    A new leader's high watermark may be behind what was acknowledged, and stays there while too
    few replicas are in sync. So an end below `least_end` is not taken for the end.
    """
    reader = consumer(bootstrap, "unused", enable_partition_eof=True, fetch_wait_max_ms=50)
    reader.assign([TopicPartition(topic, each, OFFSET_BEGINNING) for each in PARTITIONS])
    found, ended = [[] for _ in PARTITIONS], set()
    deadline = time.monotonic() + PATIENCE_S
    try:
        while len(ended) < len(PARTITIONS):
            assert time.monotonic() < deadline, f"only partitions {ended} of {topic} can be read"
            for message in reader.consume(10_000, 0.1):
                if not message.error():
                    found[message.partition()].append(message)
                elif (
                    message.error().code() == KafkaError._PARTITION_EOF
                    and message.offset() >= least_end
                ):
                    ended.add(message.partition())
        return found
    finally:
        reader.close()


class Worker(threading.Thread):
    """Repeats `step`, with a rest in between that bounds the load."""

    rest_s = 0.0

    def __init__(self):
        super().__init__(name=type(self).__name__, daemon=True)
        self.failure, self._ending = None, threading.Event()

    def run(self):
        try:
            while not self._ending.wait(self.rest_s):
                self.step()
            self.close()
        except Exception as error:
            self.failure = error

    def check(self):
        if self.failure:
            raise self.failure

    def ask_to_end(self):
        self._ending.set()

    def end(self):
        self.ask_to_end()
        self.join(PATIENCE_S)
        assert not self.is_alive(), f"{self.name} hangs"
        self.check()
