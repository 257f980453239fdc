import json
import mmap
import select
import signal
import time

import pytest

from kcli.protocol.group_records import OFFSETS_TOPIC, offsets_partition
from tests.client.peers import Peers, numbers
from tests.commands.console.support import Console, client, lines, read_until
from tests.support.tools import run, wait_for

MANY = numbers(20_000, width=99)


@pytest.fixture
def filled(ours, topic):
    ours.create(topic)
    ours.write(topic, MANY)


def test_max_messages_commits_just_what_was_printed(peers, topic, group):
    peers.create(topic, 3)
    for partition in range(3):
        peers.write(topic, numbers(100, 100 * partition), partition=partition)
    console, printed = Console(peers.address, topic), []
    for count in (1, 149, 150):
        done = console.consume("--group", group, "--from-beginning", "--max-messages", count)
        assert done.stderr == b"Processed a total of %d messages\n" % count
        printed += done.stdout.split()
        assert sum(peers.committed(group)) == len(printed)
    assert sorted(map(int, printed)) == list(range(300))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_commits_what_was_printed_and_leaves(console, ours, filled, group, number):
    consumer = console.start("consumer", "--group", group, "--from-beginning")
    printed = consumer.stdout.read(250)
    consumer.send_signal(number)
    printed += consumer.communicate(timeout=60)[0]
    count = printed.count(b"\n")
    assert (consumer.returncode, printed) == (128 + number, lines(MANY[:count]))
    assert ours.committed(group) == [count] != [len(MANY)]
    assert ours.describe(group).members == []


def test_a_signal_ends_it_even_if_nobody_reads(console, ours, filled, group):
    consumer = console.start("consumer", "--group", group, "--from-beginning")
    assert select.select([consumer.stdout], [], [], 60)[0]
    consumer.terminate()
    consumer.wait(60)
    assert ours.committed(group) == [consumer.stdout.readall().count(b"\n")]


def test_a_closed_pipe_commits_no_more_than_the_pipe_took(console, ours, filled, group):
    consumer = console.start("consumer", "--group", group, "--from-beginning")
    taken, capacity = len(consumer.stdout.read(1000)), max(65_536, 16 * mmap.PAGESIZE)
    consumer.stdout.close()
    assert consumer.wait(60) == 0
    assert b"error" not in consumer.stderr.readall()
    assert taken // 100 <= ours.committed(group)[0] <= (taken + capacity) // 100
    assert ours.describe(group).members == []


def test_output_is_flushed_when_idle_and_a_reader_that_leaves_ends_it(console, ours, topic):
    ours.create(topic)
    consumer = console.start("consumer", "--from-beginning")
    for value in (b"one", b"two"):
        ours.write(topic, [value])
        assert read_until(consumer.stdout, b"\n") == value + b"\n"
    consumer.stdout.close()
    assert consumer.wait(60) == 0


def test_a_bad_record_is_not_committed_unless_it_is_skipped(console, ours, topic, group):
    ours.create(topic)
    ours.write(topic, [b"\0\1", b"\0\2", b"odd", b"\0\4"])
    flags = ("--group", group, "--from-beginning", "--value-deserializer", "ShortDeserializer")
    done = console.consume(*flags, status=1)
    assert (done.stdout, ours.committed(group)) == (b"1\n2\n", [2])
    assert f"offset 2 of {topic}-0".encode() in done.stderr
    done = console.consume(*flags, "--skip-message-on-error", "--max-messages", 2)
    assert (done.stdout, ours.committed(group)) == (b"4\n", [4])


def test_an_offset_inside_a_batch(console, filled):
    done = console.consume("--partition", 0, "--offset", 777, "--max-messages", 2)
    assert done.stdout == lines(MANY[777:779])


def test_a_short_timeout_ends_with_success_and_waits_for_the_group(console, ours, topic):
    ours.create(topic, 2)
    done = console.consume("--from-beginning", "--timeout-ms", 0)
    assert (done.stdout, done.stderr) == (b"", b"Processed a total of 0 messages\n")


def test_json_lines(console, ours, topic):
    ours.create(topic)
    now = int(time.time() * 1000)
    ours.write(topic, [b"\xff", None], key=b"", headers=[("h", None)], timestamp=now)
    done = console.consume("--from-beginning", "--max-messages", 2, "--output", "json")
    common = {"topic": topic, "partition": 0, "timestamp": now, "timestamp_type": "CreateTime"}
    common |= {"key": "", "headers": [{"key": "h", "value": None}]}
    assert [json.loads(line) for line in done.stdout.splitlines()] == [
        common | {"offset": 0, "value": {"base64": "/w=="}},
        common | {"offset": 1, "value": None},
    ]


