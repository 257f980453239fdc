"""Run the admin tools, and set a scene for them with a client that we did not write."""

import contextlib
import json
import threading

from confluent_kafka import Consumer, Producer

from kcli import Admin
from kcli.common.topic_partition import TopicPartition
from tests.support.tools import run, wait_for


class Tools:
    """`tools.topics("--list")` runs `kafka-topics --list` against one cluster."""

    def __init__(self, address, folder=None):
        self.address, self.prefix = address, f"{folder}/" if folder else ""

    def run(self, name, *words, **options):
        address = ("--bootstrap-server", self.address)
        words = (*words, *address) if name == "cluster" else (*address, *words)
        return run(f"{self.prefix}kafka-{name}", *words, **options)

    def json(self, name, *words, **options):
        return json.loads(self.run(name, *words, "--output", "json", **options).stdout)

    def topics(self, *words, **options):
        return self.run("topics", *words, **options)

    def groups(self, *words, **options):
        return self.run("consumer-groups", *words, **options)

    def reset(self, *words, **options):
        return self.groups("--reset-offsets", *words, **options)

    def reassign(self, *words, **options):
        return self.run("reassign-partitions", *words, **options)

    def admin(self, **properties):
        return Admin({"bootstrap.servers": self.address} | properties)

    def create(self, topic, counts=(), *, assignment=(), value=b"v", **options):
        """Make a topic whose partitions hold `counts` records. Record N has the time N seconds."""
        with self.admin() as admin:
            partitions = None if assignment else len(counts) or 1
            admin.topics.create(topic, partitions=partitions, assignment=assignment, **options)
            admin.configs.alter("topic", topic, {"retention.ms": -1})
        if not any(counts):
            return
        producer = Producer({"bootstrap.servers": self.address, "log_level": 0})
        failures = []
        for partition, count in enumerate(counts):
            for number in range(1, count + 1):
                producer.produce(
                    topic,
                    value,
                    partition=partition,
                    timestamp=number * 1000,
                    on_delivery=lambda error, _: error and failures.append(error),
                )
        assert (producer.flush(30), failures) == (0, [])

    def commit(self, group, topic, offsets):
        with self.admin() as admin:
            wanted = {TopicPartition(topic, index): offset for index, offset in enumerate(offsets)}
            admin.group_offsets.commit(group, wanted)

    def committed(self, group):
        with self.admin() as admin:
            return [entry.offset for entry in admin.group_offsets.fetch([group])[group].values()]

    def replicas(self, topic):
        with self.admin() as admin:
            return [p.replicas for p in admin.topics.find([topic])[topic].partitions]

    @contextlib.contextmanager
    def members(self, group, topics, *settings):
        """Keep a member in the group for each of `settings`, from when the group is stable."""
        common = {"bootstrap.servers": self.address, "group.id": group, "log_level": 0}
        common |= {"enable.auto.commit": False}
        leave = threading.Event()

        def poll(own):
            classic = {} if "group.protocol" in own else {"heartbeat.interval.ms": 100}
            consumer = Consumer(common | classic | own)
            consumer.subscribe(topics)
            while not leave.is_set():
                consumer.poll(0.05)
            consumer.close()

        def is_stable():
            found = admin.groups.describe([group])[group]
            assigned = sum(len(member.assignment) for member in found.members)
            return (found.state, len(found.members), assigned) == ("Stable", len(threads), total)

        threads = [threading.Thread(target=poll, args=[own]) for own in settings or [{}]]
        for thread in threads:
            thread.start()
        try:
            with self.admin() as admin:
                total = sum(len(t.partitions) for t in admin.topics.find(topics).values())
                wait_for(is_stable, 60)
            yield
        finally:
            leave.set()
            for thread in threads:
                thread.join()


def write_plan(folder, topic, *replica_lists, **extra):
    entries = [
        {"topic": topic, "partition": index, "replicas": replicas} | extra
        for index, replicas in enumerate(replica_lists)
    ]
    (folder / "plan.json").write_text(json.dumps({"version": 1, "partitions": entries}))
    return "--reassignment-json-file", folder / "plan.json"
