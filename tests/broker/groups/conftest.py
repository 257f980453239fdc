"""A test that takes `broker` or `billing` runs on kcli and, as an oracle, on Apache Kafka."""

import contextlib

import pytest

from tests.broker.groups.members import OK, Group
from tests.broker.groups.simulation import Simulation
from tests.support.tools import wait_for
from tests.support.wire.broker import Broker, new_name


@pytest.fixture(params=["bootstrap", pytest.param("apache", marks=pytest.mark.oracle)])
def broker(request):
    with Broker(request.getfixturevalue(request.param)) as link:
        yield link


@pytest.fixture
def group_at():
    """Make a group whose links go to its coordinator of the moment, once that has loaded."""
    with contextlib.ExitStack() as links:

        def make(address, id=None):
            id = new_name() if id is None else id
            found = []

            def serves():
                with Broker(address) as any_broker:
                    named = any_broker.call("find_coordinator", 0, key=id)
                if named.error_code != OK:
                    return False
                found.append(f"{named.host}:{named.port}")
                with contextlib.suppress(ConnectionError), Broker(found[-1]) as link:
                    return link.call("offset_fetch", 5, group_id=id, topics=[]).error_code == OK

            wait_for(serves)
            return Group(id, lambda: links.enter_context(Broker(found[-1])))

        yield make


@pytest.fixture
def billing(broker, group_at):
    return group_at(broker.address)


@pytest.fixture
def sim():
    return Simulation()
