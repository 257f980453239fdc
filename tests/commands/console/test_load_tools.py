"""The performance and verifiable tools."""

import json
import re
import signal
import subprocess

import pytest

from tests.client.peers import numbers
from tests.commands.console.support import read_until
from tests.support.tools import environment, run

TOTAL = r"records sent, \d+\.\d{6} records/sec \(.*\), .* ms max latency, .* \d+ ms 99\.9th\."


def tool(name, peers, topic, flags, **options):
    words = flags.split() if isinstance(flags, str) else flags
    common = ("--bootstrap-server", peers.address, "--topic", topic)
    return run(f"kafka-{name}", *common, *words, **options)


def events(text):
    return [json.loads(line) for line in text.splitlines()]


def test_what_is_measured_is_what_was_sent_and_read(peers, topic, group):
    peers.create(topic, 2)
    flags = "--num-records 3000 --record-size 50 --throughput -1 --warmup-records 100"
    flags += (
        " --key-distribution range --record-key-range 3 --command-property acks=all linger.ms=1"
    )
    *_, total, steady = tool("producer-perf-test", peers, topic, flags).stdout.splitlines()
    assert re.fullmatch(f"3000 {TOTAL}", total)
    assert re.fullmatch(f"2900 steady state {TOTAL}", steady)
    sent = peers.read(topic)
    assert {message.key() for message in sent} == {b"0", b"1", b"2"}
    assert len({message.value() for message in sent}) == 3000
    assert all(re.fullmatch(b"[A-Z]{50}", message.value()) for message in sent)
    flags = f"--num-records 2000 --group {group} --timeout 60000 --output json"
    read = json.loads(tool("consumer-perf-test", peers, topic, flags).stdout)
    assert (read["records"], read["mb"]) == (2000, 2000 * 51 / 2**20)
    assert sum(peers.committed(group)) == 2000


def test_a_rate_is_kept_in_transactions_that_the_formatter_shows(ours, topic, group, tmp_path):
    (tmp_path / "payloads").write_text("a;b;")
    flags = f"--num-records 20 --throughput 50 --payload-file {tmp_path}/payloads --output json"
    flags += f" --payload-delimiter ; --transactional-id {group} --transaction-duration-ms 100"
    report = json.loads(tool("producer-perf-test", ours, topic, flags).stdout)
    assert (report["records"], report["failed"]) == (20, 0)
    assert report["records_per_sec"] <= 20 / (19 / 50)
    assert set(ours.values(topic)) == {b"a", b"b"}
    flags = "--exit-at-end --formatter TransactionLogMessageFormatter"
    log = events(tool("console-consumer", ours, "__transaction_state", flags).stdout)
    states = [e["value"]["data"] for e in log if e["key"]["data"] == {"transactionalId": group}]
    assert [state["transactionStatus"] for state in states[:4]] == [
        *("Empty", "Ongoing", "PrepareCommit", "CompleteCommit")
    ]
    assert states[1]["transactionPartitions"] == [{"topic": topic, "partitionIds": [0]}]


def test_records_that_are_refused_fail_the_run(ours, topic):
    ours.create(topic, **{"max.message.bytes": "200"})
    flags = "--num-records 3 --record-size 500 --throughput -1"
    assert "not delivered" in tool("producer-perf-test", ours, topic, flags, status=1).stderr


def test_detailed_rows_and_a_topic_that_runs_dry(ours, topic):
    ours.write(topic, numbers(5))
    flags = "--num-records 5 --show-detailed-stats --print-metrics --date-format yy'T'HH"
    header, row, *metrics = tool("consumer-perf-test", ours, topic, flags).stdout.splitlines()
    assert header.startswith("time, threadId, ") and header.count(",") == row.count(",")
    assert re.match(r"\d\dT\d\d, 0, 0\.0000, [\d.]+, 5, ", row)
    assert metrics[-1].endswith("records-consumed-total:{client-id=perf-consumer-client} : 5.000")
    dry = tool("consumer-perf-test", ours, topic, "--messages 9 --timeout 200 --from-latest")
    assert "Read 0 of 9 records" in dry.stderr


def test_latency_by_flags_and_by_position(peers, topic):
    lines = run("kafka-e2e-latency", peers.address, topic, 3, "all", 10).stdout.splitlines()
    assert lines[0].startswith(f'Topic "{topic}" does not exist.')
    assert re.fullmatch(
        r"0\t[\d.]+\nAvg latency: \d+\.\d{4} ms\nPercentiles: 50th = \d+, 99th = \d+, 99.9th = \d+",
        "\n".join(lines[1:]),
    )
    flags = "--num-records 2 --producer-acks 1 --record-size 4 --record-key-size 3 --output json"
    flags += " --num-headers 2 --record-header-key-size 1 --record-header-size -1"
    assert json.loads(tool("e2e-latency", peers, topic, flags).stdout)["records"] == 2
    last = peers.read(topic)[-1]
    assert (last.offset(), len(last.key()), [v for _, v in last.headers()]) == (4, 3, [None] * 2)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_the_verifiable_tools_agree(peers, topic, group, protocol):
    peers.create(topic)
    peers.write(topic, [b"first"])  # The producer does not retry while a new leader gets ready.
    flags = "--max-messages 3 --value-prefix 7 --repeating-keys 2 --message-create-time 5000"
    _, *sent, _, totals = events(tool("verifiable-producer", peers, topic, flags).stdout)
    assert [(e["key"], e["value"]) for e in sent] == [("0", "7.0"), ("1", "7.1"), ("0", "7.2")]
    assert (totals["sent"], totals["acked"]) == (3, 3)
    flags = f"--group-id {group} --max-messages 4 --verbose --group-protocol {protocol}"
    seen = events(tool("verifiable-consumer", peers, topic, flags).stdout)
    read = [(e["offset"], e["value"]) for e in seen if e["name"] == "record_data"]
    assert read[1:] == [(e["offset"], e["value"]) for e in sent]
    names = [event["name"] for event in seen]
    assert names[:2] == ["startup_complete", "partitions_assigned"]
    assert names[-3:] == ["offsets_committed", "partitions_revoked", "shutdown_complete"]
    assert peers.committed(group) == [4]


def test_the_console_consumer_takes_the_consumer_protocol(console, ours, topic, group):
    ours.write(topic, numbers(3))
    flags = ("--group", group, "--command-property", "group.protocol=consumer", "--exit-at-end")
    assert console.consume(*flags).stdout == b"0\n1\n2\n"
    assert (ours.committed(group), ours.describe(group).type.name) == ([3], "CONSUMER")


def test_a_signal_ends_the_verifiable_producer_with_its_totals(ours, topic):
    words = ["--bootstrap-server", ours.address, "--topic", topic, "--throughput", "100"]
    pipe = {"stdout": subprocess.PIPE, "bufsize": 0, "env": environment()}
    with subprocess.Popen(["kafka-verifiable-producer", *words], **pipe) as producer:
        try:
            read_until(producer.stdout, b"producer_send_success")
        finally:
            producer.terminate()
        totals = json.loads(producer.communicate(timeout=60)[0].splitlines()[-1])
    assert producer.returncode == 128 + signal.SIGTERM
    assert totals["acked"] == len(ours.values(topic))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("e2e-latency", "--num-records 1 --producer-acks 1 --record-size 1 --record-header-size 5"),
        ("consumer-perf-test", "--num-records 0 --reporting-interval 5"),
    ],
)
def test_a_flag_that_does_nothing_alone_says_so(ours, topic, name, flags):
    assert f"{flags.split()[-2]} has no effect without" in tool(name, ours, topic, flags).stderr
