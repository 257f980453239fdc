import contextlib
import json
import signal
import time

import pytest

from tests.client.peers import Peers, numbers
from tests.commands.console.support import Console, client, lines, read_until, reader
from tests.support.tools import run, wait_for


def test_a_key_goes_where_the_java_client_puts_it(console, ours, topic):
    ours.create(topic, 32)
    console.produce(b"fd7af248-ce5c-46a5-93d7-1c0c9005b99d\tv\n", *reader("parse.key=true"))
    assert [message.partition() for message in ours.read(topic)] == [26]


def test_a_line_is_sent_when_it_arrives(console, ours, topic):
    producer = console.start("producer")
    producer.stdin.write(b"first\nsec")
    assert wait_for(lambda: ours.values(topic)) == [b"first"]
    producer.communicate(b"ond", 60)
    assert (producer.returncode, ours.values(topic)) == (0, [b"first", b"second"])


def test_lines_arrive_whole(peers, topic):
    values = [b"long" * 250_000, b"\xff\xfe\0", b"a\rb", b"", b"100%b", *numbers(40_000, width=50)]
    Console(peers.address, topic).produce(lines(values) + b"no newline")
    assert peers.values(topic) == [*values, b"no newline"]


@pytest.mark.parametrize(("given", "separator"), [(r"\t", b"\t"), ("→→", "→→".encode())])
def test_only_the_first_separator_splits_and_null_is_not_empty(
    console, ours, topic, given, separator
):
    data = b"k|a|b\n|\nNIL|NIL\n".replace(b"|", separator)
    console.produce(data, *reader("parse.key=true", f"key.separator={given}", "null.marker=NIL"))
    found = [(message.key(), message.value()) for message in ours.read(topic)]
    assert found == [(b"k", b"a" + separator + b"b"), (b"", b""), (None, None)]


def test_undelivered_records_are_counted_and_the_rest_arrive(console, ours, topic):
    ours.create(topic, **{"max.message.bytes": "2000"})
    too_large = [b"x" * 3000, b"y" * 1_100_000, b"z" * 5_000_000]
    done = console.produce(lines([b"a", *too_large, b"b"]), "--output", "json", status=1)
    assert json.loads(done.stdout) == {"topic": topic, "delivered": 2, "failed": 3}
    for cause in (b"max.message.bytes", b"max.request.size", b"Line 4", b"3 of 5 records"):
        assert cause in done.stderr
    assert ours.values(topic) == [b"a", b"b"]


@pytest.mark.parametrize("acks", ["all", "0"])
def test_a_file_arrives_in_a_topic_that_takes_only_small_batches(console, ours, topic, acks):
    ours.create(topic, **{"max.message.bytes": "20000"})
    values = [b"%d" % number * (number % 40) for number in range(10_000)]
    console.produce(lines(values), "--request-required-acks", acks)
    assert wait_for(lambda: ours.values(topic) == values)


def test_sync_stops_at_the_first_failure(console, ours, topic):
    ours.create(topic, **{"max.message.bytes": "2000"})
    done = console.produce(lines([b"a", b"x" * 3000, b"b"]), "--sync", status=1)
    assert (done.stdout, ours.values(topic)) == (b"", [b"a"])


def test_a_flag_beats_a_property_which_beats_a_file_and_the_default(console, ours, topic, tmp_path):
    (tmp_path / "c").write_bytes(b"\xef\xbb\xbf# sizes\r\nbuffer.memory \\\r\n    200\r\n")
    (tmp_path / "r").write_bytes(b"\xef\xbb\xbfparse.key: true\r\nkey.separator \\u003b\r\n")
    files = ("--producer.config", tmp_path / "c", "--reader-config", tmp_path / "r")
    data = b"k;" + b"v" * 300
    assert b"buffer.memory (200)" in console.produce(data, *files, status=1).stderr
    tighter = client("buffer.memory=250")
    assert b"buffer.memory (250)" in console.produce(data, *files, *tighter, status=1).stderr
    console.produce(data, *files, *tighter, "--max-memory-bytes", 1000)
    assert [message.key() for message in ours.read(topic)] == [b"k"]


