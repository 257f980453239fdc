"""What the view reports, and what it does, while parts of a cluster are away."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from kcli.testing import KafkaCluster
from tests.support.tools import run, wait_for
from tests.ui.support import NEVER_FENCED, Seeder, patience, serving


@pytest.fixture(scope="module")
def three():
    """Its metadata never learns of a paused broker. Topic t has one partition on each."""
    with KafkaCluster(brokers=3, settings=NEVER_FENCED) as cluster:
        seed = Seeder(cluster.bootstrap_servers)
        with seed.admin:
            seed.admin.topics.create("t", assignment=[[1], [2], [3]])
            for partition in (0, 1, 1, 2, 2, 2):
                seed.send("t", b"v", partition=partition)
            seed.commit("g", "t", 0, 0, 0)
            yield cluster, seed


@pytest.fixture
def cluster(three):
    yield three[0]
    three[0].resume()


@pytest.fixture
def seed(three):
    return three[1]


@pytest.fixture(scope="module")
def view(three, tmp_path_factory):
    flags = patience(tmp_path_factory.mktemp("view"))
    with serving("--bootstrap-server", three[0].bootstrap_servers, *flags) as view:
        yield view


def states(described):
    return {node["id"]: node["state"] for node in described["nodes"]}


def test_one_paused_broker_is_named_and_the_rest_is_shown(cluster, seed, view):
    coordinator = seed.admin.groups.describe(["g"])["g"].coordinator.id
    paused = 1 if coordinator != 1 else 2
    before = view.call("describe_topic", topic="t")
    assert view.call("describe_group", group="g")["lag"] == 6
    cluster.pause(paused)

    assert view.call("read_records", topic="t")["offline"] == [paused - 1]
    assert view.frame["silent"] == [paused]
    described = view.call("describe_cluster", filter="t")
    assert states(described)[paused] == "not answering"
    assert described["partitions"][paused - 1]["leader"] is None

    listed = view.call("list_groups")
    assert listed["is_partial"]
    for group in (listed["groups"][0], view.call("describe_group", group="g")):
        assert (group["lag"], group["unread_partitions"]) == (None, 1)
        assert group["least_lag"] == 6 - paused

    during = view.call("describe_topic", topic="t")
    assert (during["offline"], during["records"], during["end"]) == (1, None, 6 - paused)
    assert during["end_of"] != before["end_of"]
    refusal = view.call("send_record", 409, topic="t", partition=paused - 1)
    assert "offline" in refusal["error"]
    assert not refusal["is_unknown"]

    cluster.resume(paused)
    wait_for(lambda: view.call("describe_group", group="g")["lag"] == 6)


def test_a_paused_coordinator_is_not_the_whole_cluster(cluster, seed, view):
    coordinator = seed.admin.groups.describe(["g"])["g"].coordinator.id
    view.call("describe_group", group="g")
    cluster.pause(coordinator)
    error = view.call("describe_group", 409, group="g")["error"]
    assert error == f"Broker {coordinator} is not answering."


@pytest.mark.parametrize("is_local", [True, False], ids=["by folder", "by address"])
def test_a_broker_that_dies_with_no_controller_leads_nothing(kafka_cluster, is_local):
    cluster = kafka_cluster(brokers=2)
    with Seeder(cluster.bootstrap_servers).admin as admin:
        admin.topics.create("t", assignment=[[1, 2], [2, 1]])
    way = (
        ("--dir", cluster.folder) if is_local else ("--bootstrap-server", cluster.bootstrap_servers)
    )
    with serving(*way) as view:
        cluster.kill(1001)
        cluster.kill(1)
        described = view.call("describe_cluster")
        assert states(described)[1] == ("stopped" if is_local else "not answering")
        assert [(p["leader"], p["isr"]) for p in described["partitions"]] == [(None, [2]), (2, [2])]
        assert (described["offline"], described["under_replicated"]) == (1, 2)
        assert view.call("list_topics")["topics"][0]["offline"] == 1


@pytest.mark.parametrize(
    ("paused", "call", "arguments"),
    [
        (None, "send_record", {}),
        (None, "delete_topic", {}),
        (1001, "delete_topic", {}),
        (1001, "alter_topic", {"name": "retention.ms", "value": "1"}),
    ],
    ids=str,
)
def test_a_change_that_is_cancelled_while_it_waits_is_never_made(
    cluster, seed, view, topic, paused, call, arguments
):
    seed.topic(topic)
    named = {"Kcli-Change": secrets.token_hex()}
    body = json.dumps({"topic": topic, **arguments})
    cluster.pause(paused)
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(view.request, "POST", f"{view.root}api/{call}", body, named)
        assert not wait([pending], timeout=0.3).done
        assert view.cancel(named)
        cluster.resume()
        assert "othing was changed" in json.loads(pending.result()[2])["error"]
    assert view.call("describe_topic", topic=topic)["records"] == 0
    assert seed.admin.configs.describe("topic", [topic])[topic]["retention.ms"].value == "-1"


def test_a_cancel_that_comes_too_late_says_so(cluster, seed, view, topic):
    seed.topic(topic)
    named = {"Kcli-Change": secrets.token_hex()}
    body = json.dumps({"topic": topic})
    assert view.request("POST", f"{view.root}api/delete_topic", body, named)[0] == 200
    assert not view.cancel(named)


def test_a_stopped_cluster_is_not_mistaken_for_one_that_took_its_port(new_cluster, tmp_path):
    first = new_cluster()
    port = first.bootstrap.rpartition(":")[2]
    with serving("--dir", first.folder) as view:
        view.call("create_topic", topic="t")
        first.stop()
        other = ("--dir", tmp_path / "other")
        try:
            run("kcli", "cluster", "start", *other, "--port", port)
            with Seeder(first.bootstrap).admin as admin:
                admin.topics.create("t")
                assert "is stopped" in view.call("delete_topic", 503, topic="t")["error"]
                assert "is stopped" in view.call("list_topics", 503)["error"]
                assert admin.topics.find(["t"])
        finally:
            run("kcli", "cluster", "kill", *other)
