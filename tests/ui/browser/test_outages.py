"""The pages while a local cluster's nodes come and go."""

import re
import socket

import pytest

from kcli import Producer
from tests.support.tools import wait_for
from tests.ui.browser.support import (
    button,
    calls_made,
    column,
    double_click,
    expect,
    expect_values,
    next_poll,
    press,
    stat,
    visit,
)
from tests.ui.support import NEVER_FENCED, Seeder, configured, patience, serving

pytestmark = pytest.mark.slow


def test_one_paused_broker_leaves_true_figures_and_readings_that_catch_up(page, kafka_cluster):
    cluster = kafka_cluster(brokers=3, settings=NEVER_FENCED)
    seed = Seeder(cluster.bootstrap_servers)
    with seed.admin, serving("--dir", cluster.folder) as view:
        seed.topic("spare")
        seed.commit("g", "spare", 0)
        coordinator = seed.admin.groups.describe(["g"])["g"].coordinator.id
        paused = coordinator % 3 + 1
        seed.admin.topics.create("t", assignment=[[coordinator], [paused]])
        for partition in (0, 1, 1):
            seed.send("t", b"old %d" % partition, partition=partition)
        seed.commit("g", "t", 0, 0)
        seed.admin.topics.create("long", assignment=[[paused]])
        with Producer(seed.properties) as producer:
            producer.send_many("long", [b"v%d" % n for n in range(51)])
        begun, waiting = page.context.new_page(), page.context.new_page()
        visit(begun, view, "records", "long", live="true")
        expect_values(begun, range(50, 0, -1))
        visit(page, view, "group", "g")
        expect(stat(page, "Lag")).to_have_text("3")
        cluster.pause(paused)
        expect(stat(page, "Lag")).to_have_text("unknown 1 partition unreadable, 1 in the rest")
        expect(page.get_by_text(f"Broker {paused} is not answering.")).to_be_visible()
        expect(page.get_by_role("alert")).to_be_hidden()

        visit(page, view, "partitions", "t")
        rate = stat(page, "Records/s")
        with Producer(seed.properties | {"enable.idempotence": False}) as producer:

            def shows_a_rate():
                producer.send("t", b"x", partition=0).result()
                return rate.inner_text()[0] in "123456789"

            wait_for(shows_a_rate)
        expect(rate).to_have_text("0")

        visit(page, view, "records", "t", live="true", search="old")
        expect(page.get_by_text("left out while offline: partition 1")).to_be_visible()
        visit(waiting, view, "records", "long", search="v50")
        press(begun, "Load more")
        expect(button(begun, "Load more")).to_have_count(0)
        expect(waiting.get_by_text("Nothing so far, but a partition is offline.")).to_be_visible()
        cluster.resume(paused)
        expect(column(page, 5)).to_have_text(["old 1", "old 1", "old 0"])
        expect_values(begun, range(50, -1, -1))
        expect_values(waiting, [50])
        expect(page.get_by_text("is not answering.")).to_be_hidden()


def test_a_double_click_acts_on_a_node_once(page, kafka_cluster):
    cluster = kafka_cluster()
    with serving("--dir", cluster.folder) as view:
        visit(page, view, "cluster")
        actions = calls_made(page, "control_node")
        broker = page.get_by_role("region", name="Broker 1")
        for action, state in (("Pause", "paused"), ("Resume", "running"), ("Stop", "stopped")):
            has_changed = expect(broker.locator(".badge")).to_have_text
            double_click(page, button(broker, action), lambda: has_changed(state))  # noqa: B023
            expect(button(broker, action)).to_be_focused()
        next_poll(page)
        assert [each["action"] for each in actions] == ["pause", "resume", "stop"]


def test_cancel_stops_a_send_and_a_delete_that_wait_for_the_cluster(page, kafka_cluster, tmp_path):
    cluster = kafka_cluster()
    seed = Seeder(cluster.bootstrap_servers)
    with seed.admin, serving("--dir", cluster.folder, *patience(tmp_path)) as view:
        seed.topic("t")
        visit(page, view, "records", "t")
        dialog = page.get_by_role("dialog")
        expect(button(page, "Send a record")).to_be_visible()
        cluster.pause()
        press(page, "Send a record")
        press(dialog, "Send")
        press(dialog, "Cancel")
        expect(page.get_by_text("Cancelled. Nothing was changed.")).to_be_visible()
        press(page, "Delete topic")
        press(dialog, "Delete")
        page.keyboard.press("Escape")
        expect(dialog).to_have_count(0)
        cluster.resume()
        view.call("send_record", topic="t")  # It takes as long as they would have.
        assert view.call("describe_topic", topic="t")["records"] == 1


def test_a_send_that_a_follower_holds_up_says_what_is_known(page, kafka_cluster, tmp_path):
    cluster = kafka_cluster(brokers=2, settings=NEVER_FENCED)
    with Seeder(cluster.bootstrap_servers).admin as admin:
        admin.topics.create("t", assignment=[[1, 2]], configs={"min.insync.replicas": 2})
    dialog = page.get_by_role("dialog")

    def send(view, value):
        visit(page, view, "records", "t")
        press(page, "Send a record")
        dialog.get_by_label("Value", exact=True).fill(value)
        press(dialog, "Send")

    hasty = configured(tmp_path, "request.timeout.ms=4000")
    with (
        serving("--dir", cluster.folder) as view,
        serving("--dir", cluster.folder, *hasty) as brief,
    ):
        cluster.pause(2)
        send(brief, "v0")
        expect(dialog.get_by_role("alert")).to_contain_text("may be stored. Its leader has it")
        press(dialog, "Close")

        size = view.call("describe_topic", topic="t")["bytes"]
        send(view, "v1")
        wait_for(lambda: view.call("describe_topic", topic="t")["bytes"] > size)
        press(dialog, "Cancel")
        expect(dialog.get_by_role("alert")).to_contain_text("too late to cancel")
        press(dialog, "Close")
        cluster.resume(2)
        expect(page.get_by_text("Sent to partition 0, at offset 1.")).to_be_visible()
        expect_values(page, [1, 0])


def test_the_header_follows_a_cluster_to_other_ports(page, new_cluster):
    cluster = new_cluster()
    with serving("--dir", cluster.folder) as view:
        visit(page, view, "topics")
        expect(page.locator("#address")).to_have_text(old := cluster.bootstrap)
        cluster.command("destroy")
        with socket.create_server(("127.0.0.1", int(re.sub(".*:", "", old)))):
            new = cluster.start("--port", "auto")["bootstrap_servers"]
        assert new != old
        expect(page.locator("#address")).to_have_text(new)
        expect(page.get_by_role("alert")).to_be_hidden()
