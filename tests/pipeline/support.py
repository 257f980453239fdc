"""Pipelines' files, their input, and their output as other programs read it."""

import contextlib
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import confluent_kafka
import pytest

import kcli
from tests.pipeline.servers import QUICK_JAVA
from tests.support.tools import wait_for

if missing := [
    name for name in ("pyspark", "psycopg", "urllib3", "yaml") if find_spec(name) is None
]:
    reason = f"the spark extra is not installed: {', '.join(missing)}"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)

ORDER = "id INT, customer STRING, amount DOUBLE"
QUICK_JVM = {"JAVA_TOOL_OPTIONS": " ".join(QUICK_JAVA)}


def orders(first, last):
    return [{"id": n, "customer": f"c{n % 7}", "amount": n % 50 / 4} for n in range(first, last)]


def totals_of(rows):
    totals = {}
    for row in rows:
        totals[row["customer"]] = totals.get(row["customer"], 0) + row["amount"]
    return unordered({"customer": name, "total": total} for name, total in totals.items())


def unordered(rows):
    return sorted(rows, key=lambda row: repr(sorted(row.items())))


def create(bootstrap, topic, partitions=1, **options):
    with kcli.Admin({"bootstrap.servers": bootstrap}) as admin:
        admin.topics.create(topic, partitions=partitions, **options)


def send(bootstrap, topic, values, partition=None, **options):
    """Send dicts as JSON, and bytes as they are: to each partition in turn, or to one."""
    with kcli.Producer({"bootstrap.servers": bootstrap}) as producer:
        count = len(producer.partitions_for(topic))
        deliveries = [
            producer.send(
                topic,
                json.dumps(value).encode() if isinstance(value, dict) else value,
                partition=index % count if partition is None else partition,
                **options,
            )
            for index, value in enumerate(values)
        ]
        return [delivery.result(60) for delivery in deliveries]


def fill(bootstrap, topic, values, partitions=1):
    create(bootstrap, topic, partitions)
    return send(bootstrap, topic, values)


def write_file(folder, name="pipeline", **document):
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps({"group": f"{folder.name}-{name}"} | document, indent=1))
    return path


def run_once(path, bootstrap):
    from kcli.pipeline import run_file

    return run_file(path, {"bootstrap.servers": bootstrap}, once=True)


@contextlib.contextmanager
def running(path, bootstrap):
    """Keep a file's pipeline live, in the session that is running. Yield a `wait_for`."""
    from kcli.pipeline import files, session
    from kcli.pipeline.runtime.streaming import RunListener

    spark, stop = session(), threading.Event()
    arguments = files.load(path), {"bootstrap.servers": bootstrap}, lambda _: spark
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(files.run, *arguments, RunListener(stop.is_set), once=False)
        try:
            yield lambda condition: wait_for(lambda: run.done() or condition(), 600)
        finally:
            stop.set()
            run.result()


def checkpoint_of(path):
    return path.parent / ".kcli" / path.stem


def forget_last_commit(path):
    """Have Spark run the last batch again."""
    commits = checkpoint_of(path) / "spark/commits"
    last = max(int(file.name) for file in commits.iterdir() if file.name.isdigit())
    for file in (*commits.glob(f"{last}"), *commits.glob(f".{last}.*")):
        file.unlink()


def dead_letter_files(path):
    files = sorted((checkpoint_of(path) / "dead-letters").glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def parquet_rows(folder):
    import pyarrow.parquet

    return pyarrow.parquet.read_table(folder).to_pylist()


def records(bootstrap, topic, isolation="read_committed"):
    """All that librdkafka reads from a topic."""
    settings = {"bootstrap.servers": bootstrap, "group.id": "unused", "log_level": 0}
    settings |= {"isolation.level": isolation, "enable.partition.eof": True}
    settings["fetch.wait.max.ms"] = 10  # It learns of an end from a fetch that finds nothing.
    found, ended = [], set()
    with confluent_kafka.Consumer(settings | {"enable.auto.commit": False}) as consumer:
        numbers = consumer.list_topics(topic, 30).topics[topic].partitions
        start = confluent_kafka.OFFSET_BEGINNING
        consumer.assign([confluent_kafka.TopicPartition(topic, n, start) for n in numbers])

        def has_ended():
            for message in consumer.consume(10_000, 0.05):
                if message.error() is None:
                    found.append(message)
                elif message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF:
                    ended.add(message.partition())
            return len(ended) == len(numbers)

        wait_for(has_ended, 60)
    return found


def settled_records(bootstrap, topic):
    """Like `records`, once the markers of ended transactions have arrived."""
    with kcli.Admin({"bootstrap.servers": bootstrap}) as admin:
        numbers = range(len(admin.topics.find([topic])[topic].partitions))
    partitions = [kcli.TopicPartition(topic, number) for number in numbers]

    def ends(isolation):
        with kcli.Consumer({"bootstrap.servers": bootstrap, "isolation.level": isolation}) as c:
            c.assign(partitions)
            c.seek_to_end(*partitions)
            return [c.position(partition) for partition in partitions]

    wait_for(lambda: ends("read_committed") == ends("read_uncommitted"), 60)
    return records(bootstrap, topic)


def committed(bootstrap, group):
    with kcli.Admin({"bootstrap.servers": bootstrap}) as admin:
        return sum(each.offset for each in admin.group_offsets.fetch([group])[group].values())
