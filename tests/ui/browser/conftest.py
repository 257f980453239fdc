"""Tests that take `view` or `seed` run twice: on kcli, and on Apache Kafka."""

import shutil

import pytest

from tests.support.tools import require


@pytest.fixture(scope="package", params=["bootstrap", "apache"], ids=["kcli", "apache"])
def address(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="package")
def browser():
    require("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def zone():
    return "UTC"


@pytest.fixture
def page(browser, zone):
    """A tab, which must meet no script error, run no record's script and ask no other host."""
    problems = []
    with browser.new_context(timezone_id=zone) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda m: "Content Security" in m.text and problems.append(m.text))
        page.on("request", lambda r: "//127.0.0.1:" not in r.url and problems.append(r.url))
        yield page
        assert "pwned" not in page.title() or "<script>" in page.title()
        assert page.locator("body script, main img, dialog img").count() == 0
    assert problems == []
