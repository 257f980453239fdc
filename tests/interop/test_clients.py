"""One working day of each third-party client, watched over the wire."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from kio.schema.consumer_protocol_assignment.v0.data import ConsumerProtocolAssignment
from kio.serial import entity_reader

from tests.interop.clients import BUILD_TIMEOUT_S, QUICK_CLIENTS, SLOW_CLIENTS
from tests.support.tools import environment, run, wait_for
from tests.support.wire.batches import CODECS, batch, header_of, records, split
from tests.support.wire.broker import LATEST, Broker

PARTITIONS = range(4)
REBALANCE_TIMEOUT_S = 40  # Below most clients' session timeout, which would hide a lost leave.


class Member:
    """A running consumer."""

    def __init__(self, command, output):
        self.output = output
        with output.open("w") as file:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, env=environment()
            )

    def lines(self):
        return self.output.read_text().split("\n")[:-1]

    def has(self, lines):
        assert self.process.poll() is None, "the consumer has exited"
        return set(lines) <= set(self.lines())

    def leave(self):
        self.process.terminate()
        assert self.process.wait(REBALANCE_TIMEOUT_S) in (0, 143)  # A JVM reports the signal.


class Scene:
    """A topic and a group, as the brokers see them."""

    def __init__(self, broker, topic, group):
        self.broker, self.group = broker, group
        self.topic = broker.served(topic, len(PARTITIONS))

    def write_to_each_partition(self, word):
        for partition in PARTITIONS:
            with self.broker.leader(self.topic, partition) as leader:
                leader.append(self.topic, batch(b"%d" % partition, key=word.encode()), partition)
        return [f"{word}\t{partition}" for partition in PARTITIONS]

    def stored_batches(self):
        for partition in PARTITIONS:
            with self.broker.leader(self.topic, partition) as leader:
                yield from split(leader.fetch(self.topic, 0, partition).records)

    def wait_until_shared_by(self, count):
        """Return each member's partitions, once all have some and none is left over."""

        def settled():
            (group,) = coordinator.call("describe_groups", 4, groups=[self.group]).groups
            if group.group_state != "Stable" or len(group.members) != count:
                return None
            shares = [assigned(member.member_assignment) for member in group.members]
            every = sorted(partition for share in shares for partition in share)
            return all(shares) and every == list(PARTITIONS) and sorted(shares)

        with self.broker.coordinator(self.group) as coordinator:
            return wait_for(settled, REBALANCE_TIMEOUT_S)

    def lag(self, partition):
        with (
            self.broker.leader(self.topic, partition) as leader,
            self.broker.coordinator(self.group) as coordinator,
        ):
            end = leader.list_offset(self.topic, LATEST, partition).offset
            return end - coordinator.committed(self.group, self.topic, partition).committed_offset


def assigned(blob):
    assignment, _ = entity_reader(ConsumerProtocolAssignment)(blob, 2)  # After its version.
    return sorted(index for topic in assignment.assigned_partitions for index in topic.partitions)


@pytest.fixture(
    scope="module",
    params=[*QUICK_CLIENTS, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW_CLIENTS)],
)
def client(request, tmp_path_factory):
    return (QUICK_CLIENTS | SLOW_CLIENTS)[request.param](tmp_path_factory.mktemp(request.param))


@pytest.fixture(params=["bootstrap", "bootstrap3"])
def servers(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def join(client, servers, topic, group, tmp_path):
    members = []

    def start():
        output = tmp_path / f"member-{len(members)}"
        members.append(Member(client.consumer(servers, topic, group), output))
        return members[-1]

    yield start
    for member in members:
        member.process.kill()
        member.process.wait()


def produce_with_each_codec(client, servers, scene):
    # The values are repetitive, because clients compress only what gets smaller.
    lines = {codec: [f"{codec}-{n}\t{codec * 100}{n}" for n in range(50)] for codec in CODECS}

    def produce(codec):
        command = client.producer(servers, scene.topic.name, codec)
        run(*command, input="\n".join(lines[codec]) + "\n")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(produce, CODECS))

    def stored():
        batches = scene.stored_batches()
        found = [(header_of(one).codec, r.key.decode()) for one in batches for r in records(one)]
        return len(found) >= 50 * len(CODECS) and sorted(found)

    # Some clients default to acks=1, and so return before the records can be read.
    expected = [(codec, line.split("\t")[0]) for codec in CODECS for line in lines[codec]]
    assert wait_for(stored) == sorted(expected)
    return [line for codec in CODECS for line in lines[codec]]


def share_with_a_second_member(scene, first, join):
    second = join()
    shares = scene.wait_until_shared_by(2)
    lines = scene.write_to_each_partition("shared")
    wait_for(lambda: all(first.has([line]) or second.has([line]) for line in lines))
    read = [[p for p in PARTITIONS if member.has([lines[p]])] for member in (first, second)]
    assert sorted(read) == shares
    second.leave()
    scene.wait_until_shared_by(1)


@pytest.mark.timeout(BUILD_TIMEOUT_S)
def test_create_produce_consume_rebalance_and_resume(client, servers, topic, group, join):
    client.create(servers, topic, len(PARTITIONS))
    with Broker(servers.split(",")[0]) as broker:
        scene = Scene(broker, topic, group)
        assert len(broker.partition(scene.topic).replica_nodes) == len(servers.split(","))
        sent = produce_with_each_codec(client, servers, scene)

        first = join()
        wait_for(lambda: first.has(sent), REBALANCE_TIMEOUT_S)
        assert sorted(first.lines()) == sorted(sent)

        share_with_a_second_member(scene, first, join)
        alone = scene.write_to_each_partition("alone")
        wait_for(lambda: first.has(alone))
        first.leave()
        assert [scene.lag(partition) for partition in PARTITIONS] == [0] * len(PARTITIONS)

        missed = scene.write_to_each_partition("missed")
        resumed = join()
        wait_for(lambda: resumed.has(missed), REBALANCE_TIMEOUT_S)
        assert sorted(resumed.lines()) == missed
