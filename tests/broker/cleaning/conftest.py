import pytest

from tests.broker.cleaning.support import EAGER
from tests.broker.handlers.conftest import broker  # noqa: F401
from tests.support.clusters import Cluster
from tests.support.wire.broker import Broker


@pytest.fixture(scope="package")
def eager_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), settings=EAGER)
    yield cluster
    cluster.close()


@pytest.fixture
def eager(eager_cluster):
    """A link to a broker that cleans all the time."""
    with Broker(eager_cluster.bootstrap) as link:
        yield link
