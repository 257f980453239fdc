"""Run the two console tools on one topic."""

import itertools
import select
import subprocess
import time

from tests.support.tools import environment, run, wait_for


class Console:
    def __init__(self, address, topic):
        self._common = ("--bootstrap-server", address, "--topic", topic)
        self._started = []

    def words(self, tool, *flags):
        return [f"kafka-console-{tool}", *self._common, *map(str, flags)]

    def produce(self, data, *flags, status=0):
        return run(*self.words("producer", *flags), input=data, text=False, status=status)

    def consume(self, *flags, status=0):
        return run(*self.words("consumer", *flags), text=False, status=status)

    def start(self, tool, *flags, **streams):
        """Start a tool on unbuffered pipes. `close` kills it if it is still there."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        words = self.words(tool, *flags)
        self._started.append(subprocess.Popen(words, env=environment(), bufsize=0, **streams))
        return self._started[-1]

    def close(self):
        for process in self._started:
            with process:
                process.kill()


def reader(*pairs):
    return [word for pair in pairs for word in ("--reader-property", pair)]


def client(*pairs):
    return [word for pair in pairs for word in ("--command-property", pair)]


def lines(values):
    return b"".join(value + b"\n" for value in values)


def read_until(stream, wanted):
    """Read an unbuffered stream until `wanted` has come."""
    seen = b""
    while wanted not in seen:
        assert select.select([stream], [], [], 60)[0], seen[-2000:]
        block = stream.read(65536)
        assert block, seen[-2000:]
        seen += block
    return seen


def write_transactions(peers, topic, committed, aborted):
    """Commit some records and abort others. Returns the librdkafka producer."""
    producer = peers.producer(**{"transactional.id": topic})
    producer.init_transactions(60)
    for records, end in ((committed, "commit"), (aborted, "abort")):
        producer.begin_transaction()
        for record in records:
            producer.produce(topic, **record)
        assert producer.flush(60) == 0
        getattr(producer, f"{end}_transaction")(60)
    return producer


def fill_awkwardly(peers, topic, **config):
    """Make a topic with all that a dump or a copy could lose. Returns its `contents`."""
    peers.create(topic, 3, **config)
    fields = [None, b"", b"\xff\x00\xfe", b'{"base64":"AA=="}', "é\r\n\u2028\x85\t ".encode()]
    start = int(time.time() * 1000) - 60_000
    records = [
        {"key": key, "value": value, "partition": n % 3, "timestamp": start + n * 7 % 11}
        | {"headers": [("h", value), ("h", key), ("", b"")][: n % 4]}
        for n, (key, value) in enumerate(itertools.product(fields, fields))
    ]
    write_transactions(peers, topic, records, [r | {"value": b"aborted"} for r in records])
    peers.write(topic, [b"plain"], partition=1, properties={"compression.type": "zstd"})
    return wait_for(lambda: len(found := contents(peers, topic)) == 26 and found)


def contents(peers, topic):
    """The committed records, as librdkafka reads them."""
    return [
        (m.partition(), m.timestamp(), m.key(), m.value(), m.headers()) for m in peers.read(topic)
    ]
