"""Rebalances that move only some partitions, by either protocol, and the hooks of all kinds."""

import contextlib
import subprocess

import pytest

from kcli import ClientWarning, KafkaError, KcliError, TopicPartition
from tests.client.peers import Peers, held_by, numbers, take, take_values
from tests.interop.clients import apache_tool
from tests.support.tools import environment, wait_for

COOPERATIVE = {"partition.assignment.strategy": "cooperative-sticky"}
BY_COORDINATOR = {"group.protocol": "consumer", "heartbeat.interval.ms": None}
INCREMENTAL = pytest.mark.parametrize("kind", [COOPERATIVE, BY_COORDINATOR], ids=["sticky", "new"])
EVERY_KIND = pytest.mark.parametrize(
    "kind", [{}, COOPERATIVE, BY_COORDINATOR], ids=["eager", "sticky", "new"]
)


class Events(list):
    def hooks(self):
        def hook(name):
            return lambda partitions: self.append((name, {index for _, index in partitions}))

        return {f"on_{name}": hook(name) for name in ("assign", "revoke", "lost")}

    def of(self, name):
        return [indexes for event, indexes in self if event == name]


@INCREMENTAL
@pytest.mark.parametrize("we_lead", [True, False])
def test_sharing_with_librdkafka_moves_only_what_must_move(peers, topic, group, kind, we_lead):
    peers.create(topic, 4)
    events = Events()
    with peers.our_consumer(group, **kind) as consumer, contextlib.ExitStack() as stack:
        if we_lead:
            consumer.subscribe([topic], **events.hooks())
            wait_for(lambda: len(held_by(consumer)) == 4)
        theirs = stack.enter_context(peers.member(group, topic, **kind))
        if not we_lead:
            wait_for(lambda: len(theirs) == 4)
            consumer.subscribe([topic], **events.hooks())
        wait_for(lambda: len(held_by(consumer)) == len(theirs) == 2, 60)
        assert held_by(consumer) | theirs == {0, 1, 2, 3}
        assert (events.of("revoke"), events.of("lost")) == ([theirs] if we_lead else [], [])


@pytest.mark.slow
@pytest.mark.parametrize("cluster", ["bootstrap", "apache"])
def test_cooperating_with_java_under_either_leader(request, cluster, topic, group):
    peers = Peers(request.getfixturevalue(cluster))
    peers.create(topic, 6)
    command = [*apache_tool("console-consumer", peers.address), "--topic", topic, "--group", group]
    assignor = "org.apache.kafka.clients.consumer.CooperativeStickyAssignor"
    for setting in (f"partition.assignment.strategy={assignor}", "heartbeat.interval.ms=200"):
        command += ["--command-property", setting]

    def shares(*consumers):
        for consumer in consumers:
            consumer.poll(0.02)
        members = peers.describe(group).members
        return sorted(len(member.assignment.topic_partitions) for member in members)

    first, second = (peers.our_consumer(group, **COOPERATIVE) for _ in range(2))
    with first, second:
        first.subscribe([topic])
        wait_for(lambda: held_by(first))
        with subprocess.Popen(command, env=environment(), stderr=subprocess.DEVNULL) as java:
            try:
                wait_for(lambda: shares(first) == [3, 3], 90)
                first.close()
                wait_for(lambda: shares() == [6])  # Java leads from here on.
                second.subscribe([topic])
                wait_for(lambda: shares(second) == [3, 3] and len(held_by(second)) == 3)
            finally:
                java.kill()


@EVERY_KIND
def test_a_handover_neither_repeats_nor_skips_a_record(peers, topic, group, kind):
    peers.create(topic, 2)
    properties = kind | {"max.poll.records": 1, "auto.commit.interval.ms": 600_000}
    first, second = (peers.our_consumer(group, **properties) for _ in range(2))
    with first, second, peers.our_producer() as producer:
        seen, sent = [], []

        def step():
            for partition in (0, 1):
                sent.append(b"%d" % len(sent))
                producer.send(topic, sent[-1], partition=partition)
            return read()

        def read():
            seen.extend(record.value for each in (first, second) for record in each.poll(0.01))
            return first.assignment(), second.assignment()

        first.subscribe([topic])
        wait_for(lambda: step() and len(seen) > 4)
        second.subscribe([topic])
        wait_for(lambda: all(step()), 60)
        wait_for(lambda: read() and len(seen) >= len(sent), 60)
    assert sorted(seen) == sorted(sent)
    assert sum(peers.committed(group)) == len(sent)


