"""The view does what was asked and no more, and keeps the place of mouse and keyboard."""

import re

import pytest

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


@pytest.mark.parametrize("zone", ["Asia/Kolkata"])
def test_a_preview_is_in_the_zone_that_was_typed_and_waits_to_be_confirmed(
    page, view, seed, topic, group
):
    seed.topic(topic, partitions=2, count=20)
    seed.commit(group, topic, 9, 9)
    visit(page, view, "group", group)
    press(page, "Reset offsets")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Reset to").select_option("a time")
    dialog.get_by_label("Time").fill("2023-11-15T03:43:28")
    resets, confirm = calls_made(page, "reset_group"), button(dialog, "Reset")

    def onto_the_confirmation():
        box = confirm.bounding_box()
        page.mouse.move(box["x"] + 5, box["y"] + 5)

    double_click(page, button(dialog, "Preview"), onto_the_confirmation)
    expect(dialog.get_by_role("heading")).to_have_text(re.compile(r"2023-11-15 03:43:28\?"))
    expect(button(dialog, "Cancel")).to_be_focused()
    next_poll(page)
    assert resets == []
    confirm.click()
    expect(button(page, "Undo last reset")).to_be_visible()
    expect(button(page, "Reset offsets")).to_be_focused()
    assert seed.committed(group) == [4, 4]
    press(page, "Undo last reset")
    expect(dialog.get_by_role("heading")).to_contain_text("to time 2023-11-15 03:43:28)")


def test_a_double_click_on_load_more_loads_once_and_opens_nothing(page, view, seed, topic):
    seed.topic(topic, count=120)
    visit(page, view, "records", topic)
    opened = calls_made(page, "read_record")
    double_click(page, button(page, "Load more"), lambda: expect_values(page, range(119, 19, -1)))
    next_poll(page)
    assert opened == []
    expect_values(page, range(119, 19, -1))


def test_an_internal_topic_offers_no_change(page, view, seed, topic, group):
    seed.topic(topic)
    seed.commit(group, topic, 0)
    for name in ("configs", "partitions", "records"):
        visit(page, view, name, "__consumer_offsets")
        expect(page.locator(".tabs [aria-current]")).to_have_text(name.title())
        expect(column(page, 1).first).to_be_visible()
        expect(page.get_by_role("button", name=re.compile("Delete|Edit|Send"))).to_have_count(0)


def test_filters_and_pages_survive_back_and_a_reload(page, view, seed, topic):
    seed.topic(topic, partitions=101)
    visit(page, view, "topics")
    page.get_by_label("Filter topics").fill(f"{topic} ")
    page.get_by_label("Internal topics").check()
    expect(column(page, 1)).to_have_text([topic])
    page.get_by_role("link", name=topic).click()
    page.get_by_role("link", name="Partitions").click()
    press(page, "Last")
    expect(column(page, 1)).to_have_text(["100"])
    expect(button(page, "Last")).to_be_focused()
    page.reload()
    expect(column(page, 1)).to_have_text(["100"])
    page.get_by_role("link", name="Configs").click()
    page.get_by_label("Filter configs").fill("cleanup.policy ")
    page.reload()
    expect(column(page, 1)).to_have_text(["cleanup.policy"])
    for _ in range(3):
        page.go_back()
    expect(page.get_by_label("Filter topics")).to_have_value(f"{topic} ")
    expect(page.get_by_label("Internal topics")).to_be_checked()
    expect(column(page, 1)).to_have_text([topic])


def test_the_focus_is_where_the_keyboard_left_it(page, view, seed, topic):
    def enter(target):
        target.press("Enter")

    seed.topic(topic, count=1)
    visit(page, view, "topics", filter=topic)
    enter(page.get_by_role("link", name=topic))
    expect(page.get_by_role("heading", name=topic)).to_be_focused()
    row, dialog = page.locator("main tbody tr"), page.get_by_role("dialog")
    expect_values(page, [0])
    enter(row)
    enter(hex_view := button(dialog, "Hex").first)
    expect(hex_view).to_be_focused()
    enter(button(dialog, "Edit and resend"))
    enter(button(dialog, "Add a header"))
    expect(dialog.get_by_label("Header name")).to_be_focused()
    enter(button(dialog, "Remove"))
    expect(button(dialog, "Add a header")).to_be_focused()
    dialog.get_by_label("Topic").fill(" ")
    enter(button(dialog, "Send"))
    expect(dialog.get_by_role("alert")).to_have_text("The topic is empty.")
    expect(button(dialog, "Send")).to_be_focused()
    page.keyboard.press("Escape")
    expect(row).to_be_focused()

    enter(page.get_by_role("link", name="Configs"))
    expect(page.get_by_label("Filter configs")).to_be_visible()
    expect(page.get_by_role("link", name="Configs")).to_be_focused()
    enter(edit := button(page, "Edit segment.ms"))
    page.keyboard.type("7200000\n")
    expect(page.get_by_role("row", name=re.compile("^segment.ms"))).to_contain_text("2 hours")
    expect(edit).to_be_focused()


def test_a_deleted_topic_that_a_client_brings_back_is_pointed_out(page, view, seed, topic):
    seed.topic(topic)
    visit(page, view, "partitions", topic)
    press(page, "Delete topic")
    press(page.get_by_role("dialog"), "Delete")
    page.get_by_label("Filter topics").fill(topic)
    seed.send(topic, b"from a producer that still runs")
    expect(page.get_by_text(f"{topic} was deleted, and a client has recreated it")).to_be_visible()
