import json
import random
import signal
import subprocess
import time

import pytest

from kcli import Admin
from kcli.client.copying import Copy
from kcli.client.copying.recovery import RecordFingerprint, not_arrived
from kcli.client.offset_ranges import Window
from kcli.client.records.reported import ConsumerRecord
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from tests.client.peers import Peers, numbers
from tests.commands.console.support import contents, fill_awkwardly
from tests.support.terminal import in_terminal, visible
from tests.support.tools import environment, run, wait_for


def words(source, target, topic, *flags):
    return [
        "kcli",
        "copy",
        "--from",
        source.address,
        "--to",
        target.address,
        "--topic",
        topic,
        *flags,
    ]


def copy(peers, topic, **options):
    side = {"bootstrap.servers": peers.address}
    with Copy(side, side) as job:
        return job.topic(topic, to_topic=f"{topic}-copy", **options)


def admin_of(peers):
    return Admin({"bootstrap.servers": peers.address})


@pytest.mark.parametrize("other", ["bootstrap3", pytest.param("apache", marks=pytest.mark.slow)])
def test_there_and_back(request, ours, topic, other, tmp_path):
    theirs = Peers(request.getfixturevalue(other))
    expected = fill_awkwardly(ours, topic, **{"retention.ms": "86400123"})
    (there,) = json.loads(run(*words(ours, theirs, topic, "--output", "json")).stdout)
    assert (there["records"], there["partitions"], there["created"]) == (26, 3, True)
    assert contents(theirs, topic) == expected
    with admin_of(theirs) as admin:
        assert admin.configs.describe("topic", [topic])[topic]["retention.ms"].value == "86400123"
    assert "--append" in run(*words(theirs, ours, topic), status=1).stderr
    run(*words(theirs, ours, topic, "--to-topic", f"{topic}-back"))
    assert contents(ours, f"{topic}-back") == expected
    expected = fill_awkwardly(theirs, f"{topic}-2")
    for name, side in (("from", theirs), ("to", ours)):
        (tmp_path / name).write_text(f"bootstrap.servers={side.address}\ngroup.id=app\nacks=1\n")
    files = ("--from-config", tmp_path / "from", "--to-config", tmp_path / "to")
    shown = in_terminal("kcli", "copy", *map(str, files), "--include", f"{topic}-2")
    assert visible(shown).split()[-3:] == ["3", "26", "created"]
    assert contents(ours, f"{topic}-2") == expected


