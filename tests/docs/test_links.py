import pytest

from tests.docs.pages import INDEX, MANUAL, README, ROOT, Page


def resolves(path, anchor):
    return path.exists() and (not anchor or anchor in Page(path).anchors())


@pytest.mark.parametrize("page", [README, Page(ROOT / "CHANGELOG.md"), *MANUAL], ids=str)
def test_every_link_and_anchor_resolves(page):
    assert [link for link in page.links() if not resolves(*link)] == []


def test_every_page_is_in_the_index():
    listed = {path for path, _ in INDEX.links()}
    assert [str(page) for page in MANUAL if page != INDEX and page.path not in listed] == []
