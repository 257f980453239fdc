"""A group never commits what its output lost, and a silence is not taken for the end too soon."""

import contextlib
import select
import signal
from pathlib import Path

import pytest

from tests.client.peers import Peers, numbers
from tests.commands.console.support import Console, client, lines, read_until
from tests.support.tools import run, wait_for

RECORDS = numbers(3000, width=99)
NEEDS_FULL = pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has /dev/full")


@pytest.fixture
def filled(ours, topic):
    ours.create(topic)
    ours.write(topic, RECORDS)


def shell(script, words, **options):
    return run("bash", "-o", "pipefail", "-c", script, "bash", *words, text=False, **options)


def reading(console, group, *flags):
    return console.words("consumer", "--group", group, "--from-beginning", *flags)


@pytest.mark.parametrize(
    ("redirection", "cause"),
    [
        (">&-", b"standard output is closed"),
        ("<&- >&-", b"standard output is closed"),
        pytest.param(">/dev/full", b"No space left on device", marks=NEEDS_FULL),
    ],
)
def test_output_that_fails_commits_nothing(console, ours, filled, group, redirection, cause):
    done = shell(f'"$@" {redirection}', reading(console, group, "--exit-at-end"), status=1)
    assert done.stderr.startswith(b"error: cannot write the output: " + cause)
    assert sum(ours.committed(group)) == 0


def test_a_file_that_fills_up_commits_its_whole_lines(console, ours, filled, group, tmp_path):
    words = reading(console, group, "--exit-at-end")
    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    shell('ulimit -f 1; "$@" >out', words, cwd=tmp_path, env=env, status=1)
    assert ours.committed(group) == [(tmp_path / "out").read_bytes().count(b"\n")] != [0]


def test_other_closed_streams_leave_the_records_as_they_are(console, ours, filled, group):
    assert shell('"$@" <&- 2>&-', reading(console, group, "--exit-at-end")).stdout == lines(RECORDS)
    assert ours.committed(group) == [len(RECORDS)]


def test_a_closed_input_is_not_an_empty_one(console):
    done = shell('"$@" <&-', console.words("producer"), status=1)
    assert b"error: cannot read the input: standard input is closed" in done.stderr


@pytest.mark.parametrize("flags", [(), ("--exit-at-end",), ("--grep", "[05]$")], ids=str)
def test_head_commits_just_what_it_showed(console, ours, filled, group, flags):
    words = reading(console, group, *flags)
    shown = b"".join(shell(f'"$@" | head -n {count}', words).stdout for count in (1, 10))
    assert shown == lines(RECORDS[:: 5 if "--grep" in flags else 1][:11])


def test_a_long_head_loses_nothing(console, ours, filled, group):
    done = shell('"$@" | head -n 2000', reading(console, group))
    assert done.stdout == lines(RECORDS[:2000])
    (committed,) = ours.committed(group)
    assert 100 < committed <= 2000
    assert done.stderr == b"Processed a total of %d messages\n" % committed


@pytest.mark.parametrize("end", [("--max-messages", 130), ("--exit-at-end",)], ids=str)
def test_a_reader_that_drops_the_last_block_loses_nothing(console, ours, topic, group, end):
    ours.write(topic, RECORDS[:130])
    done = shell('"$@" | (head -n 110; sleep 0.2)', reading(console, group, *end))
    assert done.stdout == lines(RECORDS[:110])
    (committed,) = ours.committed(group)
    assert 100 < committed <= 110


def test_a_reader_that_reads_nothing_commits_nothing(console, ours, filled, group):
    consumer = console.start("consumer", "--group", group, "--from-beginning")
    assert select.select([consumer.stdout], [], [], 60)[0]
    consumer.stdout.close()
    assert (consumer.wait(60), ours.committed(group)) == (0, [0])


def test_a_reader_that_takes_all_of_max_messages_commits_them(console, ours, filled, group):
    shell('"$@" | head -n 500', reading(console, group, "--max-messages", 500))
    assert ours.committed(group) == [500]


def test_a_verifiable_producer_that_is_cut_short_is_no_success(ours, topic):
    words = ["kafka-verifiable-producer", "--bootstrap-server", ours.address, "--topic", topic]
    done = shell('"$@" --throughput 1000 | head -n 1', words, status=1)
    assert done.stderr == b"error: cannot write the output: Broken pipe\n"


def test_a_timeout_of_zero_reads_all_that_is_there(console, filled):
    assert console.consume("--from-beginning", "--timeout-ms", 0).stdout == lines(RECORDS)


def test_a_group_that_gives_no_partitions_in_time_is_a_failure(console, filled, group):
    holder = console.start("consumer", "--group", group, "--from-beginning")
    read_until(holder.stdout, b"\n")
    holder.send_signal(signal.SIGSTOP)
    flags = ("--group", group, "--timeout-ms", 0, *client("default.api.timeout.ms=700"))
    assert b"did not share out its partitions" in console.consume(*flags, status=1).stderr


def test_a_broker_that_has_gone_is_not_the_end_of_the_topic(new_cluster, topic):
    cluster = new_cluster()
    Peers(cluster.bootstrap).write(topic, [b"one"])
    with contextlib.closing(Console(cluster.bootstrap, topic)) as console:
        flags = ("--partition", 0, "--offset", 0, *client("default.api.timeout.ms=500"))
        consumer = console.start("consumer", *flags, "--timeout-ms", 500)
        read_until(consumer.stdout, b"one\n")
        consumer.send_signal(signal.SIGSTOP)
        cluster.command("kill")
        consumer.send_signal(signal.SIGCONT)
        assert consumer.wait(60) == 1
        assert b"there may be more" in consumer.stderr.readall()


def test_an_end_before_records_that_a_transaction_holds_back_is_a_failure(console, ours, topic):
    ours.write(topic, [b"before"])
    producer = ours.producer(**{"transactional.id": topic})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, b"open")
    assert producer.flush(60) == 0
    ours.write(topic, [b"after"])
    flags = ("--exit-at-end", "--isolation-level", "read_committed")
    done = console.consume(*flags, status=1)
    assert done.stdout == b"before\n"
    assert f"still open: '{topic}'".encode() in done.stderr
    waiting = console.start("consumer", *flags)
    producer.commit_transaction(60)
    assert (waiting.communicate(timeout=60)[0], waiting.returncode) == (b"before\nopen\nafter\n", 0)


@pytest.mark.slow
def test_a_stream_waits_out_a_lack_of_replicas(new_cluster, topic):
    cluster = new_cluster(brokers=2)
    peers = Peers(cluster.bootstrap)
    peers.create(topic, 1, 2, **{"min.insync.replicas": "2"})
    cluster.stop(2)
    with contextlib.closing(Console(cluster.bootstrap, topic)) as console:
        producer = console.start("producer")
        producer.stdin.write(b"streamed\n")
        read_until(producer.stderr, b"Still trying")
        # One that starts later, and whose input has ended, gives up.
        console.produce(b"finite\n", status=1)
        cluster.start(node=2)
        wait_for(lambda: peers.values(topic) == [b"streamed"])
        producer.stdin.close()
        assert producer.wait(60) == 0