def test_a_compression_property_is_not_overridden_by_the_flag_s_default(console, ours, topic):
    ours.create(topic, **{"max.message.bytes": "2000"})
    console.produce(b"x" * 10_000, *client("compression.type=zstd"))
    console.produce(b"x" * 10_000, "--compression-codec")
    assert ours.values(topic) == [b"x" * 10_000] * 2


def test_older_spellings(ours, topic):
    flags = ("-broker-list", ours.address, "-topic", topic, "--new-producer")
    flags += ("--property", "parse.key=true", "--property", "prase.headers=true")
    done = run("kcli", "produce", *flags, input="k\tv\n")
    assert "Did you mean parse.headers?" in done.stderr
    assert (done.stdout, ours.values(topic)) == ("", [b"v"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_delivers_whole_lines_only(console, ours, topic, number):
    producer = console.start("producer", "--timeout", 100_000, "--output", "json")
    producer.stdin.write(b"whole\npart")
    wait_for(lambda: ours.leaders(topic))
    producer.send_signal(number)
    assert producer.wait(60) == 128 + number
    assert json.loads(producer.stdout.read())["delivered"] == 1
    assert ours.values(topic) == [b"whole"]


def test_no_input_creates_no_topic(console, ours, topic):
    console.produce(b"")
    assert ours.leaders(topic) == []


def test_an_unreachable_broker_is_reported_before_any_input(nobody):
    producer = Console(nobody, "t").start("producer")
    with producer:
        assert producer.wait(60) == 1
        assert nobody.encode() in read_until(producer.stderr, b"kcli cluster start")


def test_a_feature_that_we_lack_is_refused(console):
    done = console.produce(b"v", *client("transactional.id=t"), status=1)
    assert b"no transactions" in done.stderr


def test_losing_the_cluster_is_a_failure_with_a_count(new_cluster, topic):
    cluster = new_cluster()
    peers = Peers(cluster.bootstrap)
    peers.create(topic)
    with Console(peers.address, topic).start(
        "producer", *client("delivery.timeout.ms=3000")
    ) as producer:
        producer.stdin.write(b"first\n")
        wait_for(lambda: peers.values(topic))
        cluster.kill()
        _, errors = producer.communicate(b"second\nthird\n", 60)
    assert producer.returncode == 1
    assert b"2 of 3 records were not delivered" in errors
    assert peers.address.encode() in errors


@pytest.mark.slow
def test_a_lack_of_replicas_is_not_waited_out(new_cluster, topic):
    cluster = new_cluster(brokers=2)
    Peers(cluster.bootstrap).create(topic, 1, 2, **{"min.insync.replicas": "2"})
    cluster.stop(2)
    done = Console(cluster.bootstrap, topic).produce(lines(numbers(50_000, width=50)), status=1)
    assert b"NOT_ENOUGH_REPLICAS" in done.stderr
    assert b"50000 of 50000 records" in done.stderr


def test_a_pipeline_of_both_tools_rides_through_the_loss_of_its_leader(new_cluster, topic, group):
    cluster = new_cluster(brokers=3)
    peers, values = Peers(cluster.bootstrap), numbers(3000)
    peers.create(topic, 1, 3)
    with contextlib.closing(Console(peers.address, topic)) as console:
        producer = console.start("producer")
        flags = ("--group", group, "--from-beginning", "--max-messages", len(values))
        consumer = console.start("consumer", *flags)
        producer.stdin.write(lines(values[:1000]))
        printed = read_until(consumer.stdout, b"999\n")
        producer.stdin.write(lines(values[1000:2000]))
        cluster.kill(peers.leaders(topic)[0])
        producer.communicate(lines(values[2000:]), 60)
        printed += consumer.communicate(timeout=60)[0]
    assert (producer.returncode, consumer.returncode, printed) == (0, 0, lines(values))
    assert peers.committed(group) == [len(values)]


def test_restamp_gives_records_the_present_time(console, ours, topic):
    before = int(time.time() * 1000)
    console.produce(b'{"value": "a", "timestamp": 5}\n', "--input", "json", "--restamp")
    assert [m.timestamp()[1] >= before for m in ours.read(topic)] == [True]
    assert b"only be used with --input json" in console.produce(b"", "--restamp", status=2).stderr
