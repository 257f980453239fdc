"""The console consumer's bounds and filters."""

import time

import pytest

from tests.client.peers import numbers
from tests.commands.console.support import Console, lines, read_until, write_transactions


def test_the_end_is_found_past_markers_and_before_an_open_transaction(peers, topic):
    peers.create(topic, 2)
    committed = [{"value": value, "partition": 0} for value in numbers(5)]
    producer = write_transactions(peers, topic, committed, [{"value": b"no", "partition": 0}] * 9)
    producer.begin_transaction()
    producer.produce(topic, b"open", partition=0)
    producer.flush()
    console = Console(peers.address, topic)
    flags = ("--exit-at-end", "--isolation-level", "read_committed")
    assert console.consume(*flags).stdout == lines(numbers(5))
    assert console.consume(*flags, "--tail", 3).stdout == lines(numbers(3, 2))
    assert console.consume("--exit-at-end", "--tail", 2).stdout == b"no\nopen\n"
    producer.abort_transaction()


def test_a_tail_is_of_each_partition_and_follows(console, ours, topic):
    ours.create(topic, 3)
    ours.write(topic, [b"a1", b"a2", b"a3"])
    ours.write(topic, [b"b1"], partition=1)
    assert sorted(console.consume("--tail", 2, "--exit-at-end").stdout.split()) == [
        *(b"a2", b"a3", b"b1")
    ]
    follower = console.start("consumer", "--tail", 1, "--partition", 0)
    assert read_until(follower.stdout, b"\n") == b"a3\n"
    ours.write(topic, [b"a4"])
    assert read_until(follower.stdout, b"\n") == b"a4\n"


def test_times_hold_for_records_that_are_out_of_order(console, ours, topic):
    now = int(time.time() * 1000)
    with ours.our_producer() as producer:
        for minutes in (50, 30, 5, 40, 20, 1):
            producer.send(topic, b"%d" % minutes, timestamp=now - minutes * 60_000)
    between = console.consume("--from-time", "35m ago", "--until-time", now - 5 * 60_000)
    assert between.stdout == b"30\n20\n"
    assert console.consume("--until-time", "25 minutes ago", "--tail", 2).stdout == b"30\n40\n"
    assert console.consume("--from-time", "2999-01-01T00:00Z", "--exit-at-end").stdout == b""


def test_filters_combine(console, ours, topic):
    with ours.our_producer() as producer:
        for key, value, mark in [
            *((b"a", b"caf\xc3\xa9 1", b"x"), (b"b", b"caf\xc3\xa9 2", b"x")),
            *((b"a", b"tea", b"x"), (b"a", b"caf\xc3\xa9 3", b"y"), (b"a", None, b"x")),
            *((None, b"\xff", None), (b"c", b"caf\xc3\xa9 4", b"x")),
        ]:
            producer.send(topic, value, key=key, headers=[("h", mark)])
    flags = ("--grep", r"^caf. \d", "--match-key", "a", "--match-key", "c", "--match-header", "h=x")
    found = console.consume("--exit-at-end", "--print-key", *flags).stdout
    assert found.decode() == "a\tcafé 1\nc\tcafé 4\n"


def test_a_group_commits_up_to_its_last_match_or_the_end(console, ours, topic, group):
    ours.write(topic, numbers(30))
    first = console.consume(
        "--group", group, "--from-beginning", "--grep", "5", "--max-messages", 2
    )
    assert (first.stdout, ours.committed(group)) == (b"5\n15\n", [16])
    rest = console.consume("--group", group, "--exit-at-end")
    assert (rest.stdout, ours.committed(group)) == (lines(numbers(14, 16)), [30])


def test_records_that_come_later_do_not_move_the_end(console, ours, topic, group):
    values = numbers(3000, width=1000)
    ours.write(topic, values)
    consumer = console.start("consumer", "--exit-at-end", "--group", group)
    start = consumer.stdout.read(1)
    ours.write(topic, [b"late"])
    assert start + consumer.communicate(timeout=60)[0] == lines(values)
    assert ours.committed(group) == [3000]


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--exit-at-end"], 1, "does not exist"),
        (["--tail", 1, "--group", "g"], 2, "--tail cannot be used with --group"),
        (["--from-time", "1m ago", "--until-time", "2m ago"], 2, "must be before"),
        (["--from-time", 1893456000], 2, "looks like seconds"),
        (["--grep", "("], 1, "not a regular expression"),
    ],
)
def test_mistakes_are_named(console, flags, status, cause):
    assert cause in console.consume(*flags, status=status).stderr.decode()


def test_an_offset_past_the_end_does_not_start_over(console, ours, topic):
    ours.write(topic, numbers(3))
    done = console.consume("--partition", 0, "--offset", 9, "--exit-at-end")
    assert (done.stdout, b"past the end" in done.stderr) == (b"", True)


def test_no_group_has_no_offsets_to_forget(console, ours, topic):
    ours.create(topic)
    assert b"no effect" in console.consume("--exit-at-end", "--delete-consumer-offsets").stderr
