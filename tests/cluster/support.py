import contextlib
import socket
import subprocess
import sys

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from kcli.cluster.folder.cluster_folder import ClusterFolder
from kcli.cluster.planning import ports
from kcli.cluster.planning.plan import StartOptions
from kcli.cluster.processes import control
from kcli.cluster.start import start
from tests.support.clusters import KCLI, Cluster
from tests.support.tools import run

QUIET = {"log_level": 0}


class Folder(Cluster):
    """A `Cluster` that is left for the test to start."""

    def __init__(self, folder):
        self.folder, self.program = folder, KCLI

    def auto(self, *flags):
        started = self.start("--port", "auto", *flags)
        self.bootstrap = started["bootstrap_servers"]
        return started

    def refusal(self, *flags, status=1):
        done = self.command("start", *flags, status=status)
        assert done.stdout == ""
        return done.stderr

    def states(self):
        return {node["id"]: node["state"] for node in self.status()["nodes"]}

    def pids(self):
        return {node["id"]: node["pid"] for node in self.status()["nodes"]}

    def files(self):
        return {file.name: file.read_text() for file in self.folder.glob("*.properties")}

    def processes(self):
        """The command lines that mention this folder, by the system's account and not kcli's."""
        lines = subprocess.check_output(["ps", "-axww", "-o", "command="], text=True).splitlines()
        return [line for line in lines if f"{self.folder}/node-" in line]


def free_port(count=1):
    return ports.pick(count)


def port_of(address):
    return int(address.rpartition(":")[2])


def occupy(port):
    return socket.create_server(("127.0.0.1", port))


@contextlib.contextmanager
def stranger_locking(directory):
    code = (
        "import fcntl,sys; f=open(sys.argv[1],'w'); fcntl.lockf(f,fcntl.LOCK_EX); print(); input()"
    )
    words = [sys.executable, "-u", "-c", code, directory / ".lock"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        process.communicate(b"\n")


def write(path, **settings):
    path.write_text("".join(f"{k.replace('_', '.')}={v}\n" for k, v in settings.items()))
    return path


def create(bootstrap, topic, partitions=1, replicas=-1):
    admin = AdminClient({"bootstrap.servers": bootstrap} | QUIET)
    admin.create_topics([NewTopic(topic, partitions, replicas)])[topic].result(30)


def describe(bootstrap):
    admin = AdminClient({"bootstrap.servers": bootstrap} | QUIET)
    return admin.list_topics(timeout=30)


def produce(bootstrap, topic, count, partitions=1):
    failures = []
    producer = Producer({"bootstrap.servers": bootstrap, "acks": "all"} | QUIET)
    for number in range(count):
        options = {"partition": number % partitions, "on_delivery": lambda e, _: failures.append(e)}
        producer.produce(topic, b"%d" % number, **options)
    assert producer.flush(30) == 0
    assert failures == [None] * count


def readable(bootstrap, topic, partitions=1):
    """How many records a consumer would find at this moment."""
    consumer = Consumer({"bootstrap.servers": bootstrap, "group.id": "unused"} | QUIET)
    with contextlib.closing(consumer):
        each = (TopicPartition(topic, index) for index in range(partitions))
        return sum(consumer.get_watermark_offsets(one, timeout=30)[1] for one in each)


def up(cluster, **options):
    """Start from this process, which is quicker, and return the id that the brokers report."""
    start(folder := ClusterFolder(cluster.folder), StartOptions(**options))
    cluster.bootstrap = folder.manifest().bootstrap
    return describe(cluster.bootstrap).cluster_id


def down(cluster):
    control.stop(ClusterFolder(cluster.folder))


def ask(folder, *words, status=0, **options):
    """Run a tool that is given no address, and so finds the cluster in `folder`."""
    env = {"KCLI_CLUSTER_DIR": str(folder)} | options.pop("env", {})
    return run("kcli", *words, status=status, env=env, **options)


def topics(bootstrap):
    return {name for name in describe(bootstrap).topics if not name.startswith("__")}
