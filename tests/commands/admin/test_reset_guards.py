"""A reset that does nothing fails, and one that skips records says so or is stopped."""

import json
import time

import pytest
from confluent_kafka import Producer

from kcli import KcliError
from kcli.commands.groups.slips import is_slip
from tests.docs.pages import DOCS, Page
from tests.docs.reader import steps
from tests.support.tools import run


@pytest.fixture
def tools(on_either):
    return on_either


def produce_ages(tools, topic, partition, minutes):
    producer = Producer({"bootstrap.servers": tools.address, "log_level": 0})
    for age in minutes:
        producer.produce(
            topic, b"v", partition=partition, timestamp=int(time.time() - age * 60) * 1000
        )
    assert producer.flush(30) == 0


def test_a_mistyped_group_fails_and_gets_a_suggestion(tools, topic, group):
    tools.create(topic, [5])
    tools.commit(group, topic, [2])
    slip, start = group[:-1], ("--to-earliest", "--execute")
    for words in (
        ("--reset-offsets", "--group", slip, "--all-topics", *start),
        ("--reset-offsets", "--group", slip, "--group", group, "--all-topics", *start),
        ("--reset-offsets", "--group", slip, "--all-topics", "--to-current", "--export"),
        ("--reset-offsets", "--group", slip, "--topic", topic, "--to-latest", "--only-backward"),
        ("--reset-offsets", "--group", "other", "--to-group", slip),
        ("--delete", "--group", slip),
        ("--delete-offsets", "--group", slip, "--topic", topic),
    ):
        done = tools.groups(*words, status=1)
        assert (done.stdout, f"Did you mean {group}?" in done.stderr) == ("", True), words
    assert tools.committed(group) == [2]
    with tools.admin() as admin, pytest.raises(KcliError, match="nothing to reset"):
        admin.group_offsets.reset(slip, "earliest")


def test_a_mistyped_group_is_not_created(tools, topic, group):
    tools.create(topic, [5])
    meant, slip = f"{group}-billing", f"{group}-biling"
    tools.commit(meant, topic, [2])
    start = ("--topic", topic, "--to-offset", 1, "--execute")
    assert f"Did you mean {meant}?" in tools.reset("--group", slip, *start, status=1).stderr
    assert (tools.committed(meant), tools.committed(slip)) == ([2], [])
    tools.reset("--group", slip, *start, "--allow-new-group")
    tools.reset("--group", f"{meant}2", *start)
    assert tools.committed(slip) == tools.committed(f"{meant}2") == [1]


def test_which_names_are_slips():
    slips = ["biling-eu", "billling-eu", "bililng-eu", "villing-eu", "Billing_EU", "billingEu"]
    others = ["billing-us", "billing-eu2", "billing-eu-b", "billing", "billingEuB", "selling-eu"]
    assert [name for name in slips + others if is_slip(name, "billing-eu")] == slips


def test_skipped_records_are_reported_in_every_form(tools, topic, group):
    tools.create(topic, [9, 4])
    tools.commit(group, topic, [2])
    words = ("--group", group, "--topic", topic, "--to-latest")
    where = f"unread, in {topic}-0 (7), {topic}-1 (4)."
    for form in ([], ["--export"], ["--output", "json"], ["--output", "table"]):
        assert f"11 records would be skipped, {where}" in tools.reset(*words, *form).stderr
    assert f"11 records are skipped, {where}" in tools.reset(*words, "--execute").stderr
    assert tools.reset("--group", group, "--all-topics", "--to-earliest", "--execute").stderr == ""


def test_max_skipped_counts_over_all_groups_and_changes_none(tools, topic, group):
    tools.create(topic, [9, 4])
    a, b = f"{group}-a", f"{group}-b"
    tools.commit(a, topic, [2, 4])
    tools.commit(b, topic, [9])
    words = ("--group", a, "--group", b, "--topic", topic, "--to-latest", "--max-skipped")
    for mode in ("--dry-run", "--execute"):
        assert "would skip 11 records" in tools.reset(*words, 10, mode, status=1).stderr
    assert (tools.committed(a), tools.committed(b)) == ([2, 4], [9])
    tools.reset(*words, 11, "--execute")
    assert (tools.committed(a), tools.committed(b)) == ([9, 4], [9, 4])


