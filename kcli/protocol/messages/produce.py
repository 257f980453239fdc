"""Produce. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Records, Request, Struct, Uuid, wire


class BatchIndexAndErrorMessage(Struct):
    batch_index: Int32 = 0
    batch_index_error_message: str | None = None


class LeaderIdAndEpoch(Struct):
    leader_id: Int32 = -1
    leader_epoch: Int32 = -1


class PartitionProduceResponse(Struct):
    index: Int32 = 0
    error_code: Int16 = 0
    base_offset: Int64 = 0
    log_append_time_ms: Int64 = -1
    log_start_offset: Int64 = wire(-1, since=5)
    record_errors: list[BatchIndexAndErrorMessage] = wire(since=8)
    error_message: str | None = wire(None, since=8)
    current_leader: LeaderIdAndEpoch | None = wire(None, since=10, tag=0)


class TopicProduceResponse(Struct):
    name: str = wire(until=12)
    topic_id: Uuid = wire(since=13)
    partition_responses: list[PartitionProduceResponse] = wire()


class NodeEndpoint(Struct):
    node_id: Int32 = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = None


class ProduceResponse(Struct):
    responses: list[TopicProduceResponse] = wire()
    throttle_time_ms: Int32 = 0
    node_endpoints: list[NodeEndpoint] = wire(since=10, tag=0)


class PartitionProduceData(Struct):
    index: Int32 = 0
    records: Records | None = b""


class TopicProduceData(Struct):
    name: str = wire(until=12)
    topic_id: Uuid = wire(since=13)
    partition_data: list[PartitionProduceData] = wire()


class ProduceRequest(Request[ProduceResponse], api=ApiKey.PRODUCE, versions=(3, 13), flexible=9):
    transactional_id: str | None = None
    acks: Int16 = 0
    timeout_ms: Int32 = 0
    topic_data: list[TopicProduceData] = wire()
