"""Finding, following and resending records."""

import confluent_kafka
import pytest

from kcli import Consumer, Producer, TopicPartition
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
    visit,
)

pytestmark = pytest.mark.slow


def stored(seed, topic, partition, offset):
    with Consumer(seed.properties) as consumer:
        consumer.assign([place := TopicPartition(topic, partition)])
        consumer.seek(place, offset)
        record = wait_for(consumer.poll)[0]
    return record.key, record.value, list(record.headers)


def test_a_live_search_goes_through_all_that_was_there_and_all_that_comes(page, view, seed, topic):
    def write(key):
        # Each value has the text too, so no batch can be ruled out unread.
        with Producer(seed.properties) as producer:
            producer.send(topic, b"first", key=key)
            producer.send_many(topic, [b"needle too"] * 200_000)

    seed.topic(topic)
    write(b"needle 1")
    visit(page, view, "records", topic)
    page.get_by_label("Search in").select_option("in keys")
    page.get_by_label("Live").check()
    page.get_by_label("Search", exact=True).fill("needle")
    expect(column(page, 4)).to_have_text(["needle 1"])
    write(b"needle 2")
    expect(column(page, 4)).to_have_text(["needle 2", "needle 1"])
    expect(page.get_by_text("2 records · 400,002 searched", exact=True)).to_be_visible()


def test_the_tail_can_be_held_and_follows_a_recreated_topic(page, view, seed, topic):
    seed.topic(topic, count=5)
    visit(page, view, "records", topic, live="true")
    expect_values(page, range(4, -1, -1))
    row = page.get_by_role("row").filter(has_text="v4")
    row.focus()
    seed.send(topic, b"v5")
    expect_values(page, range(5, -1, -1))
    expect(row).to_be_focused()

    page.context.set_offline(True)  # So that it never sees the topic gone, or shorter.
    seed.admin.topics.delete([topic])
    seed.topic(topic, count=80)
    page.context.set_offline(False)
    expect_values(page, range(79, -1, -1))
    expect(page.get_by_text("a client has recreated it")).to_be_visible()
    page.get_by_label("Hold").check()
    with Producer(seed.properties) as producer:
        producer.send_many(topic, [b"v%d" % n for n in range(80, 380)])
    expect(page.get_by_text("held, with 300 new since")).to_be_visible()
    expect_values(page, range(79, -1, -1))
    page.get_by_label("Hold").uncheck()
    expect_values(page, range(379, 179, -1))


def test_records_of_aborted_and_open_transactions_are_marked(page, view, seed, topic):
    seed.topic(topic)
    producer = confluent_kafka.Producer(seed.properties | {"transactional.id": topic})
    producer.init_transactions(60)
    for n, end in enumerate(
        (producer.commit_transaction, producer.abort_transaction) * 2 + (None,)
    ):
        producer.begin_transaction()
        producer.produce(topic, b"v%d" % n)
        producer.flush(60)
        if end:
            end(60)
    visit(page, view, "records", topic, start="oldest")
    settled = ["v0", "abortedv1", "v2", "abortedv3"]
    expect(column(page, 5)).to_have_text([*settled, "pendingv4"])
    producer.commit_transaction(60)
    expect(column(page, 5)).to_have_text([*settled, "v4"])


def test_a_new_search_shows_nothing_of_the_last(page, view, seed, topic):
    seed.topic(topic, count=3)
    visit(page, view, "records", topic)
    expect_values(page, [2, 1, 0])
    waiting, is_slow = [], True
    page.route("**/api/read_records", lambda r: waiting.append(r) if is_slow else r.continue_())
    page.get_by_label("Search", exact=True).fill("k1")
    expect(page.get_by_text("Searching…")).to_be_visible()
    expect_values(page, [])
    stopped = expect(page.get_by_text("No match so far."))
    double_click(page, button(page, "Stop"), stopped.to_be_visible)
    next_poll(page)
    stopped.to_be_visible()
    is_slow = False
    for route in waiting:
        route.continue_()
    press(page, "Search further")
    expect_values(page, [1])
    for typed, words in (("7", "are 0 to 0"), ("-1", "The partition must be a whole number")):
        page.get_by_label("Partition").fill(typed)
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect_values(page, [])


