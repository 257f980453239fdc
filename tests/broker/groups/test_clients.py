"""Clients that we did not write, in groups that rebalance without stopping everyone."""

import subprocess
import threading

import pytest
from confluent_kafka import Consumer, KafkaException, Producer

from tests.broker.groups.consumers import describe
from tests.broker.groups.test_failures import address_other_than, node_at
from tests.interop.clients import apache_tool
from tests.support.tools import environment, run, wait_for
from tests.support.wire.broker import Broker

NEW = {"group.protocol": "consumer"}
CLASSIC = {"heartbeat.interval.ms": 100}
COOPERATIVE = CLASSIC | {"partition.assignment.strategy": "cooperative-sticky"}
QUICK = {"reconnect.backoff.max.ms": 200, "log_level": 0}
PARTITIONS = 6


class Reader:
    """Polls on a thread of its own, and commits each record."""

    def __init__(self, team, settings):
        common = {"group.id": team.group, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 50}
        self.team, self.owned, self.revoked = team, set(), 0
        self.consumer = Consumer(team.settings | common | settings)
        self.stopping, self.thread = threading.Event(), threading.Thread(target=self.run)

    def on_assign(self, _, partitions):
        taken = {each.partition for each in partitions}
        self.team.shared += [
            taken & other.owned for other in self.team.readers if taken & other.owned
        ]
        self.owned = self.owned | taken

    def on_revoke(self, _, partitions):
        self.owned = self.owned - {each.partition for each in partitions}
        self.revoked += len(partitions)

    def run(self):
        self.consumer.subscribe(
            [self.team.topic], on_assign=self.on_assign, on_revoke=self.on_revoke
        )
        while not self.stopping.is_set():
            if (message := self.consumer.poll(0.02)) and not message.error():
                try:
                    self.consumer.commit(message, asynchronous=False)
                except KafkaException as error:
                    self.team.refusals.append(error)
                self.team.read.append(int(message.value()))
        self.consumer.close()

    def stop(self):
        self.stopping.set()
        self.thread.join()


class Team:
    def __init__(self, bootstrap, group, replicas):
        with Broker(bootstrap.split(",")[0]) as broker:
            self.topic = broker.create(PARTITIONS, replication_factor=replicas).name
        self.settings, self.group = {"bootstrap.servers": bootstrap} | QUICK, group
        self.producer = Producer(self.settings | {"enable.idempotence": True})
        self.readers, self.read, self.shared, self.refusals, self.sent = [], [], [], [], 0

    def add(self, settings):
        self.readers.append(reader := Reader(self, settings))
        reader.thread.start()
        self.work()
        return reader

    def remove(self, reader):
        reader.stop()
        self.readers.remove(reader)
        self.work()

    def work(self):
        """Wait for even shares, and then see a record through each partition."""
        share = PARTITIONS // len(self.readers)
        wait_for(lambda: all(len(reader.owned) == share for reader in self.readers), 60)
        for index in range(PARTITIONS):
            self.producer.produce(self.topic, str(self.sent), partition=index)
            self.sent += 1
        assert self.producer.flush(60) == 0
        wait_for(lambda: len(set(self.read)) == self.sent, 60)
        assert self.shared == []
        assert len(self.read) == self.sent or self.refusals


@pytest.fixture
def new_team(group):
    teams = []

    def make(bootstrap, replicas=1):
        teams.append(Team(bootstrap, group, replicas))
        return teams[-1]

    yield make
    for reader in (reader for team in teams for reader in team.readers):
        reader.stop()


@pytest.mark.parametrize("settings", [NEW, COOPERATIVE], ids=["consumer", "cooperative"])
@pytest.mark.parametrize("brokers", [1, 3])
def test_only_what_moves_is_revoked_also_when_the_coordinator_dies(
    new_cluster, new_team, group_at, settings, brokers
):
    cluster = new_cluster(brokers=brokers)
    team = new_team(cluster.bootstrap, brokers)
    first, second = team.add(settings), team.add(settings)
    assert (first.revoked, second.revoked) == (3, 0)
    address = group_at(cluster.bootstrap.split(",")[0], team.group).link.address
    cluster.kill(node_at(cluster, address))
    if brokers == 1:
        cluster.start()
    else:
        group_at(address_other_than(cluster, address), team.group)
    team.work()
    third = team.add(settings)
    team.remove(third)
    assert (first.revoked, second.revoked) == (4, 1)


@pytest.mark.parametrize("old", [CLASSIC, COOPERATIVE], ids=["eager", "cooperative"])
def test_a_rolling_upgrade_and_its_undoing(bootstrap, new_team, group_at, old):
    team = new_team(bootstrap)
    group = group_at(bootstrap, team.group)
    first, second = team.add(old), team.add(old)
    new = team.add(NEW)
    team.remove(first), team.remove(second)
    assert [member.member_type for member in describe(group).members] == [1]
    team.add(old), team.remove(new)
    assert group.listed().group_type == "classic"


@pytest.mark.parametrize("settings", [NEW, COOPERATIVE], ids=["consumer", "classic"])
def test_the_groups_tool_lists_describes_and_resets_both_kinds(bootstrap, new_team, settings):
    def tool(*flags, status=0):
        done = run("kafka-consumer-groups", "--bootstrap-server", bootstrap, *flags, status=status)
        return [line.split() for line in done.stdout.splitlines() if line.startswith(team.group)]

    team = new_team(bootstrap)
    kind, assignor = (
        ("Consumer", "uniform") if settings is NEW else ("Classic", "cooperative-sticky")
    )
    reader, named = team.add(settings), ("--group", team.group)
    assert tool("--list", "--type", kind, "--state") == [[team.group, kind, "Stable"]]
    assert tool("--describe", *named, "--state")[0][3:] == [assignor, "Stable", "1"]
    assert tool("--describe", *named, "--members")[0][3:] == ["rdkafka", "6"]
    assert [row[3:6] for row in tool("--describe", *named)] == [["1", "1", "0"]] * PARTITIONS
    reset = ("--reset-offsets", *named, "--topic", team.topic, "--to-earliest", "--execute")
    tool(*reset, status=1)
    reader.stop(), tool(*reset)
    assert [row[3:6] for row in tool("--describe", *named)] == [["0", "1", "1"]] * PARTITIONS
    tool("--delete", *named)
    assert tool("--list") == []


@pytest.mark.slow
def test_javas_consumer_shares_a_group_and_its_tools_read_it(bootstrap, new_team, group_at):
    team = new_team(bootstrap)
    group, ours = group_at(bootstrap, team.group), team.add(NEW)
    flags = ("--topic", team.topic, "--group", team.group, "--max-messages", "3")
    flags += ("--command-property", "group.protocol=consumer")
    command = (*apache_tool("console-consumer", bootstrap), *flags)
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as java:
        try:
            wait_for(lambda: len(ours.owned) == 3 and describe(group).group_state == "Stable", 90)
            verbose = ("--describe", "--group", team.group, "--members", "--verbose")
            shown = run(*apache_tool("consumer-groups", bootstrap), *verbose)
            assert shown.stdout.count(f"{team.topic}:") == 4
            for index in sorted(set(range(PARTITIONS)) - ours.owned):
                team.producer.produce(team.topic, "java", partition=index)
            assert java.communicate(timeout=90)[0] == b"java\n" * 3
        finally:
            java.kill()
    team.work()
    assert len(team.read) == 2 * PARTITIONS
