"""DescribeCluster. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Request, Struct, wire


class DescribeClusterBroker(Struct):
    broker_id: Int32 = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = None
    is_fenced: bool = wire(since=2)


class DescribeClusterResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    endpoint_type: Int8 = wire(1, since=1)
    cluster_id: str = ""
    controller_id: Int32 = -1
    brokers: list[DescribeClusterBroker] = wire()
    cluster_authorized_operations: Int32 = -2147483648


class DescribeClusterRequest(
    Request[DescribeClusterResponse], api=ApiKey.DESCRIBE_CLUSTER, versions=(0, 2), flexible=0
):
    include_cluster_authorized_operations: bool = False
    endpoint_type: Int8 = wire(1, since=1)
    include_fenced_brokers: bool = wire(since=2)
