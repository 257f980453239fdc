import pytest

from kcli_storage.log import flush
from tests.storage.support import Store


@pytest.fixture(autouse=True)
def _summarise_tiny_logs(monkeypatch):
    """Let a few bytes stand for a log large enough to have a summary."""
    monkeypatch.setattr(flush, "MIN_SUMMARISED_BYTES", 1)


@pytest.fixture
def new_store(tmp_path):
    """Open data directories of a test's own: `new_store(segment_bytes=1000)`."""
    stores = []

    def create(**settings):
        stores.append(Store(tmp_path / f"data-{len(stores)}", **settings))
        return stores[-1]

    yield create
    for store in stores:
        store.stop(clean=False)


@pytest.fixture
def log(new_store):
    return new_store().log
