"""Each page and action, in Chromium."""

import json
import re

import pytest

from kcli import Consumer, Producer, TopicPartition
from tests.support.tools import wait_for
from tests.ui.browser.support import column, expect, expect_values, press, stat, visit
from tests.ui.support import SCRIPT, Seeder, serving

pytestmark = pytest.mark.slow


def test_leadership_moves_and_a_cluster_comes_back_without_a_reload(page, kafka_cluster):
    cluster = kafka_cluster(brokers=3)
    with Seeder(cluster.bootstrap_servers).admin as admin:
        admin.topics.create("orders", assignment=[[1, 2, 3]])
    with serving("--dir", cluster.folder) as view:
        visit(page, view, "cluster")
        broker = page.get_by_role("region", name="Broker 1")
        expect(page.get_by_title("orders-0 on broker 1: leader")).to_be_visible()
        expect(stat(page, "Controller")).to_have_text("1001")
        press(broker, "Kill")
        expect(page.get_by_title("orders-0 on broker 2: leader")).to_be_visible()
        expect(page.get_by_title("orders-0 on broker 1: out of sync")).to_be_visible()
        page.get_by_label("Only unhealthy").check()
        press(broker, "Start")
        expect(page.get_by_text("all its replicas in sync")).to_be_visible()

        page.get_by_role("link", name="Topics").click()
        expect(column(page, 1)).to_contain_text(["orders"])
        cluster.kill()
        expect(page.get_by_role("alert")).to_contain_text("The cluster is not answering")
        expect(page.locator("body.away")).to_have_count(1)
        cluster.start()
        expect(page.get_by_role("alert")).to_be_hidden()

        cluster.kill()
        page.get_by_role("link", name="Cluster").click()
        press(page, "Start all")
        expect(stat(page, "Brokers")).to_have_text("3 of 3")
    expect(page.get_by_role("alert")).to_contain_text("kcli ui has stopped")


def test_create_watch_configure_and_delete_a_topic(page, view, seed, topic):
    visit(page, view, "topics")
    press(page, "Create topic")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name").first.fill(topic)
    dialog.get_by_label("Partitions").fill("60")
    dialog.get_by_label("Configs").fill("retention.ms=soon")
    press(dialog, "Create")
    expect(dialog.get_by_role("alert")).to_contain_text("retention.ms")
    dialog.get_by_label("Configs").fill("retention.ms=7200000")
    press(dialog, "Create")
    expect(page.get_by_text("There are no records here.")).to_be_visible()

    page.get_by_role("link", name="Partitions").click()
    press(page, "Next")
    expect(column(page, 1)).to_have_text([str(n) for n in range(50, 60)])
    with Producer(seed.properties) as producer:

        def shows_a_rate():
            producer.send(topic, b"x", partition=59).result()
            return stat(page, "Records/s").inner_text()[0] in "123456789"

        wait_for(shows_a_rate)
    expect(page.get_by_role("img", name="Write rate").locator(".curve")).to_have_count(1)

    page.get_by_role("link", name="Configs").click()
    page.get_by_label("Filter configs").fill("retention.ms")
    row = page.get_by_role("row", name=re.compile("^retention.ms"))
    expect(row).to_contain_text("2 hours")
    press(page, "Edit retention.ms")
    dialog.get_by_label("retention.ms").fill("86400000")
    press(dialog, "Save")
    expect(row).to_contain_text("1 day")
    press(page, "Edit retention.ms")
    press(dialog, "Use the default")
    expect(row).to_contain_text("7 days")

    press(page, "Delete topic")
    press(dialog, "Cancel")
    assert seed.admin.topics.find([topic])
    press(page, "Delete topic")
    press(dialog, "Delete")
    page.get_by_label("Filter topics").fill(topic)
    expect(page.get_by_text("No topic matches.")).to_be_visible()
    assert not seed.admin.topics.find([topic])
    visit(page, view, "records", topic)
    expect(page.get_by_role("alert")).to_contain_text("does not exist")
    expect(page.locator("body.away")).to_have_count(0)


def test_page_seek_search_and_tail_records(page, view, seed, topic):
    seed.topic(topic, partitions=2, count=70)
    visit(page, view, "records", topic)
    expect_values(page, range(69, 19, -1))
    press(page, "Load more")
    expect_values(page, range(69, -1, -1))
    page.get_by_label("Start").select_option("From offset")
    page.get_by_label("Offset").fill("33")
    expect_values(page, range(66, 70))
    page.get_by_label("Partition").fill("1")
    expect_values(page, [67, 69])
    page.get_by_label("Start").select_option("From time")
    page.get_by_label("Time").fill("2023-11-14T22:14:25")
    expect_values(page, [65, 67, 69])
    page.get_by_label("Start").select_option("Oldest first")
    page.get_by_label("Search", exact=True).fill("K6")
    expect_values(page, [61, 63, 65, 67, 69])
    page.get_by_label("Search in").select_option("in values")
    expect(page.get_by_text("No record matches.")).to_be_visible()
    page.get_by_label("Live").check()
    expect(page.get_by_text("Waiting for records")).to_be_visible()
    for value in (b"not wanted", b"k6 first", b"k6 second"):
        seed.send(topic, value, partition=1)
    expect(column(page, 5)).to_have_text(["k6 second", "k6 first"])


