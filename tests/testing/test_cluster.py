import contextlib
import os
import signal
import subprocess
import sys

import pytest

from kcli import Admin, KcliError, Producer
from kcli.testing import KafkaCluster
from tests.support.tools import environment, run, wait_for
from tests.testing.support import is_gone, nodes_in


def test_faults_by_node_id(kafka_cluster):
    settings = {"num.partitions": 2, "auto.create.topics.enable": False}
    cluster = kafka_cluster(brokers=3, settings=settings)
    address = cluster.bootstrap_servers
    with Admin({"bootstrap.servers": address}) as admin:
        admin.topics.create("t")

        def live():
            return [node.id for node in admin.cluster.describe().nodes]

        assert len(admin.topics.find()["t"].partitions) == 2
        cluster.kill(2)
        wait_for(lambda: live() == [1, 3])
        with Producer({"bootstrap.servers": address}) as producer:
            assert producer.send("t", b"x").result().offset == 0
        cluster.start(2)
        cluster.pause(3)
        wait_for(lambda: live() == [1, 2])
        cluster.resume(3)
        wait_for(lambda: live() == [1, 2, 3])
    assert cluster.bootstrap_servers == address
    with pytest.raises(KcliError, match="There is no node 7"):
        cluster.kill(7)


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_restarts_leave_no_zombies(kafka_cluster, ending):
    cluster = kafka_cluster()
    (pid,) = nodes_in(cluster.folder)
    getattr(cluster, ending)(1)
    cluster.start(1)
    with pytest.raises(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)


def test_an_exception_in_the_block_carries_the_log_and_ends_the_cluster():
    with pytest.raises(ZeroDivisionError) as raised, KafkaCluster() as cluster:
        folder = cluster.folder
        assert len(nodes_in(folder)) == 1
        raise ZeroDivisionError
    assert "Starting kcli" in raised.value.__notes__[0]
    assert is_gone(folder)
    with pytest.raises(KcliError, match="is closed"):
        cluster.kill(1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"brokers": 0}, "brokers must be"),
        ({"brokers": "3"}, "brokers must be"),
        ({"controllers": 10}, "controllers must be"),
        ({"settings": {"num.partitions": "many"}}, "^settings: .*num.partitions"),
    ],
)
def test_bad_options_are_named_and_leave_nothing(options, cause, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(KcliError, match=cause), KafkaCluster(**options):
        pass
    assert list(tmp_path.iterdir()) == []


def test_it_needs_no_pytest():
    run(sys.executable, "-c", "import sys, kcli.testing; assert 'pytest' not in sys.modules")


@contextlib.contextmanager
def owner(tmp_path, source):
    """A process that makes a cluster under `tmp_path`, in a process group of its own."""
    prelude = "import os, sys\nfrom kcli.testing import KafkaCluster\n"
    with subprocess.Popen(
        [sys.executable, "-c", f"{prelude}{source}\nprint('ready', flush=True)\nsys.stdin.read()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment(TMPDIR=str(tmp_path)),
        start_new_session=True,
    ) as process:
        yield process, wait_for(lambda: list(tmp_path.glob("kcli-*")))[0]


@pytest.mark.parametrize(
    ("then", "kill"),
    [
        ("cluster.pause(1)", os.kill),
        ("cluster.kill(1); cluster.start(1)", os.killpg),
        ("if os.fork() == 0: cluster.close(); sys.stdin.read(); os._exit(0)", os.kill),
    ],
    ids=["paused", "restarted-and-whole-group", "with-a-fork-that-lives-on"],
)
def test_no_node_outlives_a_killed_owner(tmp_path, then, kill):
    with owner(tmp_path, f"cluster = KafkaCluster(); cluster.start()\n{then}") as (process, folder):
        assert process.stdout.readline() == b"ready\n"
        assert nodes_in(folder)
        kill(process.pid, signal.SIGKILL)
        wait_for(lambda: is_gone(folder))


def test_no_node_outlives_an_owner_killed_during_the_start(tmp_path):
    with owner(tmp_path, "KafkaCluster(3).start()") as (process, folder):
        wait_for(lambda: nodes_in(folder))
        process.kill()
        wait_for(lambda: is_gone(folder))
