"""Offset resets: exact, and all or nothing."""

import pytest
from confluent_kafka import Consumer, TopicPartition

from kcli.operations.groups import resets
from tests.commands.admin.support import Tools


def test_a_plan_is_made_apart_from_the_command(tools, topic, group):
    tools.create(topic, [10, 3, 0])
    tools.commit(group, topic, [4, 2, 0])
    expected = [
        (resets.ToEarliest(), [0, 0, 0]),
        (resets.ToLatest(), [10, 3, 0]),
        (resets.ToCurrent(), [4, 2, 0]),
        (resets.ToOffset(5), [5, 3, 0]),
        (resets.ShiftBy(-3), [1, 0, 0]),
        (resets.ShiftBy(2**63 - 1), [10, 3, 0]),
        (resets.ToTime(3000), [2, 2, 0]),
        (resets.ToTime(3001), [3, 3, 0]),
        # On the wire, -1 would mean the end.
        (resets.ToTime(-1), [0, 0, 0]),
    ]
    with tools.admin() as admin:
        groups = admin.groups.describe([group]).values()
        for strategy, offsets in expected:
            [plan] = resets.plan_reset(admin, groups, strategy)
            assert [move.new_offset for move in plan.moves] == offsets, strategy
    assert tools.committed(group) == [4, 2, 0]


def test_another_client_sees_the_reset(tools3, topic, group):
    tools3.create(topic, [9] * 12)
    done = tools3.reset("--group", group, "--topic", topic, "--to-offset", 7, "--execute")
    assert [line.split()[2] for line in done.stdout.splitlines()[2:]] == list(map(str, range(12)))
    consumer = Consumer({"bootstrap.servers": tools3.address, "group.id": group})
    found = consumer.committed([TopicPartition(topic, index) for index in range(12)], timeout=30)
    consumer.close()
    assert [partition.offset for partition in found] == [7] * 12


def test_a_dry_run_cannot_be_mistaken_for_a_real_one(tools, topic, group):
    tools.create(topic, [5])
    tools.commit(group, topic, [1])
    words = ("--reset-offsets", "--group", group, "--all-topics", "--to-offset", 9)
    for extra in ([], ["--dry-run"], ["--dry-run", "--export"]):
        assert "dry run: nothing has changed" in tools.groups(*words, *extra).stderr
    assert "Dry run" in tools.groups(*words, "--output", "table").stdout
    move = {"group": group, "topic": topic, "partition": 0, "old_offset": 1, "new_offset": 5}
    offsets = [move | {"adjustment": "past-end", "replayed": 0, "skipped": 4}]
    assert tools.json("consumer-groups", *words) == {"executed": False, "offsets": offsets}
    assert tools.committed(group) == [1]
    assert tools.json("consumer-groups", *words, "--execute")["executed"] is True
    assert "dry run" not in tools.groups(*words, "--execute").stderr
    assert tools.committed(group) == [5]


def test_times_say_how_they_were_read(tools, topic, group):
    tools.create(topic, [5])
    words = ("--group", group, "--topic", topic, "--export", "--to-datetime")
    bare = tools.reset(*words, "1970-01-01T00:00:03.000", env={"TZ": "Asia/Tokyo"})
    assert (bare.stdout, "read as UTC" in bare.stderr) == (f"{topic},0,2\n\n", True)
    zoned = tools.reset(*words, "1970-01-01T05:30:03.000+05:30")
    assert (zoned.stdout, "UTC" in zoned.stderr) == (f"{topic},0,2\n\n", False)
    late = tools.reset(*words, "2099-01-01T00:00:00.000Z")
    assert late.stdout == f"{topic},0,5\n\n"
    assert f"no record is that late in {topic}-0, so the end is used" in late.stderr


def test_one_bad_group_or_line_changes_no_group(tools, topic, group, tmp_path):
    tools.create(topic, [5, 5])
    first, second = f"{group}-a", f"{group}-b"
    tools.commit(first, topic, [1, 1])
    tools.commit(second, topic, [2])
    both = ("--group", first, "--group", second, "--execute")

    def refused(*words):
        done = tools.reset(*both, *words, status=1)
        assert (done.stdout, tools.committed(first), tools.committed(second)) == ("", [1, 1], [2])
        return done.stderr

    def refused_file(text):
        (tmp_path / "plan.csv").write_text(text)
        return refused("--from-file", tmp_path / "plan.csv")

    good = f"{first},{topic},0,4\n"
    assert f"no committed offset in {topic}-1" in refused("--topic", topic, "--shift-by", 1)
    assert f"{topic}-2" in refused_file(f"{good}{second},{topic},2,4\n")
    assert f"Did you mean {topic}?" in refused_file(f"{good}{second},{topic}x,0,4\n")
    assert f"no offsets for group {second}" in refused_file(good)
    assert "three columns" in refused_file(f"{topic},0,4\n")
    with tools.members(second, [topic], {"client.id": "worker"}):
        assert "worker at 127.0.0.1" in refused("--topic", topic, "--to-latest")


def test_odd_group_names_survive_export_and_import(tools, topic, group, tmp_path):
    tools.create(topic, [5])
    names = [f'#{group}, "b"', f" {group} é"]
    groups = [word for name in names for word in ("--group", name)]
    saved = tools.reset(*groups, "--topic", topic, "--to-offset", 3, "--export").stdout
    (tmp_path / "saved.csv").write_text(saved, encoding="utf-8")
    done = tools.reset(*groups[:2], "--from-file", tmp_path / "saved.csv", "--execute")
    assert "were not named" in done.stderr
    assert [tools.committed(name) for name in names] == [[3], []]
    tools.reset(*groups, "--from-file", tmp_path / "saved.csv", "--execute")
    assert [tools.committed(name) for name in names] == [[3], [3]]


def test_all_groups_leaves_out_the_active_ones_and_says_so(new_cluster, tmp_path):
    tools = Tools(new_cluster().bootstrap)
    tools.create("t", [5])
    for group in (" idle", "live"):
        tools.commit(group, "t", [1])
    saved = tools.reset("--all-groups", "--all-topics", "--to-current", "--export").stdout
    assert saved == '" idle",t,0,1\nlive,t,0,1\n\n'
    with tools.members("live", ["t"]):
        done = tools.reset("--all-groups", "--all-topics", "--to-latest", "--execute", status=1)
    assert "Cannot reset group 'live'" in done.stderr and "live" not in done.stdout
    assert (tools.committed(" idle"), tools.committed("live")) == ([5], [1])
    (tmp_path / "saved.csv").write_text(saved)
    tools.reset("--all-groups", "--from-file", tmp_path / "saved.csv", "--execute")
    assert tools.committed(" idle") == [1]
    assert tools.json("consumer-groups", "--delete", "--all-groups") == {
        "deleted": [" idle", "live"]
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--all-groups --all-topics --to-latest", "--group and --all-groups"),
        ("--topic t --all-topics --to-latest", "--topic and --all-topics"),
        ("--topic t:x --to-latest", "'x' is not a whole number"),
        ("--topic t: --to-latest", "not a whole number"),
        ("--topic t --to-offset 1e3", "'1e3'"),
        ("--topic t --shift-by 99999999999999999999", "too large"),
        ("--topic t --by-duration -PT1H", "negative"),
        ("--topic t --to-datetime 1700000000000", "not a date"),
        ("--topic t --to-latest --export --output json", "CSV"),
        ("--topic t --to-latest --members", "--describe"),
    ],
)
def test_wrong_usage_needs_no_broker(closed_port, words, message):
    assert message in Tools(closed_port).reset("--group", "g", *words.split(), status=2).stderr