def test_contents_are_laid_out_and_stay_text(page, view, seed, topic):
    seed.topic(topic)
    seed.send(topic, SCRIPT.encode(), key=SCRIPT.encode(), headers=[(SCRIPT, SCRIPT.encode())])
    seed.send(topic, b'{"id":12345678901234567890,"a":[],"b":[%b]}' % json.dumps(SCRIPT).encode())
    seed.send(topic, b"\x00\xffAB")
    seed.send(topic, b"x" * 1_000_000 + b"END")
    visit(page, view, "records", topic)
    dialog = page.get_by_role("dialog")
    value = dialog.get_by_role("region", name="Value").locator("pre")

    def show(offset):
        page.keyboard.press("Escape")
        column(page, 3).get_by_text(str(offset), exact=True).click()
        expect(dialog.get_by_role("heading", name=f"offset {offset}")).to_be_visible()

    show(3)
    press(dialog, "Show all 977 KiB")
    assert len(value.text_content()) == 1_000_003
    show(2)
    expect(value).to_have_text("00000000 00 ff 41 42 ..AB")
    show(1)
    laid_out = json.dumps({"id": 12345678901234567890, "a": [], "b": [SCRIPT]}, indent=2)
    assert value.text_content() == laid_out
    press(dialog, "Hex")
    expect(value).to_contain_text("7b 22 69 64")
    show(0)
    expect(dialog.get_by_text(SCRIPT, exact=True)).to_have_count(4)
    expect(page.locator("main").get_by_text(SCRIPT, exact=True)).to_have_count(3)


def test_send_a_record_and_resend_an_edited_one(page, view, seed, topic):
    seed.topic(topic)
    seed.send(topic, b"line\r\n", key=b"\xff", headers=[("a", b"1"), ("b", None)])
    visit(page, view, "records", topic)
    dialog = page.get_by_role("dialog")
    column(page, 3).click()
    press(dialog, "Edit and resend")
    dialog.get_by_label("Key", exact=True).fill("ff 0")
    press(dialog, "Send")
    expect(dialog.get_by_role("alert")).to_contain_text("not hex")
    dialog.get_by_label("Key", exact=True).fill("ff 00")
    dialog.get_by_role("button", name="Remove").first.click()
    press(dialog, "Send")
    expect(column(page, 3)).to_have_text(["1", "0"])

    press(page, "Send a record")
    dialog.get_by_label("Value", exact=True).fill(SCRIPT)
    press(dialog, "Add a header")
    dialog.get_by_label("Header name").fill("trace")
    dialog.get_by_label("Header value", exact=True).fill("é")
    press(dialog, "Send")
    expect(column(page, 3)).to_have_text(["2", "1", "0"])
    with Consumer(seed.properties) as consumer:
        consumer.assign([partition := TopicPartition(topic, 0)])
        consumer.seek(partition, 1)
        assert [(r.key, r.value, list(r.headers)) for r in wait_for(consumer.poll)] == [
            (b"\xff\x00", b"line\r\n", [("b", None)]),
            (None, SCRIPT.encode(), [("trace", "é".encode())]),
        ]


def test_watch_reset_and_undo_a_group(page, view, seed, topic, group):
    name = f"{group}/../?#&{SCRIPT}"
    seed.topic(topic, partitions=2, count=20)
    seed.commit(name, topic, 3, 6)
    visit(page, view, "groups")
    page.get_by_label("Filter groups").fill(group)
    expect(column(page, 5)).to_have_text(["11"])
    page.get_by_role("link", name=name).click()
    dialog = page.get_by_role("dialog")
    member = {"group.id": name, "client.id": "billing-1", "enable.auto.commit": False}
    with Consumer(seed.properties | member) as consumer:
        consumer.subscribe([topic])
        wait_for(consumer.poll)
        members = page.get_by_role("region", name="Members")
        expect(members).to_contain_text(re.compile(f"billing-1.*{topic} 0.1"))
        press(page, "Reset offsets")
        press(dialog, "Preview")
        expect(dialog.get_by_role("alert")).to_contain_text("billing-1")
    expect(members).to_contain_text("No consumer is running.")
    dialog.get_by_label("Reset to").select_option("an offset")
    dialog.get_by_label("Offset", exact=True).fill("5")
    press(dialog, "Preview")
    expect(page.get_by_text("read 1 record again, and skip 2")).to_be_visible()
    assert seed.committed(name) == [3, 6]
    press(dialog, "Reset")
    expect(stat(page, "Lag")).to_have_text("10")
    expect(page.get_by_role("img", name="Lag over time").locator(".curve").first).to_be_attached()
    assert seed.committed(name) == [5, 5]
    press(page, "Undo last reset")
    press(dialog, "Undo")
    expect(stat(page, "Lag")).to_have_text("11")
    assert seed.committed(name) == [3, 6]


def test_a_read_only_view_offers_no_write(page, read_only_view, seed, topic, group):
    seed.topic(topic, count=1)
    seed.commit(group, topic, 0)
    writes = page.get_by_role("button", name=re.compile("Create|Delete|Edit|Send|Reset|Undo"))
    for name, subject in (
        ("topics", None),
        ("configs", topic),
        ("group", group),
        ("records", topic),
    ):
        visit(page, read_only_view, name, subject)
        expect(page.get_by_role("heading", level=1)).to_have_text(subject or "Topics")
        expect(column(page, 1).first).to_be_visible()
        expect(writes).to_have_count(0)
    column(page, 3).click()
    expect(page.get_by_role("dialog")).to_contain_text("v0")
    expect(writes).to_have_count(0)
    expect(page.get_by_text("read-only")).to_be_visible()