def test_signals_leave_no_gap_and_no_double(peers, ours, topic):
    ours.create(topic, 2)
    with ours.our_producer() as producer:
        for partition in (0, 1):
            # Only their places tell most of these apart.
            producer.send_many(
                topic, [b"%d" % (n // 500) for n in range(30_000)], partition=partition
            )
    target = f"{topic}-copy"
    peers.create(target, 2)
    command = words(ours, peers, topic, "--to-topic", target)
    with admin_of(peers) as admin:

        def stored():
            ends = admin.offsets.all_at([TopicPartition(target, p) for p in (0, 1)], -1)
            return sum(ends.values())

        for number, enough in ((signal.SIGKILL, 1), (signal.SIGKILL, 22_000), (signal.SIGINT, 1)):
            goal = min(max(stored() + 1, enough), 60_000)
            with subprocess.Popen(command, env=environment(), stdout=subprocess.DEVNULL) as process:
                wait_for(lambda goal=goal: stored() >= goal, 60)
                process.send_signal(number)
        run(*command)
        assert stored() == 60_000
    assert contents(peers, target) == contents(ours, topic)


def test_later_runs_add_only_what_is_missing(ours, topic):
    now = int(time.time() * 1000)
    with ours.our_producer() as producer:
        for age in (50, 30, 5, 40, 20):
            producer.send(topic, b"%d" % age, timestamp=now - age)
    assert copy(ours, topic, window=Window(now - 45, now - 25)).records == 2
    ours.write(f"{topic}-copy", [b"local"])
    assert copy(ours, topic, window=Window(now - 45)).records == 2
    ours.write(topic, [b"new"])
    assert [copy(ours, topic).records for _ in range(2)] == [2, 0]
    assert b" ".join(ours.values(f"{topic}-copy")) == b"30 40 local 5 20 50 new"
    ours.delete(f"{topic}-copy")
    assert copy(ours, topic).records == 6


def test_a_stopped_run_keeps_its_start_and_lost_records_are_named(ours, topic):
    now = int(time.time() * 1000)
    ours.write(topic, [b"a"], timestamp=now - 10)
    assert not copy(ours, topic, window=Window(now - 20), should_stop=lambda: True).complete
    with pytest.warns(Warning, match="interrupted run's start"):
        assert copy(ours, topic, window=Window(now)).records == 1
    ours.write(topic, [b"b", b"c"])
    flags = ("--bootstrap-server", ours.address, "--topic", topic, "--before-offset", 2)
    run("kafka-delete-records", *flags)
    with pytest.warns(Warning, match="that were not copied"):
        assert copy(ours, topic).records == 1


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_deleted_target_with_no_id_is_copied_anew(ours, topic, monkeypatch, is_interrupted):
    monkeypatch.setattr("kcli.client.admin.topics._id", lambda _: None)  # As before Kafka 2.8.
    ours.write(topic, [b"a", b"b"])
    assert copy(ours, topic, should_stop=lambda: is_interrupted).complete != is_interrupted
    ours.delete(f"{topic}-copy")
    assert not copy(ours, topic).resumed
    assert ours.values(f"{topic}-copy") == [b"a", b"b"]


def test_a_refused_record_is_copied_once_the_cause_is_gone(ours, topic):
    ours.write(topic, [b"a", random.Random(1).randbytes(5000), b"b"])
    ours.create(f"{topic}-copy", **{"max.message.bytes": "1000"})
    with pytest.raises(KcliError, match="Cannot copy offset 1 of"):
        copy(ours, topic)
    assert ours.values(f"{topic}-copy") == [b"a"]
    with admin_of(ours) as admin:
        admin.configs.alter("topic", f"{topic}-copy", {"max.message.bytes": None})
    copy(ours, topic)
    assert ours.values(f"{topic}-copy") == ours.values(topic)


def test_timestamps_survive_log_append_time(ours, topic):
    ours.create(topic, **{"message.timestamp.type": "LogAppendTime"})
    ours.write(topic, numbers(2))
    with pytest.warns(Warning, match="without message.timestamp.type=LogAppendTime"):
        copy(ours, topic)
    times = [[m.timestamp()[1] for m in ours.read(name)] for name in (topic, f"{topic}-copy")]
    assert times[0] == times[1]


def test_a_topic_is_copied_neither_onto_itself_nor_twice_at_once(ours, topic):
    ours.write(topic, [b"a"])
    assert "onto itself" in run(*words(ours, ours, topic), status=1).stderr
    with pytest.raises(KcliError, match="Another copy"):
        copy(ours, topic, on_progress=lambda *_: copy(ours, topic))


def test_an_internal_topic_does_not_replace_the_targets(ours, bootstrap3, topic, group):
    ours.create(topic)
    with ours.our_consumer(group) as consumer:
        consumer.commit({TopicPartition(topic, 0): 0})
    refused = run(*words(ours, Peers(bootstrap3), "__consumer_offsets", "--append"), status=1)
    assert "is internal" in refused.stderr


def test_an_existing_target_keeps_its_replicas_and_says_so(ours, topic):
    ours.write(topic, [b"a"])
    ours.create(f"{topic}-copy")
    with pytest.warns(Warning, match="keeps its replication factor of 1"):
        assert copy(ours, topic, replication_factor=3).records == 1


def test_a_record_that_was_compacted_away_is_not_sent_again():
    sent = [
        ConsumerRecord("t", 0, offset, 1, "CreateTime", key, b"%d" % offset, (), None)
        for offset, key in enumerate([b"a", b"b", b"a", b"c"])
    ]
    found = [sent[2], sent[0]._replace(key=b"foreign")]
    sent_marks = list(map(RecordFingerprint.of, sent))
    for compacted, missing in ((True, [1, 3]), (False, [0, 1, 3])):
        left = not_arrived(
            sent_marks, map(RecordFingerprint.of, found), compacted=compacted, keeps_timestamps=True
        )
        assert [record.offset for record in left] == missing
