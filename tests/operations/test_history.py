"""Resets are saved first, and can be undone."""

import subprocess

import pytest

from kcli.common.errors import KcliError
from kcli.operations.groups import resets
from kcli.operations.groups.history import ResetHistory
from kcli.operations.groups.reset_runs import execute_reset
from tests.support.tools import environment


@pytest.fixture
def tools(on_either):
    return on_either


def execute(admin, group, strategy, selection=None):
    [plan] = resets.plan_reset(admin, admin.groups.describe([group]).values(), strategy, selection)
    execute_reset(admin, plan)
    return plan


def test_a_reset_is_listed_and_undone(tools, topic, group):
    tools.create(topic, [10, 10, 10])
    tools.commit(group, topic, [7, 2])
    reset = ("consumer-groups", "--reset-offsets", "--group", group)
    done = tools.json(*reset, "--topic", topic, "--to-offset", 5, "--execute")
    assert [(o["replayed"], o["skipped"]) for o in done["offsets"]] == [
        (2, 0),
        (0, 3),
        (None, None),
    ]
    tools.run(*reset, "--undo")
    assert tools.committed(group) == [5, 5, 5]
    tools.run(*reset, "--undo", "--execute")
    assert tools.committed(group) == [7, 2]  # The third had no offset, and has none again.
    saved = tools.json("consumer-groups", "--history", "--group", group)
    assert [(s["number"], s["how"]) for s in saved] == [(1, "undo"), (2, "to offset 5")]
    assert [o["old_offset"] for o in saved[1]["offsets"]] == [7, 2, None]
    lines = tools.groups("--history", "--group", group).stdout.splitlines()
    assert lines[4].split()[3:] == [topic, "0", "7", "5", "to", "offset", "5"]


@pytest.mark.parametrize("name", ["../{}/x", "{}" + "é" * 500])
def test_any_earlier_reset_can_be_gone_back_to(tools, topic, group, name):
    group = name.format(group)
    tools.create(topic, [10])
    tools.commit(group, topic, [7])
    with tools.admin() as admin:
        for offset in (1, 2, 3):
            execute(admin, group, resets.ToOffset(offset))
        assert execute(admin, group, resets.Undo(3)).moves[0].new_offset == 7
        assert execute(admin, group, resets.Undo()).moves[0].new_offset == 3
        with pytest.raises(KcliError, match="has only 5"):
            execute(admin, group, resets.Undo(6))


def test_history_is_by_cluster_and_by_topic_id(tools, tools3, topic, group):
    tools.create(topic, [3])
    with tools.admin() as admin, tools3.admin() as elsewhere:
        execute(admin, group, resets.ToLatest(), {topic: None})
        assert ResetHistory(elsewhere).of(group) == []
        admin.topics.delete([topic])
        tools.create(topic, [5])
        with pytest.raises(KcliError, match="deleted since"):
            execute(admin, group, resets.Undo())


def test_a_reset_that_cannot_be_saved_is_not_made(tools, topic, group, tmp_path):
    tools.create(topic, [3])
    tools.commit(group, topic, [1])
    (tmp_path / "file").touch()
    words = ("--group", group, "--all-topics", "--to-latest", "--execute")
    done = tools.reset(*words, env={"XDG_STATE_HOME": str(tmp_path / "file")}, status=1)
    assert "cannot be saved" in done.stderr
    assert tools.committed(group) == [1]


def test_another_groups_offsets_are_taken(tools, topic, group):
    tools.create(topic, [9, 9, 9])
    tools.commit(f"{group}-other", topic, [4, 6])
    take = ("--group", group, "--execute", "--to-group")
    assert "no offsets to take" in tools.reset(*take, f"{group}-absent", status=1).stderr
    tools.reset(*take, f"{group}-other", "--topic", f"{topic}:1")
    assert tools.committed(group) == [6]
    tools.reset(*take, f"{group}-other")
    assert tools.committed(group) == [4, 6]


def test_members_are_named_and_waited_for(tools, topic, group):
    tools.create(topic, [9])
    tools.commit(group, topic, [4])
    words = ["--group", group, "--all-topics", "--to-latest", "--execute", "--wait"]
    with tools.admin() as admin:
        idle = admin.groups.describe([group]).values()
        [stale] = resets.plan_reset(admin, idle, resets.ToEarliest())
        with tools.members(group, [topic], {"client.id": "worker"}):
            with pytest.raises(KcliError, match="active members"):
                execute_reset(admin, stale)
            assert "worker at 127.0.0.1" in tools.reset(*words, "10ms", status=1).stderr
            assert ResetHistory(admin).of(group) == []
            command = ["kafka-consumer-groups", "--bootstrap-server", tools.address]
            command += ["--reset-offsets", *words, "90s"]
            waiting = subprocess.Popen(command, stderr=subprocess.PIPE, env=environment())
            assert b"Waiting" in waiting.stderr.readline()
    with waiting:
        assert waiting.wait() == 0
    assert tools.committed(group) == [9]


def test_groups_of_both_protocols_are_told_from_one_that_does_not_exist(tools, topic, group):
    tools.create(topic, [1])
    classic, modern, absent = (f"{group}-{number}" for number in range(3))
    with (
        tools.members(classic, [topic]),
        tools.members(modern, [topic], {"group.protocol": "consumer"}),
        tools.admin() as admin,
    ):
        found = admin.groups.describe([classic, modern, absent]).values()
    assert [(each.type, each.state, len(each.members)) for each in found] == [
        ("Classic", "Stable", 1),
        ("Consumer", "Stable", 1),
        ("Classic", "Dead", 0),
    ]


def test_a_deletion_can_be_tried_and_is_reported(tools, topic):
    tools.create(topic)
    tried = tools.topics("--delete", "--topic", f"{topic}.*", "--dry-run")
    assert tried.stdout == f"Would delete topic {topic}.\n"
    done = tools.topics("--delete", "--topic", f"{topic}.*")
    assert (done.stdout, done.stderr) == ("", f"Deleted topic {topic}.\n")


def test_a_reset_imports_nothing_slow(tools, topic, group):
    tools.create(topic, [3])
    words = ("--group", group, "--topic", topic, "--to-earliest", "--execute")
    report = tools.reset(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "kcli.operations.groups.history" in imported
    assert imported.isdisjoint(["pathlib", "locale", "hashlib", "dataclasses", "asyncio", "rich"])
