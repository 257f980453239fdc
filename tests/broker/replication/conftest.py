from contextlib import closing

import pytest

from tests.broker.replication.lone_broker import LoneBroker


@pytest.fixture
def broker(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda fd: None)
    with closing(LoneBroker(tmp_path)) as broker:
        yield broker