@EVERY_KIND
def test_hooks_hear_of_assignment_loss_and_leaving(peers, topic, group, kind):
    peers.create(topic, 2)
    events = Events()
    with peers.our_consumer(group, **kind, **{"max.poll.interval.ms": 1000}) as consumer:
        consumer.subscribe([topic], **events.hooks())
        with pytest.warns(ClientWarning, match=r"max\.poll\.interval\.ms"):
            wait_for(lambda: consumer.poll(0.2) or consumer.assignment())
            wait_for(lambda: not peers.describe(group).members)
        wait_for(lambda: held_by(consumer) and events.of("lost"))
    both = {0, 1}
    expected = [("assign", both), ("lost", both), ("assign", both), ("revoke", both)]
    assert [event for event in events if event[1]] == expected


def test_a_hook_can_seek_and_commit_but_not_poll(peers, topic, group):
    peers.create(topic)
    peers.write(topic, numbers(5))
    with peers.our_consumer(group, **{"enable.auto.commit": False}) as consumer:

        def start_at_three(partitions):
            with pytest.raises(KcliError, match="may not poll"):
                consumer.poll(0)
            consumer.seek(partitions[0], 3)

        consumer.subscribe([topic], on_assign=start_at_three, on_revoke=lambda _: consumer.commit())
        assert take_values(consumer, 2) == [b"3", b"4"]
    assert peers.committed(group) == [5]


def test_after_a_failed_revoke_hook_its_records_are_read_again(ours, topic, group):
    ours.create(topic)
    ours.write(topic, numbers(3))
    faults = [OSError("cannot flush")]

    def flush(_):
        if faults:
            raise faults.pop()

    with ours.our_consumer(group, **{"auto.commit.interval.ms": 600_000}) as consumer:
        consumer.subscribe([topic], on_revoke=flush)
        take(consumer, 3)
        with ours.our_consumer(group) as other:
            other.subscribe([f"{topic}-other"])
            with pytest.raises(OSError, match="cannot flush"):
                consumer.poll(60)
            assert take_values(consumer, 3) == numbers(3)


def test_the_new_protocol_follows_a_pattern_and_commits(peers, topic, group):
    peers.create(f"{topic}-a")
    peers.write(f"{topic}-a", [b"a"])
    properties = BY_COORDINATOR | {"metadata.max.age.ms": 100, "group.remote.assignor": "range"}
    with peers.our_consumer(group, **properties) as consumer:
        consumer.subscribe(pattern=f"{topic}-.")
        assert take_values(consumer, 1) == [b"a"]
        peers.create(f"{topic}-b")
        peers.write(f"{topic}-b", [b"b"])
        assert take_values(consumer, 1) == [b"b"]
        consumer.commit()
        assert consumer.committed([TopicPartition(f"{topic}-b", 0)]) == {(f"{topic}-b", 0): 1}
        assert peers.describe(group).partition_assignor == "range"
    assert not peers.describe(group).members


def test_the_new_protocol_names_an_assignor_that_the_broker_lacks(peers, topic, group):
    peers.create(topic)
    with peers.our_consumer(group, **BY_COORDINATOR, **{"group.remote.assignor": "x"}) as consumer:
        consumer.subscribe([topic])
        with pytest.raises(KafkaError, match="UNSUPPORTED_ASSIGNOR"):
            consumer.poll(60)


@INCREMENTAL
def test_a_static_member_resumes_from_the_offsets_of_its_transaction(peers, topic, group, kind):
    peers.create(topic)
    static = kind | {"group.instance.id": "one", "enable.auto.commit": False}
    with peers.our_producer(**{"transactional.id": topic}) as producer:
        producer.init_transactions()
        for value in (b"first", b"second"):
            peers.write(topic, [value])
            with peers.our_consumer(group, **static) as consumer:
                consumer.subscribe([topic])
                assert take_values(consumer, 1) == [value]
                producer.begin_transaction()
                producer.send_offsets_to_transaction(
                    consumer.positions(), consumer.group_metadata()
                )
                producer.commit_transaction()
            assert [member.group_instance_id for member in peers.describe(group).members] == ["one"]
