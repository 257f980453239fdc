"""A real Apache Kafka 2.8 with its ZooKeeper, for slow tests. Import the fixture where it is used.

It still stores message formats 0 and 1, in a topic with `message.format.version`.
"""

import contextlib
import socket
import subprocess

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.clusters import REFERENCE
from tests.support.tools import QUICK_JVM, require, run, wait_for

BROKER = {
    "broker.id": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
}


@contextlib.contextmanager
def running_kafka_2_8(folder, settings=None):
    """Yield the address of one broker, which has these `settings`."""
    require("java", "mvn")
    home = run(*REFERENCE, "home-2.8", timeout=600).stdout.strip()
    folder.mkdir(parents=True, exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        keeper_port, address = a.getsockname()[1], f"127.0.0.1:{b.getsockname()[1]}"
    keeper = {
        "dataDir": folder / "zookeeper",
        "clientPortAddress": "127.0.0.1",
        "clientPort": keeper_port,
        "admin.enableServer": "false",
        "forceSync": "no",
        "preAllocSize": 1024,
    }
    broker = BROKER | {
        "zookeeper.connect": f"127.0.0.1:{keeper_port}",
        "listeners": f"PLAINTEXT://{address}",
        "log.dirs": folder / "data",
    }
    programs = {
        "org.apache.zookeeper.server.ZooKeeperServerMain": keeper,
        "kafka.Kafka": broker | (settings or {}),
    }
    with contextlib.ExitStack() as stack:
        log, processes = stack.enter_context((folder / "servers.log").open("w")), []
        for main, properties in programs.items():
            file = folder / f"{main}.properties"
            file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
            command = ["java", "-Xmx384m", *QUICK_JVM, "-cp", f"{home}/libs/*", main, file]
            processes.append(stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log)))
            stack.callback(processes[-1].kill)

        def is_up():
            assert all(process.poll() is None for process in processes), f"see {log.name}"
            with contextlib.suppress(KafkaException):
                client = AdminClient({"bootstrap.servers": address, "log_level": 0})
                return client.list_topics(timeout=0.5).controller_id == 1

        wait_for(is_up, 120)
        yield address


@pytest.fixture(scope="session")
def apache_2_8(tmp_path_factory):
    """One broker that tests share."""
    with running_kafka_2_8(tmp_path_factory.mktemp("kafka-2.8")) as address:
        yield address
