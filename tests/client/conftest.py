import socket

import pytest

from tests.client.peers import Peers
from tests.support.kafka_2_8 import apache_2_8  # noqa: F401
from tests.support.old_broker import bootstrap_2_4  # noqa: F401

APACHE = pytest.param("apache3", marks=pytest.mark.slow)


@pytest.fixture
def ours(bootstrap):
    return Peers(bootstrap)


@pytest.fixture(params=["bootstrap", APACHE])
def peers(request):
    """A kcli broker, and three of Apache Kafka's."""
    return Peers(request.getfixturevalue(request.param))


@pytest.fixture(params=["bootstrap3", "bootstrap_2_4", APACHE])
def any_cluster(request):
    return Peers(request.getfixturevalue(request.param))


@pytest.fixture
def nobody():
    """An address at which nothing answers."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"
