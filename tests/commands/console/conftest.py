import contextlib

import pytest

from tests.client.conftest import nobody, ours, peers  # noqa: F401
from tests.commands.console.support import Console


@pytest.fixture
def console(ours, topic):  # noqa: F811
    with contextlib.closing(Console(ours.address, topic)) as tools:
        yield tools
