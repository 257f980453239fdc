"""What a controller listener serves: kcli's own messages, and enough of Kafka's for the tools."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kcli.broker.handlers.cluster.api_versions import advertise
from kcli.broker.handlers.cluster.describe_cluster import CONTROLLERS
from kcli.broker.requests.api import Api
from kcli.controller.node import ControllerNode
from kcli.metadata.names import METADATA_TOPIC
from kcli.protocol.errors import ErrorCode
from kcli.protocol.internal import control
from kcli.protocol.messages import describe_quorum
from kcli.protocol.messages.api_versions import ApiVersionsRequest
from kcli.protocol.messages.describe_cluster import (
    DescribeClusterBroker,
    DescribeClusterRequest,
    DescribeClusterResponse,
)
from kcli.protocol.messages.metadata import (
    MetadataRequest,
    MetadataResponse,
    MetadataResponseBroker,
)
from kcli.protocol.schema import Request
from kcli.server.connection import Connection, Service
from kcli.server.link import is_stranger


class _Caller(NamedTuple):
    peer: Connection
    client_id: str


def controller_service(node: ControllerNode) -> Service:
    def from_broker(caller: _Caller, request: Any) -> object:
        is_joining = isinstance(request, control.RegisterRequest)  # Its own refusal says more.
        if not is_joining and is_stranger(caller.client_id, node.quorum.cluster_id):
            return control.ControlResponse(
                error_code=ErrorCode.INCONSISTENT_CLUSTER_ID,
                error_message="Another cluster's controller has the port of this one's.",
            )
        return node.request(request, caller.peer)

    handlers: dict[type[Request[Any]], Callable[[_Caller, Any], object]] = {
        control.RaftMessage: lambda caller, message: node.receive(message, caller.peer),
        control.RegisterRequest: from_broker,
        control.BrokerHeartbeatRequest: from_broker,
        control.FetchMetadataRequest: from_broker,
        control.AlterIsrRequest: from_broker,
        control.ForwardRequest: from_broker,
        ApiVersionsRequest: lambda *_: advertise(apis.values()),
        MetadataRequest: lambda *_: _list_brokers(node),
        DescribeClusterRequest: lambda _, request: _describe_cluster(node, request),
        describe_quorum.DescribeQuorumRequest: lambda *_: _describe_quorum(node),
    }
    apis: dict[int, Api] = {
        cls.API: Api(cls, *cls.VERSIONS, each) for cls, each in handlers.items()
    }
    return Service(apis, lambda peer, header: _Caller(peer, header.client_id), node.disconnected)


def _list_brokers(node: ControllerNode) -> MetadataResponse:
    """This is how a tool's --zookeeper finds the brokers."""
    image, cluster_id = node.quorum.image, node.quorum.cluster_id
    brokers = []
    # Until a copy's log is renamed, the brokers in it are the original's.
    for each in image.brokers.live() if image.cluster.cluster_id == cluster_id else ():
        at = each.endpoint("PLAINTEXT") or each.endpoints[0]
        brokers.append(
            MetadataResponseBroker(node_id=each.id, host=at.host, port=at.port, rack=each.rack)
        )
    return MetadataResponse(brokers=brokers, cluster_id=cluster_id or None)


def _describe_cluster(
    node: ControllerNode, request: DescribeClusterRequest
) -> DescribeClusterResponse:
    if request.endpoint_type == CONTROLLERS:
        nodes = [
            DescribeClusterBroker(broker_id=voter, host=host, port=port, rack=None)
            for voter, (host, port) in node.config.quorum_addresses.items()
        ]
    else:
        nodes = [
            DescribeClusterBroker(
                broker_id=each.node_id, host=each.host, port=each.port, rack=each.rack
            )
            for each in _list_brokers(node).brokers
        ]
    return DescribeClusterResponse(
        endpoint_type=request.endpoint_type,
        cluster_id=node.quorum.cluster_id,
        controller_id=node.quorum.raft.leader,
        brokers=nodes,
    )


def _describe_quorum(node: ControllerNode) -> describe_quorum.DescribeQuorumResponse:
    if node.active:
        return node.active.describe_quorum()
    partition = describe_quorum.DescribeQuorumPartitionData(
        error_code=ErrorCode.NOT_LEADER_OR_FOLLOWER,
        leader_id=node.quorum.raft.leader,
        leader_epoch=node.quorum.raft.log.term,
    )
    topic = describe_quorum.TopicData(topic_name=METADATA_TOPIC, partitions=[partition])
    return describe_quorum.DescribeQuorumResponse(topics=[topic])