def test_bytes_and_nulls_print_as_they_are(console, ours, topic):
    ours.create(topic)
    ours.write(topic, [b"\xff\x1b[0m", None, b""])
    flags = ("--from-beginning", "--max-messages", 3, "--property", "print.key=true")
    flags += ("--key-deserializer", "LongDeserializer")
    for kind in ("ByteArray", "String"):
        done = console.consume(*flags, "--value-deserializer", f"{kind}Deserializer")
        assert done.stdout == b"null\t\xff\x1b[0m\nnull\tnull\nnull\t\n"


def test_older_spellings_and_forgetting_a_group_s_offsets(ours, topic, group, tmp_path):
    ours.create(topic)
    ours.write(topic, [b"one", b"two"])
    (tmp_path / "c").write_text(f"group.id={group}\n")
    flags = ("--broker-list", ours.address, "--whitelist", f"{topic[:-1]}.", "--new-consumer")
    flags += ("--consumer.config", tmp_path / "c", "-from-beginning", "-max-messages", 1)
    forget = ("--delete-consumer-offsets",)
    printed = [run("kcli", "consume", *flags, *more).stdout for more in (forget, (), forget)]
    assert printed == ["one\n", "two\n", "one\n"]


def test_the_offsets_of_a_group_in_use_are_not_forgotten(console, ours, topic, group):
    ours.create(topic)
    with ours.member(group, topic) as held:
        wait_for(lambda: held)
        done = console.consume("--group", group, "--delete-consumer-offsets", status=1)
    assert b"NON_EMPTY_GROUP" in done.stderr


def test_each_commit_is_a_line_of_the_offsets_formatter(console, ours, topic, group):
    ours.create(topic)
    ours.write(topic, [b"v"])
    console.consume("--group", group, "--from-beginning", "--max-messages", 1)
    home = offsets_partition(group, len(ours.leaders(OFFSETS_TOPIC)))
    flags = ("--partition", home, "--from-beginning", "--formatter", "OffsetsMessageFormatter")
    internal = Console(ours.address, OFFSETS_TOPIC)
    with internal.start("consumer", *flags) as consumer:
        printed = read_until(consumer.stdout, group.encode())
        consumer.terminate()
        printed += consumer.communicate(timeout=60)[0]
    keys = [json.loads(line)["key"]["data"] for line in printed.splitlines()]
    assert {"group": group, "topic": topic, "partition": 0} in keys


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (("--partition", 3), 1, "has partitions 0 to 0"),
        (("--offset", 3), 2, "--offset requires --partition"),
        (("--partition", 0, "--offset", -3), 2, "earliest, latest or a number"),
        (("--isolation-level", "dirty"), 1, "read_committed"),
        (("--formatter", "NoOpMessageFormatter", "--output", "json"), 2, "--formatter"),
        (client("group.remote.assignor=range"), 1, "does not go with group.protocol=classic"),
        (client("session.timeout.ms=10"), 1, "outside the broker's limits"),
    ],
)
def test_mistakes_are_named_on_standard_error(console, flags, status, cause):
    done = console.consume(*flags, status=status)
    assert (done.stdout, cause.encode() in done.stderr) == (b"", True), done.stderr


def test_an_unreachable_broker(nobody):
    assert nobody.encode() in Console(nobody, "t").consume(status=1).stderr


@pytest.mark.slow
def test_a_signal_ends_it_while_the_broker_is_frozen(new_cluster, topic, group):
    cluster = new_cluster()
    console = Console(cluster.bootstrap, topic)
    console.produce(b"v")
    with console.start("consumer", "--group", group, "--from-beginning") as consumer:
        read_until(consumer.stdout, b"v\n")
        cluster.pause()
        consumer.terminate()
        _, errors = consumer.communicate(timeout=60)
    assert consumer.returncode == 1
    assert b"not committed" in errors


@pytest.mark.slow
def test_it_ends_and_commits_past_a_transaction_marker(apache3, topic, group):
    peers = Peers(apache3)
    peers.create(topic)
    producer = peers.producer(**{"transactional.id": topic})
    producer.init_transactions(60)
    for value, end in (b"kept", producer.commit_transaction), (b"no", producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush(60)
        end(60)
    flags = ("--group", group, "--from-beginning", "--isolation-level", "read_committed")
    assert Console(apache3, topic).consume(*flags, "--timeout-ms", 3000).stdout == b"kept\n"
    assert peers.committed(group) == [4]
