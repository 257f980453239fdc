import socket

import pytest

from tests.commands.admin.support import Tools
from tests.support.old_broker import bootstrap_2_4  # noqa: F401


@pytest.fixture
def tools(bootstrap):
    return Tools(bootstrap)


@pytest.fixture(params=["bootstrap", pytest.param("apache", marks=pytest.mark.slow)])
def on_either(request):
    """Our tools on a kcli broker, and on one of Apache Kafka's."""
    return Tools(request.getfixturevalue(request.param))


@pytest.fixture
def tools3(bootstrap3):
    return Tools(bootstrap3)


@pytest.fixture
def closed_port():
    """The address of a port on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        # A port that stays bound refuses connections on Linux, but is silent on macOS.
        if not hasattr(socket, "SO_DOMAIN"):
            holder.close()
        yield address
