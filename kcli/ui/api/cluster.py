"""The nodes, and which of them holds each partition."""

from collections import Counter
from typing import Literal

from kcli.client.admin.topics import PartitionDescription
from kcli.client.errors import UnsupportedError
from kcli.cluster.errors import ClusterError
from kcli.cluster.health.status import ClusterStatus, status
from kcli.cluster.planning.plan import StartOptions
from kcli.cluster.processes import control
from kcli.cluster.start import start
from kcli.common.errors import KcliError
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.ui.api.calls import Arguments, Call, Index, Json, Listing, paged
from kcli.ui.target import Client

_PARTITIONS_PER_PAGE = 240
_NOT_ALLOWED = ErrorCode.CLUSTER_AUTHORIZATION_FAILED
_SIGNALS = {
    "stop": control.stop,
    "kill": control.kill,
    "pause": control.pause,
    "resume": control.resume,
}


class Overview(Listing):
    internal: bool = False
    only_unhealthy: bool = False


class NodeAction(Arguments):
    node: Index | None  # None is every node.
    action: Literal["start", "stop", "kill", "pause", "resume"]


def describe_cluster(client: Client, asked: Overview) -> Json:
    """A local cluster is described even when it is down, so that its nodes can be started."""
    local = _local_status(client)
    if local and local.under_replicated is None:
        away = "None of its brokers is serving."
        return {"id": local.cluster_id, "nodes": _local_nodes(local), "away": away}
    described = client.admin.cluster.describe()
    topics = client.admin.topics.find()
    everything = [(t, p) for t in topics.values() for p in t.partitions]
    shown = [
        (topic.name, partition)
        for topic, partition in everything
        if asked.keeps(topic.name)
        and (
            is_unhealthy(partition)
            if asked.only_unhealthy
            else asked.internal or not topic.internal
        )
    ]
    page, paging = paged(shown, asked.page, _PARTITIONS_PER_PAGE)
    partitions = [partition for _, partition in everything]
    live = {node.id: str(node.address) for node in described.nodes}
    silent = {node: str(address) for node, address in client.brokers.silent.items()}
    controller = local.controller_id if local else _controller(client)
    nodes = _local_nodes(local) if local else _remote_nodes(live | silent, partitions, controller)
    leads = Counter(partition.leader for partition in partitions)
    holds = Counter(replica for partition in partitions for replica in partition.replicas)
    for node in nodes:
        node |= {"leads": leads[node["id"]], "replicas": holds[node["id"]]}
        if node["state"] == "running" and node["id"] in silent:
            node["state"] = "not answering"
        elif node["state"] == "running" and "broker" in node["roles"] and node["id"] not in live:
            node["state"] = "fenced"
    return {
        "id": described.id,
        "controller": controller,
        "nodes": nodes,
        "topics": sum(not topic.internal for topic in topics.values()),
        "partition_count": len(partitions),
        "internal_partitions": sum(topic.internal for topic, _ in everything),
        "under_replicated": sum(len(p.isr) < len(p.replicas) for p in partitions),
        "offline": leads[None],
        "partitions": [{"topic": name, **placement(partition)} for name, partition in page],
        "paging": paging,
    }


def control_node(client: Client, asked: NodeAction) -> Json:
    if (folder := client.target.folder) is None:
        raise ClusterError("This is not a local cluster, so its nodes cannot be controlled here.")
    if asked.action == "start":
        return {"warnings": start(folder, StartOptions(node=asked.node)).warnings}
    _SIGNALS[asked.action](folder, asked.node)
    return {"warnings": []}


def hand_to_controller(client: Client) -> None:
    """A change that no controller takes now would wait in its socket, where no cancel reaches."""
    try:
        client.admin.cluster.quorum()
    except UnsupportedError:
        pass
    except KcliError as error:
        if not (isinstance(error, KafkaError) and error.code == _NOT_ALLOWED):
            raise KcliError(f"No controller answers, so nothing was changed. {error}") from None
    client.change.hand_over()


def is_unhealthy(partition: PartitionDescription) -> bool:
    return partition.leader is None or len(partition.isr) < len(partition.replicas)


def placement(partition: PartitionDescription) -> Json:
    return {name: getattr(partition, name) for name in ("partition", "leader", "replicas", "isr")}


def _local_status(client: Client) -> ClusterStatus | None:
    folder = client.target.folder
    return status(folder) if folder and folder.node_ids() else None


def _local_nodes(local: ClusterStatus) -> list[Json]:
    return [
        {"id": n.id, "roles": n.roles, "state": n.state, "address": n.address, "local": True}
        for n in local.nodes
    ]


def _remote_nodes(
    live: dict[int, str], partitions: list[PartitionDescription], controller: int | None
) -> list[Json]:
    """A broker that is down is known only by the replicas that it should hold."""
    brokers = {*live, *(replica for partition in partitions for replica in partition.replicas)}
    return [
        {
            "id": node,
            "roles": ["broker"] * (node in brokers) + ["controller"] * (node == controller),
            "state": "running" if node in live or node == controller else "down",
            "address": live.get(node),
        }
        for node in sorted(brokers if controller is None else brokers | {controller})
    ]


def _controller(client: Client) -> int | None:
    try:
        return client.admin.cluster.quorum().leader_id
    except UnsupportedError:  # Only under ZooKeeper does the metadata name the real one.
        named = client.brokers.refresh().controller_id
        return named if named >= 0 else None
    except KcliError:
        return None


CALLS = (Call(describe_cluster, writes=False), Call(control_node, writes=True))
