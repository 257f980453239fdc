"""Runs the commands of the recipes, on a group that is stuck at the third of four records."""

import json
import re
import time
from pathlib import Path

import pytest

from kcli import TopicPartition
from tests.support.tools import run

_, *SECTIONS = (Path(__file__).parents[3] / "docs/guides/recipes.md").read_text().split("\n## ")
RECIPES = {
    section.partition("\n")[0]: "".join(re.findall(r"```sh\n(.*?)```", section, re.DOTALL))
    for section in SECTIONS
}


@pytest.fixture
def follow(ours, topic, group, tmp_path):
    ours.create(topic)
    with ours.our_producer() as producer:
        for value, hours in ((b"old", 30), (b"done", 0.5), (b"bad", 0.2), (b"next", 0.1)):
            producer.send(topic, value, timestamp=int((time.time() - hours * 3600) * 1000))
    with ours.our_consumer(group) as consumer:
        consumer.commit({TopicPartition(topic, 0): 2})

    def follow(title):
        script = RECIPES[title].replace("orders", topic).replace("billing", group)
        variables = dict.fromkeys(("KCLI_BOOTSTRAP_SERVER", "PROD"), ours.address)
        return run("bash", "-ec", script, env=variables, cwd=tmp_path).stdout

    yield follow
    if (tmp_path / "dev").exists():
        run("kcli", "cluster", "kill", "--dir", tmp_path / "dev", status=None)


def test_every_recipe_has_a_test():
    assert {"test_" + title.lower().replace(" ", "_") for title in RECIPES} <= globals().keys()


def test_replay_the_last_hour(follow, ours, group):
    assert follow("Replay the last hour").startswith("done\nbad\nnext\n")
    assert ours.committed(group) == [1]


def test_skip_a_bad_record(follow, ours, topic, group):
    follow("Skip a bad record")
    assert (ours.committed(group), ours.values(topic)[3:]) == ([3], [b"next", b"bad"])


def test_undo_a_reset(follow, ours, group):
    assert "latest" in follow("Undo a reset")
    assert ours.committed(group) == [2]


def test_seed_a_dev_cluster(follow, tmp_path):
    assert '1\t{"id":"1","name":"Ada"}\n2\t' in follow("Seed a dev cluster")
    seed = (tmp_path / "seed.jsonl").read_text().splitlines()
    assert [json.loads(line)["value"] for line in seed[2:-1]] == ["done", "bad", "next"]
