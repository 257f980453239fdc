import re
import subprocess

import pytest

from kcli import ClientWarning, KafkaError
from tests.client.peers import held_by, numbers, take, take_values
from tests.support.clusters import REFERENCE
from tests.support.tools import environment, require, run, wait_for

OFTEN = {"metadata.max.age.ms": 100}
NO_COMMITS = {"enable.auto.commit": False}


@pytest.mark.parametrize(
    ("strategy", "we_lead", "halves"),
    [
        ("range", True, [{0, 1}, {2, 3}]),
        ("roundrobin", True, [{0, 2}, {1, 3}]),
        ("roundrobin", False, [{0, 2}, {1, 3}]),
    ],
)
def test_sharing_a_group_with_librdkafka(peers, topic, group, strategy, we_lead, halves):
    peers.create(topic, 4)
    with peers.our_consumer(group) as consumer:
        if we_lead:
            consumer.subscribe([topic])
            wait_for(lambda: len(held_by(consumer)) == 4)
        with peers.member(group, topic, **{"partition.assignment.strategy": strategy}) as theirs:
            if not we_lead:
                wait_for(lambda: len(theirs) == 4)
                consumer.subscribe([topic])
            wait_for(lambda: [held_by(consumer), theirs] in (halves, halves[::-1]))
        wait_for(lambda: len(held_by(consumer)) == 4)


@pytest.mark.slow
@pytest.mark.parametrize("we_lead", [True, False])
def test_sharing_a_group_with_java(ours, topic, group, we_lead):
    require("java", "mvn")
    ours.create(topic, 4)
    tool = run(*REFERENCE, "home", timeout=170).stdout.strip() + "/bin/kafka-console-consumer"
    flags = ["--bootstrap-server", ours.address, "--topic", topic, "--group", group]
    flags += ["--command-property", "heartbeat.interval.ms=100"]

    def shares():
        members = ours.describe(group).members
        return sorted([p.partition for p in m.assignment.topic_partitions] for m in members)

    with ours.our_consumer(group) as consumer:
        if we_lead:
            consumer.subscribe([topic])
            wait_for(lambda: held_by(consumer))
        with subprocess.Popen([tool, *flags], env=environment(), stderr=subprocess.DEVNULL) as java:
            try:
                if not we_lead:
                    wait_for(lambda: shares() == [[0, 1, 2, 3]], 90)
                    consumer.subscribe([topic])
                wait_for(lambda: len(held_by(consumer)) == 2, 90)
                assert shares() == [[0, 1], [2, 3]]
            finally:
                java.terminate()


def test_a_rebalance_hands_partitions_over_with_nothing_read_twice(peers, topic, group):
    peers.create(topic, 2)
    for partition in range(2):
        peers.write(topic, numbers(1000, 1000 * partition), partition=partition)
    slowly = {"max.poll.records": 1, "auto.commit.interval.ms": 10**6}
    with peers.our_consumer(group, **slowly) as one, peers.our_consumer(group, **slowly) as two:
        one.subscribe([topic])
        records = take(one, 5)
        two.subscribe([topic])

        def poll_both():
            polled = one.poll(0) + two.poll(0)
            records.extend(polled)
            return polled

        wait_for(lambda: poll_both() is not None and one.assignment() and two.assignment())
        while len(records) < 2000:
            wait_for(poll_both)
    assert sorted(int(record.value) for record in records) == list(range(2000))
    assert peers.committed(group) == [1000, 1000]


def test_a_pattern_finds_new_topics_and_partitions_and_rereads_nothing(peers, topic, group):
    for name in ("a", "b", "ab"):
        peers.create(f"{topic}-{name}")
        peers.write(f"{topic}-{name}", [name.encode()])
    with peers.our_consumer(group, **OFTEN, **NO_COMMITS) as consumer:
        consumer.subscribe(pattern=re.compile(f"{topic}-[AC]", re.IGNORECASE))
        assert take_values(consumer, 1) == [b"a"]
        peers.create(f"{topic}-c")
        peers.write(f"{topic}-c", [b"c"])
        assert take_values(consumer, 1) == [b"c"]
        peers.grow(f"{topic}-a", 2)
        peers.write(f"{topic}-a", [b"grown"], partition=1)
        assert take_values(consumer, 1) == [b"grown"]


@pytest.mark.filterwarnings("ignore::kcli.ClientWarning")
def test_a_topic_that_comes_late_is_waited_for(peers, topic, group):
    with peers.our_consumer(group, **{"allow.auto.create.topics": False}) as consumer:
        consumer.subscribe([topic])
        assert (consumer.poll(0.3), peers.leaders(topic)) == ([], [])
        peers.create(topic)
        peers.write(topic, [b"v"])
        assert take_values(consumer, 1) == [b"v"]


def test_a_static_member_keeps_its_place_and_fences_its_double(peers, topic, group):
    peers.create(topic, 2)
    static = {"group.instance.id": "one"}
    with peers.our_consumer(group, **static) as consumer:
        consumer.subscribe([topic])
        wait_for(lambda: held_by(consumer))
    assert [member.group_instance_id for member in peers.describe(group).members] == ["one"]
    with (
        peers.our_consumer(group, **static) as second,
        peers.our_consumer(group, **static) as third,
    ):
        second.subscribe([topic])
        assert wait_for(lambda: held_by(second)) == {0, 1}
        third.subscribe([topic])
        assert wait_for(lambda: held_by(third)) == {0, 1}
        with pytest.raises(KafkaError, match=r"taken over this group\.instance\.id"):
            second.poll(60)


def test_a_consumer_that_stops_polling_leaves_and_comes_back(peers, topic, group):
    peers.create(topic)
    peers.write(topic, [b"first"])
    with peers.our_consumer(group, **{"max.poll.interval.ms": 500}, **NO_COMMITS) as consumer:
        consumer.subscribe([topic])
        with pytest.warns(ClientWarning, match=r"max\.poll\.interval\.ms"):
            take(consumer, 1)
            wait_for(lambda: not peers.describe(group).members)
        with pytest.raises(KafkaError, match="refused the commit"):
            consumer.commit()
        peers.write(topic, [b"second"])
        assert take_values(consumer, 1) == [b"second"]


def test_closing_in_the_middle_of_a_join_leaves_the_group(peers, topic, group):
    peers.create(topic, 2)
    with peers.our_consumer(group) as busy:
        busy.subscribe([topic])
        wait_for(lambda: held_by(busy))
        with peers.our_consumer(group) as late:
            late.subscribe([topic])
            wait_for(lambda: len(peers.describe(group).members) == 2)
            assert late.poll(0.05) == []  # The join waits for `busy`, and the poll does not.
        assert len(peers.describe(group).members) == 1


def test_a_group_with_no_assignor_in_common_is_refused(ours, topic, group):
    ours.create(topic)
    sticky = {"partition.assignment.strategy": "cooperative-sticky"}
    eager = ours.our_consumer(group, **{"partition.assignment.strategy": "range"})
    with ours.member(group, topic, **sticky) as theirs, eager as consumer:
        wait_for(lambda: theirs)
        consumer.subscribe([topic])
        with pytest.raises(KafkaError, match=r"partition\.assignment\.strategy"):
            consumer.poll(60)
