"""Reads, writes and commits its offsets in one transaction, and spoils some on purpose.

It is a process of its own, because librdkafka's send_offsets_to_transaction can wait for ever on
a group coordinator that has left the cluster. Then it ends, as a crashed application would.
"""

import collections
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from random import Random

from confluent_kafka import KafkaException, Producer, TopicPartition

from tests.soak.clients import (
    PARTITIONS,
    PATIENCE_S,
    Worker,
    consumer,
    insist,
    settings,
    starting_points,
)
from tests.soak.ledger import COPY, SMALL_BATCHES, SOURCE, TABLE, table_changes

NEVER_COMMITTED = b"-1"
STUCK_S = 4


class Copier:
    def __init__(self, bootstrap, random):
        self._bootstrap, self._random = bootstrap, random
        self._consumer = self._producer = None

    def step(self):
        try:
            if self._producer is None:
                self._start_afresh()
            if messages := [m for m in self._consumer.consume(2000, 0.02) if not m.error()]:
                self._copy(messages)
        except KafkaException as failure:
            # The offsets that the group has committed say whether this one took effect.
            report(failure.args[0].name())
            self._producer = None

    def _start_afresh(self):
        """Fence the last producer, and go back to the group's offsets."""
        options = {"transactional_id": "copier", "transaction_timeout_ms": 15_000}
        options |= SMALL_BATCHES | {"compression_type": "lz4"}
        self._producer = Producer(settings(self._bootstrap, **options))
        retry(self._producer.init_transactions)
        if self._consumer:
            self._consumer.close()
        self._consumer = consumer(self._bootstrap, "copier")
        partitions = [TopicPartition(SOURCE, each) for each in PARTITIONS]
        self._consumer.assign(starting_points(self._consumer, partitions))

    def _copy(self, messages):
        fate = self._random.choices(["committed", "aborted", "abandoned"], [85, 13, 2])[0]
        if fate != "committed":
            self._write(messages, spoiled=True)
            self._producer.flush(PATIENCE_S)
            report(fate)
            if fate == "abandoned":
                self._producer = None
                return
            retry(self._producer.abort_transaction)
        self._write(messages, spoiled=False)
        retry(self._producer.commit_transaction)
        report("committed")

    def _write(self, messages, spoiled):
        producer, ends = self._producer, {}
        producer.begin_transaction()
        for message in messages:
            partition, number = message.partition(), int(message.value())
            producer.produce(COPY, NEVER_COMMITTED if spoiled else message.value(), None, partition)
            for key, value in table_changes(number):
                producer.produce(TABLE, NEVER_COMMITTED if spoiled else value, key, partition)
            ends[partition] = message.offset() + 1
        offsets = [TopicPartition(SOURCE, *each) for each in ends.items()]
        signal.alarm(STUCK_S)
        try:
            group = self._consumer.consumer_group_metadata()
            retry(producer.send_offsets_to_transaction, offsets, group)
        finally:
            signal.alarm(0)


def retry(call, *arguments):
    insist(lambda: call(*arguments, 10), lambda error: error.retriable())


def report(outcome):
    os.write(1, f"{outcome}\n".encode())


class Supervisor(Worker):
    """Keeps a copier running, and counts what becomes of its transactions."""

    def __init__(self, bootstrap, seed):
        super().__init__()
        self._address, self._random, self._process = bootstrap, Random(seed), None
        self.outcomes = collections.Counter()

    def step(self):
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, self._address, str(self._random.random())],
                cwd=Path(__file__).parents[2],
                stdout=subprocess.PIPE,
                bufsize=0,
            )
        if not select.select([self._process.stdout], [], [], 0.5)[0]:
            return
        if outcome := self._process.stdout.readline().decode().strip():
            self.outcomes[outcome] += 1
        else:
            assert self._process.wait() == -signal.SIGALRM, "the copier failed"
            self.outcomes["crashed"] += 1
            self.close()

    def close(self):
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()


if __name__ == "__main__":
    copier, parent = Copier(sys.argv[1], Random(sys.argv[2])), os.getppid()
    while os.getppid() == parent:
        copier.step()
        time.sleep(0.2)
