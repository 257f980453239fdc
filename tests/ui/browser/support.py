import re
from urllib.parse import urlencode


def expect(subject):
    from playwright import sync_api  # Slow to import, and the quick tier collects this file.

    sync_api.expect.set_options(timeout=30_000)
    return sync_api.expect(subject)


def visit(page, view, name, subject=None, **place):
    query = urlencode(({"name": subject} if subject else {}) | place)
    page.goto(f"{view.url}#/{name}" + (f"?{query}" if query else ""))


def button(where, name):
    return where.get_by_role("button", name=name, exact=True)


def press(where, name):
    button(where, name).click()


def column(page, number):
    return page.locator(f"main tbody td:nth-child({number})")


def expect_values(page, numbers):
    expect(column(page, 5)).to_have_text([f"v{n}" for n in numbers])


def stat(page, label):
    return page.locator(".stat", has=page.get_by_text(label, exact=True)).locator("strong")


def double_click(page, target, between):
    """Click twice on one spot, as a slow hand does: `between` waits for the page to change."""
    target.click(trial=True)
    box = target.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        if count == 1:
            between()


def calls_made(page, name):
    """A list that gets the arguments of each call of that name from now on."""
    made = []
    page.on("request", lambda r: r.url.endswith(f"/api/{name}") and made.append(r.post_data_json))
    return made


def next_poll(page):
    """By then, what an earlier click would have asked for has been asked."""
    with page.expect_response(re.compile("/api/(identify|describe|list)_")):
        pass
