"""The cluster itself: its id, its nodes and its controllers' quorum."""

from typing import NamedTuple

from kcli.client.admin.session import AdminSession, check
from kcli.client.errors import UnsupportedError
from kcli.client.network.connection import CONTROLLER_ENDPOINTS, Versions, connect
from kcli.client.types import Address, Node
from kcli.metadata.names import METADATA_TOPIC
from kcli.protocol.apis import ApiKey
from kcli.protocol.ids import NO_ID, format_id
from kcli.protocol.messages import describe_quorum
from kcli.protocol.messages.describe_cluster import DescribeClusterRequest, DescribeClusterResponse
from kcli.protocol.messages.unregister_broker import UnregisterBrokerRequest


class ClusterDescription(NamedTuple):
    """`nodes` are controllers if `of_controllers`, as with `bootstrap.controllers`."""

    id: str | None
    nodes: list[Node]
    of_controllers: bool = False


class QuorumReplica(NamedTuple):
    id: int
    directory_id: str | None
    log_end_offset: int
    last_fetch_ms: int | None
    last_caught_up_ms: int | None
    endpoints: list[str]


class Quorum(NamedTuple):
    leader_id: int
    leader_epoch: int
    high_watermark: int
    voters: list[QuorumReplica]
    observers: list[QuorumReplica]


class Cluster:
    def __init__(self, session: AdminSession) -> None:
        self._session, self._brokers = session, session.brokers

    def describe(self, *, include_fenced: bool = False) -> ClusterDescription:
        if controller := self._session.retry(self._session.connect_to_controller):
            with controller:
                request = DescribeClusterRequest(endpoint_type=CONTROLLER_ENDPOINTS)
                return _described(controller.call(request))
        if not include_fenced:
            nodes = self._session.live_nodes()
            return ClusterDescription(self._brokers.cluster_id, sorted(nodes.values()))
        if not self._session.serves(ApiKey.DESCRIBE_CLUSTER, since=2):
            raise UnsupportedError("Brokers before Kafka 4.0 do not list fenced brokers")
        request = DescribeClusterRequest(include_fenced_brokers=True)
        return _described(self._session.retry(lambda: self._brokers.call_any(request)))

    def api_versions(self, node: Node) -> dict[int, Versions]:
        """The range of versions that a node serves of each API, by key."""
        with connect([node.address], self._session.settings) as connection:
            return connection.served

    def quorum(self) -> Quorum:
        """The state of the metadata log, as its leader sees it."""
        partition = describe_quorum.DescribeQuorumRequestPartitionData(partition_index=0)
        topic = describe_quorum.DescribeQuorumRequestTopicData(
            topic_name=METADATA_TOPIC, partitions=[partition]
        )
        request = describe_quorum.DescribeQuorumRequest(topics=[topic])
        response = self._session.ask_controller(request, lambda r: [r.error_code])
        check(response.error_code, response.error_message, "describe the quorum")
        state = response.topics[0].partitions[0]
        check(state.error_code, state.error_message, "describe the quorum")
        endpoints = {
            node.node_id: [f"{e.name}://{Address(e.host, e.port)}" for e in node.listeners]
            for node in response.nodes
        }
        voters = sorted(_replica(replica, endpoints) for replica in state.current_voters)
        observers = [_replica(replica, endpoints) for replica in state.observers]
        observers.sort(key=lambda replica: replica.id)
        return Quorum(state.leader_id, state.leader_epoch, state.high_watermark, voters, observers)

    def unregister(self, broker_id: int) -> None:
        """Make the controller forget a broker that is gone for good."""
        request = UnregisterBrokerRequest(broker_id=broker_id)
        response = self._session.ask_controller(request, lambda r: [r.error_code])
        check(response.error_code, response.error_message, f"unregister broker {broker_id}")


def _described(response: DescribeClusterResponse) -> ClusterDescription:
    check(response.error_code, response.error_message, "describe the cluster")
    nodes = [Node(n.broker_id, n.host, n.port, n.rack, n.is_fenced) for n in response.brokers]
    of_controllers = response.endpoint_type == CONTROLLER_ENDPOINTS
    return ClusterDescription(response.cluster_id, sorted(nodes), of_controllers)


def _replica(
    state: describe_quorum.DescribeQuorumReplicaState, endpoints: dict[int, list[str]]
) -> QuorumReplica:
    return QuorumReplica(
        state.replica_id,
        None if state.replica_directory_id == NO_ID else format_id(state.replica_directory_id),
        state.log_end_offset,
        state.last_fetch_timestamp if state.last_fetch_timestamp >= 0 else None,
        state.last_caught_up_timestamp if state.last_caught_up_timestamp >= 0 else None,
        endpoints.get(state.replica_id, []),
    )
