"""Apache Kafka's own programs on kcli: Streams with exactly-once, and the tools."""

import collections
import random
import subprocess
import time
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.broker.transactions.support import Session, stable_offset
from tests.interop.clients import apache_home, apache_tool
from tests.support.tools import QUICK_JVM, require, run, wait_for
from tests.support.wire.broker import Broker

pytestmark = pytest.mark.slow

WORDS = [f"w{number}" for number in range(40)]
PATIENCE_S = 90


class Application:
    def __init__(self, folder, *arguments):
        require("javac")
        jars, source = apache_home() / "libs" / "*", Path(__file__).with_name("WordCount.java")
        run("javac", "-proc:none", "-cp", jars, "-d", folder, source)
        options = [
            f"-Dlog4j2.configurationFile={apache_home() / 'WARN.properties'}",
            f"-Djava.io.tmpdir={folder}",  # A killed JVM leaves RocksDB's library there.
        ]
        self.command = ["java", *QUICK_JVM, *options, "-cp", f"{folder}:{jars}", "WordCount"]
        self.command += [*arguments, folder / "state"]
        self.log = folder / "application.log"
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Tally:
    """Sends lines, and checks that each word's count goes 1, 2, 3 with no gap or repeat."""

    def __init__(self, bootstrap, application):
        common = {"bootstrap.servers": bootstrap, "reconnect.backoff.max.ms": 200, "log_level": 0}
        self.producer = Producer(common | {"enable.idempotence": True})
        self.consumer = Consumer(common | {"group.id": "tally", "enable.auto.commit": False})
        self.consumer.assign([TopicPartition("counts", index, 0) for index in range(3)])
        self.sent, self.counted = collections.Counter(), collections.Counter()
        self.application, self.random = application, random.Random(0)

    def send(self):
        words = self.random.choices(WORDS, k=8)
        self.sent.update(words)
        self.producer.produce("lines", " ".join(words), key=words[0])

    def read(self):
        assert self.application.process.poll() is None, self.application.log.read_text()[-4000:]
        for message in self.consumer.consume(1000, 0.02):
            if not message.error():
                word = message.key().decode()
                self.counted[word] += 1
                assert int(message.value()) == self.counted[word], word

    def keep_sending_until_counted(self):
        """Return once the count has caught up with what was sent, and more is in flight."""
        wanted, deadline = self.sent.total() + 200, time.monotonic() + PATIENCE_S
        while self.counted.total() < wanted:
            assert time.monotonic() < deadline, self.application.log.read_text()[-4000:]
            self.send()
            self.read()


@pytest.mark.timeout(400)
def test_a_streams_word_count_is_exact_while_brokers_and_the_application_die(new_cluster, tmp_path):
    cluster = new_cluster(brokers=3, settings={"min.insync.replicas": 2})
    with Broker(cluster.bootstrap.split(",")[0]) as broker:
        for name in ("lines", "counts"):
            broker.create(3, name=name, replication_factor=3)
    application = Application(tmp_path, cluster.bootstrap, "lines", "counts")
    tally = Tally(cluster.bootstrap, application)
    try:
        for node in (1, 2, 3):
            tally.keep_sending_until_counted()
            cluster.kill(node)
            tally.keep_sending_until_counted()
            if node < 3:
                application.kill()
                application.start()
            cluster.start(node=node)
        tally.keep_sending_until_counted()
        assert tally.producer.flush(PATIENCE_S) == 0
        wait_for(lambda: tally.read() or tally.counted.total() >= tally.sent.total(), PATIENCE_S)
        assert tally.counted == tally.sent
    finally:
        application.kill()
        tally.consumer.close()


def test_kafkas_tools_read_the_log_and_abort_a_transaction(new_cluster):
    cluster = new_cluster(settings={"transaction.state.log.num.partitions": 1})

    def tool(name, *flags):
        return run(*apache_tool(name, cluster.bootstrap), *flags).stdout

    with Broker(cluster.bootstrap) as broker:
        topic, session = broker.create(), Session(broker, "billing", v2=True).init()
        session.write(topic, b"a")
        session.end(commit=True)
        session.write(topic, b"b")
        described = tool("transactions", "describe", "--transactional-id", "billing").split()
        assert {"Ongoing", str(session.id), f"{topic.name}-0"} <= set(described)
        tool("transactions", "abort", "--topic", topic.name, "--partition", 0, "--start-offset", 2)
        assert stable_offset(broker, topic) == 4
    formatter = "org.apache.kafka.tools.consumer.TransactionLogMessageFormatter"
    flags = ("--topic", "__transaction_state", "--partition", 0, "--offset", 0, "--max-messages", 5)
    printed = tool("console-consumer", *flags, "--formatter", formatter)
    assert printed.count('"transactionalId":"billing"') == 5
    assert f'"transactionPartitions":[{{"topic":"{topic.name}","partitionIds":[0]}}]' in printed