def test_the_recipe_replays_an_hour_and_skips_nothing(tools, topic, group):
    tools.create(topic, [0, 0, 0])
    for partition in range(3):
        produce_ages(tools, topic, partition, [150, 120, 90, 40, 10])
    tools.commit(group, topic, [1, 5])  # Two hours behind, up to date, and never read.
    guide = steps(Page(DOCS / "guides/reset-offsets.md"))
    (script,) = (step.text for step in guide if "--only-backward" in step.text)
    script = script.replace("orders", topic).replace("billing", group)
    done = run("bash", "-ec", script, env={"KCLI_BOOTSTRAP_SERVER": tools.address})
    assert (tools.committed(group), "skipped" in done.stderr) == ([1, 3], False)


def test_only_backward_leaves_what_would_skip(tools, topic, group):
    tools.create(topic, [0, 0])
    for partition in range(2):
        produce_ages(tools, topic, partition, [150, 120, 40, 10])
    tools.commit(group, topic, [1, 4])
    words = ("--reset-offsets", "--group", group, "--all-topics", "--to-datetime", "30m ago")

    def moves(*extra):
        found = tools.json("consumer-groups", *words, *extra)["offsets"]
        return [(move["new_offset"], move["adjustment"]) for move in found]

    assert moves() == [(3, None), (3, None)]
    assert moves("--only-backward", "--execute") == [(1, "not-backward"), (3, None)]
    assert tools.committed(group) == [1, 3]


def test_a_file_comes_from_standard_input(tools, topic, group):
    tools.create(topic, [5, 5])
    words = ("--group", group, "--from-file", "-", "--execute")
    tools.reset(*words, input=f"{topic},0,3\r\n{topic},1,4\r\n".encode("utf-16"), text=False)
    assert "Standard input has no offsets" in tools.reset(*words, status=1).stderr
    both = f"{topic},0,1\n{topic},1,1\n"
    refusal = tools.reset(*words, "--topic", f"{topic}:0", input=both, status=1).stderr
    assert (f"outside --topic: {topic}-1" in refusal, tools.committed(group)) == (True, [3, 4])
    tools.reset(*words, "--topic", topic, input=both)
    assert tools.committed(group) == [1, 1]


def test_a_backup_that_cannot_be_restored_whole_is_a_failure(tools, topic, group):
    tools.create(topic, [5])
    tools.commit(group, topic, [4])
    backup = f"{group},{topic},0,1\n{group}-gone,{topic},0,2\n"
    words = ("--from-file", "-", "--execute")
    for choice, left in ((["--group-pattern", f"{group}.*"], [4]), (["--all-groups"], [1])):
        done = tools.reset(*choice, *words, input=backup, status=1)
        assert (f"{group}-gone" in done.stderr, tools.committed(group)) == (True, left)


def test_a_pattern_chooses_whole_names_and_must_match(tools, topic, group):
    tools.create(topic, [5])
    names = [f"{group}-a", f"{group}-b", f"{group}-bb"]
    for name in names:
        tools.commit(name, topic, [4])
    chosen, words = ("--group-pattern", f"{group}-."), ("--all-topics", "--to-offset", 1)
    assert "whole name" in tools.reset("--group-pattern", group, *words, status=1).stderr
    assert "regular expression" in tools.reset("--group-pattern", "*", *words, status=2).stderr
    tools.reset(*chosen, *words, "--execute")
    assert list(map(tools.committed, names)) == [[1], [1], [4]]
    described = json.loads(tools.groups("--describe", *chosen, "--output", "json").stdout)
    assert [each["group"] for each in described] == names[:2]
    assert tools.json("consumer-groups", "--delete", *chosen) == {"deleted": names[:2]}
    tools.groups("--delete", *chosen, status=1)


def test_kafkas_abbreviations_are_not_taken_by_our_flags(tools, topic, group):
    tools.create(topic, [5])
    tools.groups("--reset", "--gro", group, "--topic", topic, "--to-offset", 3, "--exec")
    assert tools.committed(group) == [3]
