"""A reset may be run twice, interrupted, or cover several groups, and is still undone whole."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mmh3
import pytest

from kcli import KafkaError, KcliError, TopicPartition
from kcli.operations.groups import resets
from kcli.operations.groups.reset_runs import ResetRun
from tests.commands.admin.support import Tools


@pytest.fixture
def pair(tools, topic, group):
    """Two groups, at the offsets 7 and 8 of ten records."""
    tools.create(topic, [10])
    names = f"{group}-a", f"{group}-b"
    for name, offset in zip(names, (7, 8), strict=True):
        tools.commit(name, topic, [offset])
    return names


def reset(tools, groups, *words, **options):
    chosen = [word for group in groups for word in ("--group", group)]
    scope = [] if "--undo" in words else ["--all-topics"]
    return tools.reset(*chosen, *scope, *words, "--execute", **options)


def offsets(tools, groups):
    return [offset for group in groups for offset in tools.committed(group)]


def history(tools, group):
    return tools.json("consumer-groups", "--history", "--group", group)


@pytest.mark.parametrize("strategy", [["--to-earliest"], ["--by-duration", "1h"]])
def test_a_repeat_is_the_same_entry(tools, pair, strategy):
    for _ in range(2):
        reset(tools, pair, *strategy)
    assert len(history(tools, pair[0])) == 1
    reset(tools, pair, "--undo")
    assert offsets(tools, pair) == [7, 8]


def test_another_reset_that_changes_nothing_is_an_entry_of_its_own(tools, pair):
    a, b = pair
    reset(tools, [a], "--to-earliest")
    reset(tools, [a, b], "--to-earliest")
    reset(tools, [a, b], "--undo")
    assert offsets(tools, pair) == [0, 8]
    reset(tools, [a], "--to-current")
    reset(tools, [a], "--undo")
    assert offsets(tools, pair) == [0, 8]


def test_a_retry_with_an_id_does_nothing_whatever_has_happened_since(tools, topic, pair):
    a, words = pair[0], ("--shift-by", -3, "--reset-id", f"fix-{topic}")
    reset(tools, pair, *words[:2], "--reset-id", "42", status=2)
    first = reset(tools, pair, *words)
    tools.commit(a, topic, [7])  # Its consumer has caught up again.
    with tools.members(a, [topic]):
        again = reset(tools, pair, *words)
    assert (again.stdout, "left as it is" in again.stderr) == (first.stdout, True)
    assert "different reset" in reset(tools, pair, "--shift-by", -4, *words[2:], status=1).stderr
    assert offsets(tools, pair) == [7, 5]
    reset(tools, [a], "--to-latest")
    assert [(s["reset_id"], s["group_count"]) for s in history(tools, a)] == [
        (None, 1),
        (words[3], 2),
    ]
    assert f"Did you mean {words[3]}?" in reset(tools, [], "--undo", words[3][:-1], status=1).stderr
    for _ in range(2):
        reset(tools, [], "--undo", words[3])
        assert offsets(tools, pair) == [7, 8]


def test_attempts_that_overlap_shift_once(tools, pair):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: reset(tools, pair, "--shift-by", -1, "--reset-id", "x"), range(4)))
    assert offsets(tools, pair) == [6, 7]


def test_an_undo_with_an_id_is_not_redone_by_a_retry(tools, pair):
    reset(tools, pair, "--to-latest")
    for _ in range(2):
        reset(tools, pair[:1], "--undo", "--reset-id", "back")
        assert offsets(tools, pair) == [7, 8]


@pytest.mark.parametrize("fault", ["refused", "killed before", "killed after"])
@pytest.mark.parametrize(
    ("strategy", "reset_id", "wanted"),
    [(resets.ShiftBy(-3), "x", [4, 5]), (resets.ToEarliest(), None, [0, 0])],
)
def test_a_retry_finishes_a_reset_that_stopped_halfway(
    tools, pair, monkeypatch, fault, strategy, reset_id, wanted
):
    def attempt(admin):
        run = ResetRun(admin, whom="both", reset_id=reset_id)
        groups = admin.groups.describe(run.still_to_do(pair)).values()
        list(run.execute(resets.plan_reset(admin, groups, strategy)))

    def fail_for_the_second(group, *arguments, **options):
        if group == pair[0] or fault == "killed after":
            commit(group, *arguments, **options)
        if group == pair[1]:
            raise KafkaError(25) if fault == "refused" else SystemExit

    with tools.admin() as admin:
        commit = admin.group_offsets.commit
        monkeypatch.setattr(admin.group_offsets, "commit", fail_for_the_second)
        with pytest.raises((KafkaError, SystemExit)):
            attempt(admin)
        monkeypatch.undo()
        attempt(admin)
    assert offsets(tools, pair) == wanted
    reset(tools, pair[:1], "--undo")
    assert offsets(tools, pair) == [7, 8]


def test_a_reset_of_several_groups_is_undone_as_one(tools, pair):
    a, b = pair
    reset(tools, pair, "--to-latest")
    with tools.admin() as admin, pytest.raises(KcliError, match=f"also moved {b}"):
        resets.plan_reset(admin, admin.groups.describe([a]).values(), resets.Undo())
    assert f"also covered {b}" in reset(tools, [a], "--undo").stderr
    assert offsets(tools, pair) == [7, 8]
    reset(tools, [b], "--undo")  # The next step of a loop over the groups.
    assert offsets(tools, pair) == [7, 8]
    reset(tools, [a], "--undo")
    assert offsets(tools, pair) == [10, 10]
    tools.reset("--all-groups", "--undo", "--execute")
    assert offsets(tools, pair) == [7, 8]


def test_an_undo_takes_no_progress_from_a_group_that_was_not_named(tools, topic, pair):
    a, b = pair
    reset(tools, pair, "--to-earliest")
    with tools.members(b, [topic]):
        assert "active members" in reset(tools, [a], "--undo", status=1).stderr
    tools.commit(b, topic, [9])
    assert "have moved since" in reset(tools, [a], "--undo", status=1).stderr
    reset(tools, [a], "--to-offset", 1)
    assert "two different resets" in reset(tools, pair, "--undo", status=1).stderr
    assert offsets(tools, pair) == [1, 9]


def test_an_undo_restores_what_a_consumer_left_with_its_offset(tools, topic, group):
    tools.create(topic, [10])
    partition = TopicPartition(topic, 0)
    with tools.admin() as admin:
        admin.group_offsets.commit(group, {partition: 7}, metadata={partition: "stream-time"})
        found = []
        for strategy in ("--to-current", "--to-earliest", "--undo"):
            reset(tools, [group], strategy)
            found.append(admin.group_offsets.fetch([group])[group][partition].metadata)
    assert found == ["stream-time", "", "stream-time"]


def test_deleting_a_group_ends_its_history_alone(tools, topic, pair):
    a, b = pair
    words = ("--shift-by", -3, "--reset-id", "x")
    reset(tools, pair, *words)
    tools.groups("--delete", "--group", a)
    tools.commit(a, topic, [9])
    assert history(tools, a) == []
    reset(tools, [a], "--undo", status=1)
    reset(tools, [b], "--undo")
    reset(tools, [a], *words)
    assert offsets(tools, pair) == [6, 8]


def test_a_history_in_the_first_format_is_listed_and_undone(new_cluster, tmp_path, monkeypatch):
    """The files are of two resets: billing and audit to earliest, then billing to offset 2."""
    shutil.copytree(Path(__file__).with_name("first_history"), tmp_path / "state/kcli/resets")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    tools = Tools(new_cluster().bootstrap)
    tools.create("orders", [10, 10])
    tools.commit("billing", "orders", [2, 2])
    tools.commit("audit", "orders", [0, 0])
    adopt(tools, tmp_path / "state/kcli/resets")
    listed = [(s["number"], s["how"], s["reset_id"]) for s in history(tools, "billing")]
    assert listed == [(1, "to offset 2", None), (2, "to earliest", None)]
    assert "Name each" in tools.reset("--all-groups", "--undo", status=1).stderr
    reset(tools, ["billing"], "--to-offset", 2)
    reset(tools, ["billing"], "--undo", 2)
    assert offsets(tools, ["billing", "audit"]) == [7, 0, 0]
    reset(tools, ["audit"], "--undo")
    assert tools.committed("audit") == [3, 4]


def adopt(tools, resets_folder):
    """Give the files the ids of this cluster and its topic, and change nothing else."""
    with tools.admin() as admin:
        cluster_id = admin.cluster.describe().id
        topic_id = admin.topics.find()["orders"].id
    name = f"{cluster_id}-{mmh3.hash_bytes(cluster_id.encode()).hex()[:16]}"
    for file in (resets_folder / "cluster").rename(resets_folder / name).glob("*/*.json"):
        file.write_text(re.sub(r'(?<="topic_id": ")[^"]+', topic_id, file.read_text()))
