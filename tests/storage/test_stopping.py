"""The short cuts of a clean stop: no summary for a small log, and one sync for many."""

import sys

import pytest

from kcli_storage.directory import data_directory
from kcli_storage.log import flush
from tests.storage.support import NOW, TOPIC_ID, batch, end, transactional, values


@pytest.fixture(autouse=True)
def _summarise_tiny_logs():
    """Leave the threshold as it ships."""


@pytest.fixture
def synced(monkeypatch):
    paths = []
    monkeypatch.setattr(flush, "sync", paths.append)
    return paths


@pytest.mark.parametrize("size", [1, flush.MIN_SUMMARISED_BYTES])
def test_a_log_keeps_its_state_with_or_without_a_summary(new_store, synced, size):
    store = new_store()
    store.log.append(transactional(7, bytes(size)), 0, NOW)
    end(store.log, 7, committed=False)
    store.log.append(transactional(8, b"open"), 3, NOW)

    def state(log):
        return log.producers(), log.aborted(0, 3), log.stable_offset(3), log.end_of_epoch(0)

    before = state(store.log)
    log = store.restart()
    assert bool(list(log.path.glob("*.summary"))) == (size > 1)
    assert (state(log), log.flushed_offset) == (before, 3)
    synced.clear()
    store.restart()
    assert synced == []


@pytest.mark.parametrize("can_sync_all", [sys.platform == "linux", False])
def test_many_logs_are_flushed_together(new_store, synced, monkeypatch, can_sync_all):
    monkeypatch.setattr(data_directory, "MANY_LOGS", 3)
    if not can_sync_all:
        monkeypatch.setattr(data_directory, "sync_file_system", lambda path: False)
    store = new_store()
    written = {("wide", index): bytes(1000 * index) for index in range(8)}
    for key, value in written.items():
        store.directory.create_log(*key, TOPIC_ID, store.config).append(batch(value), 0, NOW)
    store.restart()
    assert bool(synced) != can_sync_all
    assert store.directory.was_clean
    for key, value in written.items():
        log = store.directory.logs[key]
        assert (values(log), log.flushed_offset) == ([value], 1)
        assert bool(list(log.path.glob("*.summary"))) == (len(value) >= 5000)
