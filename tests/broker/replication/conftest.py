import pytest

from tests.broker.replication.lone_broker import running


@pytest.fixture
def broker(tmp_path):
    yield from running(tmp_path)