def test_paging_both_ways_survives_a_reload_and_back(page, view, seed, topic):
    seed.topic(topic, count=260)
    visit(page, view, "records", topic)
    page.get_by_label("Start").select_option("From time")
    page.get_by_label("Time").fill("2023-11-14T22:14:30")
    page.get_by_label("Search", exact=True).fill("v")
    expect(button(page, "Search earlier")).to_be_visible()
    expect_values(page, range(70, 120))
    reads = calls_made(page, "read_records")
    further = button(page, "Search further")
    double_click(page, further, lambda: expect_values(page, range(70, 170)))
    press(page, "Search earlier")
    expect_values(page, range(20, 170))
    assert len(reads) == 2
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.reload()
    expect_values(page, range(20, 170))

    page.mouse.wheel(0, 2000)
    page.wait_for_function("() => history.state?.scroll === 2000")
    page.evaluate("location.hash = '#/groups'")
    expect(page.get_by_role("heading", name="Groups")).to_be_visible()
    page.go_back()
    expect_values(page, range(20, 170))
    page.wait_for_function("() => scrollY === 2000")
    expect(page.get_by_label("Time")).to_have_value("2023-11-14T22:14:30")
    expect(page.get_by_label("Search", exact=True)).to_have_value("v")
    press(page, "Search earlier")
    expect_values(page, range(170))
    expect(button(page, "Search earlier")).to_have_count(0)


def test_a_resent_record_keeps_its_partition_its_line_endings_and_the_focus(
    page, view, seed, topic
):
    seed.topic(topic, partitions=5)
    headers = [("a\udcff\n", b"1\r2")]
    seed.send(topic, b"a\r\nb\nc\r\nd", key=b"k", partition=3, headers=headers)  # k hashes to 0.
    visit(page, view, "records", topic, start="oldest")
    dialog = page.get_by_role("dialog")
    column(page, 3).click()
    press(dialog, "Edit and resend")
    partition, key = (dialog.get_by_label(name, exact=True) for name in ("Partition", "Key"))
    key.fill("another")
    expect(partition).to_have_value("")
    key.fill("k")
    expect(partition).to_have_value("3")
    dialog.get_by_label("Value", exact=True).focus()
    for keys in ("Control+Home", "x", "Control+End", "Enter", "e"):
        page.keyboard.press(keys)
    press(dialog, "Send")
    expect(column(page, 2)).to_have_text(["3", "3"])
    expect(page.locator("main tbody tr").first).to_be_focused()
    assert stored(seed, topic, 3, 1) == (b"k", b"xa\r\nb\nc\r\nd\r\ne", headers)


def test_switching_between_hex_and_text_keeps_the_bytes(page, view, seed, topic):
    seed.topic(topic)
    visit(page, view, "records", topic)
    press(page, "Send a record")
    dialog = page.get_by_role("dialog")
    value, way = dialog.get_by_label("Value", exact=True), dialog.get_by_label("Value as")
    value.fill("é!")
    way.select_option("hex")
    expect(value).to_have_value("c3 a9 21")
    for typed, words in (("c3", "not UTF-8"), ("c3 a", "not hex")):
        value.fill(typed)
        way.select_option("text")
        expect(dialog.get_by_text(words)).to_be_visible()
        expect(way).to_have_value("hex")
    value.fill("efbbbf 68 00 0d0a 69")
    way.select_option("null")
    way.select_option("text")
    expect(value).to_have_value("\ufeffh\0\ni")
    press(dialog, "Send")
    assert stored(seed, topic, 0, 0) == (None, b"\xef\xbb\xbfh\0\r\ni", [])
