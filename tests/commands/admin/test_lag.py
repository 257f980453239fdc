"""Watching a group's lag, and waiting for it."""

import json
import os
import signal
import subprocess
import termios
import time

import pytest
from confluent_kafka import Producer

from kcli.operations.groups.backlog import BacklogMeter
from tests.support.terminal import visible
from tests.support.tools import environment


@pytest.fixture
def tools(on_either):
    return on_either


def start(tools, *words, **streams):
    command = ["kafka-consumer-groups", "--bootstrap-server", tools.address, *map(str, words)]
    env = {k: v for k, v in environment(TERM="xterm").items() if k != "COLUMNS"}
    return subprocess.Popen(command, env=env, **streams)


def test_lag_in_records_and_time_and_its_rates(tools, topic, group):
    tools.create(topic, [10, 4, 4], value=bytes(20_000))  # Too large to come in one response.
    tools.commit(group, topic, [2, 3])
    with tools.admin() as admin:
        meter, before_ms = BacklogMeter(admin, group), time.time_ns() // 1_000_000
        first = meter.measure()
        tools.commit(group, topic, [6, 3])
        second = meter.measure()
        elapsed_ms = time.time_ns() // 1_000_000 - before_ms
    assert [row.lag for row in first.partitions] == [8, 1, 4] and first.lag == 13
    for row, written_ms in zip(second.partitions, (7000, 4000, 1000), strict=True):
        assert 0 <= row.lag_ms - (before_ms - written_ms) <= elapsed_ms
    moving, stalled, _ = second.partitions
    assert moving.catch_up_s == pytest.approx(4 / moving.consumed_per_s)
    assert (stalled.consumed_per_s, stalled.catch_up_s, second.catch_up_s) == (0, None, None)


def test_waiting_until_a_group_has_caught_up(tools, topic, group):
    tools.create(topic, [5, 2])
    wait = ("--group", group, "--wait-for-lag")
    assert "does not exist" in tools.groups(*wait, 0, "--wait", "0s", status=1).stderr
    tools.commit(group, topic, [5])
    assert f"{topic}-1 (2)" in tools.groups(*wait, 1, "--wait", "10ms", status=1).stderr
    tools.groups(*wait, 2)
    tools.groups(*wait, 0, "--topic", f"{topic}:0")
    with start(tools, *wait, 0, "--wait", "60s") as waiting:
        tools.commit(group, topic, [5, 2])
    assert waiting.returncode == 0


def test_a_last_transaction_marker_is_not_lag(tools, topic, group):
    tools.create(topic)
    producer = Producer(
        {"bootstrap.servers": tools.address, "transactional.id": group, "log_level": 0}
    )
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, b"v")
    producer.commit_transaction(30)
    tools.commit(group, topic, [1])
    [found] = tools.json("consumer-groups", "--group", group, "--wait-for-lag", 0, "--wait", "20s")
    assert found["lag"] == 0


def test_a_pipe_gets_a_line_of_json_each_time(tools, topic, group):
    tools.create(topic, [5])
    tools.commit(group, topic, [1])
    words = ("--describe", "--group", group, "--watch", "--interval", "50ms", "--output", "json")
    with start(tools, *words, stdout=subprocess.PIPE) as watching:
        samples = [json.loads(watching.stdout.readline())["groups"][0] for _ in range(2)]
        watching.stdout.close()
    assert [(s["lag"], s["consumed_per_s"]) for s in samples] == [(4, None), (4, 0)]
    assert watching.returncode == 0


def test_a_terminal_is_redrawn_until_interrupted(tools, topic, group):
    tools.create(topic, [1200, 3])
    tools.commit(group, topic, [200, 3])
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    words = ("--describe", "--group", group, "--watch", "--interval", "100ms")
    shown = b""
    with start(tools, *words, stdin=theirs, stdout=theirs, stderr=theirs) as watching:
        os.close(theirs)
        while b"stalled" not in shown:
            shown += os.read(ours, 65536)
        tools.commit(group, topic, [423, 3])
        while b"777" not in shown:
            shown += os.read(ours, 65536)
        watching.send_signal(signal.SIGINT)
        while b"\x1b[?25h" not in shown:  # The cursor is given back.
            shown += os.read(ours, 65536)
    os.close(ours)
    lines = visible(shown.decode()).splitlines()
    assert [f"{topic}-0", "200", "1000"] in [line.split()[:3] for line in lines]
    assert (watching.returncode, max(map(len, lines)) <= 80, b"\x1b[1A" in shown) == (
        130,
        True,
        True,
    )
