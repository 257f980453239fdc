"""What a node is done with must go at once: in a long run, full collections are far apart."""

import gc
import weakref

import pytest

from kcli.common.pending import Pending, start
from kcli.protocol.messages.consumer_group_heartbeat import ConsumerGroupHeartbeatRequest
from kcli.protocol.messages.find_coordinator import FindCoordinatorRequest
from tests.simulation.clients import Client
from tests.simulation.cluster import Cluster
from tests.simulation.world import World

SETTLING_MS = 3000


@pytest.fixture
def cluster(tmp_path):
    """A cluster with both coordinators, in a process that collects no cycles."""
    cluster = Cluster(World(1), tmp_path, brokers=3, controllers=3, settings={})
    cluster.world.run(SETTLING_MS)
    for key_type in (0, 1):
        start(Client(cluster).ask_any(FindCoordinatorRequest(key_type=key_type), 3))
        cluster.world.run(SETTLING_MS)
    gc.disable()
    yield cluster
    gc.enable()
    cluster.close()


def active_controller(cluster):
    return next((each, each.node.active) for each in cluster.controllers() if each.node.active)


def shard_of_groups(cluster):
    process = next(each for each in cluster.brokers() if each.broker.groups.runtime.active_shards())
    request = ConsumerGroupHeartbeatRequest(
        group_id="readers",
        member_id="reader",
        rebalance_timeout_ms=1000,
        subscribed_topic_names=["orders"],
        topic_partitions=[],
    )
    process.serve(request, None)
    shard = process.broker.groups.shard_for("readers")
    assert shard.group("readers")
    return process, shard


def manager_of_consumer_groups(cluster):
    process, shard = shard_of_groups(cluster)
    return process, shard.consumer


def shard_of_transactions(cluster):
    return next(
        (each, shard)
        for each in cluster.brokers()
        for shard in each.broker.transactions.coordinator.runtime.active_shards()
    )


@pytest.mark.parametrize(
    "find", [active_controller, shard_of_groups, manager_of_consumer_groups, shard_of_transactions]
)
def test_a_deposed_node_frees_what_its_role_held(cluster, find):
    process, held = find(cluster)
    held = weakref.ref(held)
    process.pause()
    cluster.world.run(SETTLING_MS)
    process.resume()
    cluster.world.run(SETTLING_MS)
    assert held() is None


def test_a_coroutine_leaves_nothing_behind():
    class Result:
        pass

    async def work():
        await awaited
        return Result()

    awaited = Pending()
    gc.disable()
    try:
        finished = start(work())
        awaited.resolve(None)
        result = weakref.ref(finished.value)
        del finished
        assert result() is None
    finally:
        gc.enable()
