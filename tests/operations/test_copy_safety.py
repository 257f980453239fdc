"""A copy doubles, reorders and misplaces nothing, and holds little at a time."""

import json
import os
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from kcli import KcliError
from kcli.client.copying import Copy
from kcli.client.copying.clients import ROUND_BYTES, ClusterClients, size_of
from kcli.client.network.brokers import Brokers
from kcli.client.offset_ranges import Window
from kcli.client.settings import ClientSettings
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.messages.produce import ProduceRequest
from tests.client.peers import Peers, numbers
from tests.commands.console.test_copy import copy

CALL = Brokers.call


def before_each_write(monkeypatch, act):
    def call(brokers, node_id, request, *more):
        if isinstance(request, ProduceRequest):
            act(node_id, request, *more)
        return CALL(brokers, node_id, request, *more)

    monkeypatch.setattr(Brokers, "call", call)


def kill_at_first_write(peers, topic, monkeypatch, **options):
    """Return a function that lets the request arrive which the network held back."""
    held = []

    def hold(*call):
        held.append(call)
        raise KeyboardInterrupt

    before_each_write(monkeypatch, hold)
    with pytest.raises(KeyboardInterrupt):
        copy(peers, topic, **options)
    monkeypatch.undo()

    def arrive(*_):
        with Brokers(ClientSettings({"bootstrap.servers": peers.address})) as brokers:
            while held:
                CALL(brokers, *held.pop())

    return arrive


@pytest.mark.parametrize("moment", ["before", "meanwhile", "in other batches", "after"])
def test_a_late_request_of_a_killed_run_doubles_nothing(peers, topic, monkeypatch, moment):
    peers.create(topic)
    peers.write(topic, numbers(50))
    arrive = kill_at_first_write(peers, topic, monkeypatch)
    if moment == "before":
        arrive()
    elif moment != "after":
        before_each_write(monkeypatch, arrive)  # The next run has looked, and found nothing.
    if moment == "in other batches":
        monkeypatch.setattr("kcli.client.copying.writer._DEFAULTS", {"batch.size": "100"})
    assert copy(peers, topic).complete
    arrive()
    assert peers.values(f"{topic}-copy") == numbers(50)


def test_restamped_records_are_known_again(ours, topic, monkeypatch):
    ours.write(topic, numbers(5), timestamp=int(time.time() - 60) * 1000)
    kill_at_first_write(ours, topic, monkeypatch, restamp=True)()
    assert copy(ours, topic, restamp=True).records == 0
    assert ours.values(f"{topic}-copy") == numbers(5)


def test_progress_of_version_1_resumes(ours, topic):
    ours.write(topic, numbers(2))
    copy(ours, topic)
    ours.write(topic, numbers(5, start=2))
    # Its round was cut short after one record.
    ours.write(f"{topic}-copy", [b"2"], timestamp=ours.read(topic)[2].timestamp()[1])
    (path,) = Path(os.environ["XDG_STATE_HOME"], "kcli/copies").glob(f"{topic}-copy-*.json")
    progress = {
        "version": 1,
        "interrupted": True,
        "passes": [{"from_ms": None, "until_ms": None, "ends": {"0": 2}}],
        "doubts": {"0": {"until": 5, "target_start": 2}},
    }
    path.write_text(json.dumps(progress))
    assert copy(ours, topic).records == 4
    assert ours.values(f"{topic}-copy") == numbers(7)


def test_a_wider_window_puts_no_old_value_after_a_new_one(ours, topic):
    now = int(time.time() * 1000)
    ours.create(topic, **{"cleanup.policy": "compact"})
    for key, value, age_ms in ((b"a", b"old", 50), (b"b", b"only", 40), (b"a", b"new", 10)):
        ours.write(topic, [value], key=key, timestamp=now - age_ms)
    copy(ours, topic, window=Window(now - 20))
    copy(ours, topic)
    assert ours.values(f"{topic}-copy") == [b"new", b"only"]


def test_a_target_that_would_part_keys_from_their_records_is_refused(ours, topic):
    ours.create(topic, 2)
    ours.write(topic, [b"a"], key=b"k")
    ours.create(f"{topic}-copy", 3)
    with pytest.raises(KcliError, match="next record would land apart"):
        copy(ours, topic)
    ours.delete(f"{topic}-copy")
    ours.write(f"{topic}-copy", [b"own"], key=b"k")
    with pytest.raises(KcliError, match="Growing it would part"):
        copy(ours, topic, append=True)
    assert len(ours.leaders(f"{topic}-copy")) == 1


def test_rounds_are_bounded_by_decompressed_bytes(ours, topic):
    count, size = 120, 500_000
    with ours.our_producer(**{"compression.type": "zstd"}) as producer:
        producer.send_many(topic, [bytes(size)] * count)
    partition = TopicPartition(topic, 0)
    with ExitStack() as stack:
        clients = ClusterClients({"bootstrap.servers": ours.address}, stack, committed=True)
        sizes = [
            sum(map(size_of, r)) for r, _ in clients.rounds({partition: 0}, {partition: count})
        ]
    assert sum(sizes) == count * size
    assert max(sizes) <= 3 * ROUND_BYTES
    steps = []
    assert copy(ours, topic, on_progress=lambda done, _: steps.append(done)).records == count
    assert steps[0] * size <= 3 * ROUND_BYTES


def test_a_copy_rides_through_the_loss_of_a_leader(ours, topic, new_cluster, monkeypatch):
    cluster = new_cluster(brokers=3)
    theirs, writes = Peers(cluster.bootstrap), []
    ours.create(topic, 3)
    theirs.create(topic, 3, 3)
    for partition in range(3):
        ours.write(topic, numbers(300), partition=partition)

    def lose_an_answer(node_id, *request):
        writes.append(node_id)
        if len(writes) == 4:
            with Brokers(ClientSettings({"bootstrap.servers": theirs.address})) as brokers:
                CALL(brokers, node_id, *request)
            cluster.kill(node_id)

    before_each_write(monkeypatch, lose_an_answer)
    target = {"bootstrap.servers": theirs.address, "batch.size": "1000"}
    with Copy({"bootstrap.servers": ours.address}, target) as job:
        assert job.topic(topic).records == 900
    assert theirs.values(topic) == numbers(300) * 3
