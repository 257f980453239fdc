"""A test that takes `broker` or `brokers` runs on kcli and, as an oracle, on Apache Kafka."""

import pytest

from tests.support.wire.broker import Broker

APACHE = pytest.param("apache", marks=pytest.mark.oracle)
APACHE3 = pytest.param("apache3", marks=pytest.mark.oracle)


@pytest.fixture(params=["bootstrap", APACHE])
def broker(request):
    """A link to the only broker of a cluster."""
    with Broker(request.getfixturevalue(request.param)) as link:
        yield link


@pytest.fixture
def other(broker):
    """A second link to the same broker."""
    with Broker(broker.address) as link:
        yield link


@pytest.fixture(params=["bootstrap3", APACHE3])
def brokers(request):
    """A link to one broker of three."""
    with Broker(request.getfixturevalue(request.param).split(",")[0]) as link:
        yield link


@pytest.fixture
def kcli(bootstrap):
    """A link for promises that kcli makes and Apache Kafka does not."""
    with Broker(bootstrap) as link:
        yield link
