"""Commits carry the leader epoch, so that whoever goes on from them notices a truncation."""

import pytest

from kcli import Admin, KafkaError, TopicPartition
from kcli.client.records.epochs import UNKNOWN, EpochSpans
from tests.client.peers import Peers, numbers, take, take_values
from tests.commands.console.support import Console
from tests.support.tools import run, wait_for

MANUAL = {"enable.auto.commit": "false"}


def commit_of(peers, group, topic):
    with Admin({"bootstrap.servers": peers.address}) as admin:
        return admin.group_offsets.fetch([group])[group][TopicPartition(topic, 0)][:2]


@pytest.mark.parametrize(
    "commit",
    [
        lambda consumer, _: consumer.commit(),
        lambda consumer, _: consumer.commit_async(),
        lambda consumer, offsets: consumer.commit(offsets),
        lambda consumer, offsets: consumer.commit_async(offsets),
        None,
    ],
    ids=["positions", "later", "offsets", "offsets-later", "automatic"],
)
def test_every_kind_of_commit_has_the_epoch(ours, topic, group, commit):
    ours.write(topic, numbers(3))
    with ours.our_consumer(group, **MANUAL if commit else {}) as consumer:
        consumer.subscribe([topic])
        take(consumer, 3)
        if commit:
            commit(consumer, {TopicPartition(topic, 0): 3})
    assert commit_of(ours, group, topic) == (3, 0)


def test_a_transaction_commits_the_epoch(ours, topic, group):
    ours.write(topic, numbers(3))
    with (
        ours.our_consumer(group, **MANUAL) as consumer,
        ours.our_producer(**{"transactional.id": topic}) as producer,
    ):
        consumer.subscribe([topic])
        take(consumer, 3)
        producer.init_transactions()
        producer.begin_transaction()
        producer.send_offsets_to_transaction(consumer.positions(), consumer.group_metadata())
        producer.commit_transaction()
        wait_for(lambda: consumer.committed(consumer.assignment()))
    assert commit_of(ours, group, topic) == (3, 0)


def test_the_console_consumer_commits_the_epoch_and_keeps_it(peers, topic, group):
    peers.create(topic)
    peers.write(topic, numbers(9))
    console = Console(peers.address, topic)
    describe = ("kafka-consumer-groups", "--bootstrap-server", peers.address, "--describe")
    for flags, offset in (
        (("--from-beginning", "--max-messages", 2), "2"),
        (("--grep", "4", "--max-messages", 1), "5"),
        (("--exit-at-end",), "9"),
        (("--exit-at-end",), "9"),
    ):
        console.consume("--group", group, *flags)
        table = run(*describe, "--group", group, "--verbose").stdout.strip().splitlines()
        row = dict(zip(*map(str.split, table), strict=True))
        assert (row["CURRENT-OFFSET"], row["LEADER-EPOCH"]) == (offset, "0")


def test_a_truncation_is_noticed_from_a_commit_and_skips_nothing_fetched(new_cluster, topic):
    cluster = new_cluster(brokers=3)
    peers = Peers(cluster.bootstrap)
    peers.create(topic, 1, 2, **{"unclean.leader.election.enable": "true"})
    leader, follower = peers.replicas(topic)
    console, partition = Console(peers.address, topic), TopicPartition(topic, 0)
    with peers.our_producer() as producer, peers.our_consumer(**{"max.poll.records": 1}) as slow:
        producer.send_many(topic, [b"first", b"kept"]).result(60)
        console.consume("--group", "before", "--exit-at-end")
        cluster.stop(follower)
        producer.send(topic, b"lost").result(60)
        for group in ("after", "strict"):
            console.consume("--group", group, "--exit-at-end")
        slow.assign([partition])
        assert take_values(slow, 1) == [b"first"]
        slow.pause()
        cluster.kill(leader)
        cluster.start(node=follower)
        producer.send_many(topic, numbers(3)).result(60)

        done = console.consume("--group", "after", "--exit-at-end")
        assert done.stdout.split() == numbers(3)
        assert b"lost its records from offset 2" in done.stderr
        assert commit_of(peers, "after", topic)[1] > 0
        done = console.consume("--group", "before", "--exit-at-end")
        assert (done.stdout.split(), b"lost" in done.stderr) == (numbers(3), False)
        with peers.our_consumer("strict", **{"auto.offset.reset": "none"}, **MANUAL) as strict:
            strict.assign([partition])
            with pytest.raises(KafkaError, match="lost its records from offset 2"):
                take(strict, 1)

        # A fetch finds the new leader while "kept" and "lost" are still to be polled.
        slow.resume()
        fetcher, cursors = slow._fetcher, slow._positions.cursors
        wait_for(lambda: fetcher.fetch(0.05) or cursors[partition].leader_epoch > 0)
        assert take_values(slow, 4) == [b"kept", *numbers(3)]


def test_epochs_are_known_by_offset_and_show_where_logs_part():
    spans = EpochSpans()
    for span in ((0, 3, 0), (3, 5, 0), (5, 10, 2), (20, 25, 2)):
        spans.note(*span)
    assert [spans.before(at) for at in (0, 1, 5, 6, 10, 11, 25)] == [-1, 0, 0, 2, 2, UNKNOWN, 2]
    # A leader that never had epoch 2 has other records from where that began.
    assert (spans.divergence(0, 8), spans.divergence(2, 8), spans.divergence(-1, -1)) == (5, 8, -1)
    spans.note(7, 9, 3)
    assert [spans.before(at) for at in (7, 8, 10, 25)] == [2, 3, UNKNOWN, UNKNOWN]
