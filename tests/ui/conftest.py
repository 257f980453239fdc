import pytest

from tests.ui.support import Seeder, serving


@pytest.fixture(scope="package")
def address(bootstrap):
    return bootstrap


@pytest.fixture(scope="module")
def view(address):
    with serving("--bootstrap-server", address) as view:
        yield view


@pytest.fixture(scope="module")
def read_only_view(address):
    with serving("--bootstrap-server", address, "--read-only") as view:
        yield view


@pytest.fixture
def seed(address):
    seeder = Seeder(address)
    with seeder.admin:
        yield seeder
