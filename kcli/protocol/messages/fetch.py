"""Fetch. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Records, Request, Struct, Uuid, wire


class EpochEndOffset(Struct):
    epoch: Int32 = -1
    end_offset: Int64 = -1


class FetchLeaderIdAndEpoch(Struct):
    leader_id: Int32 = -1
    leader_epoch: Int32 = -1


class SnapshotId(Struct):
    end_offset: Int64 = -1
    epoch: Int32 = -1


class AbortedTransaction(Struct):
    producer_id: Int64 = 0
    first_offset: Int64 = 0


class PartitionData(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    high_watermark: Int64 = 0
    last_stable_offset: Int64 = -1
    log_start_offset: Int64 = wire(-1, since=5)
    diverging_epoch: EpochEndOffset | None = wire(None, since=12, tag=0)
    current_leader: FetchLeaderIdAndEpoch | None = wire(None, since=12, tag=1)
    snapshot_id: SnapshotId | None = wire(None, since=12, tag=2)
    aborted_transactions: list[AbortedTransaction] | None = wire()
    preferred_read_replica: Int32 = wire(-1, since=11)
    records: Records | None = b""


class FetchableTopicResponse(Struct):
    topic: str = wire(until=12)
    topic_id: Uuid = wire(since=13)
    partitions: list[PartitionData] = wire()


class FetchNodeEndpoint(Struct):
    node_id: Int32 = 0
    host: str = ""
    port: Int32 = 0
    rack: str | None = None


class FetchResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = wire(since=7)
    session_id: Int32 = wire(since=7)
    responses: list[FetchableTopicResponse] = wire()
    node_endpoints: list[FetchNodeEndpoint] = wire(since=16, tag=0)


class ReplicaState(Struct):
    replica_id: Int32 = -1
    replica_epoch: Int64 = -1


class FetchPartition(Struct):
    partition: Int32 = 0
    current_leader_epoch: Int32 = wire(-1, since=9)
    fetch_offset: Int64 = 0
    last_fetched_epoch: Int32 = wire(-1, since=12)
    log_start_offset: Int64 = wire(-1, since=5)
    partition_max_bytes: Int32 = 0
    replica_directory_id: Uuid = wire(since=17, tag=0)
    high_watermark: Int64 = wire(9223372036854775807, since=18, tag=1)


class FetchTopic(Struct):
    topic: str = wire(until=12)
    topic_id: Uuid = wire(since=13)
    partitions: list[FetchPartition] = wire()


class ForgottenTopic(Struct):
    topic: str = wire(until=12)
    topic_id: Uuid = wire(since=13)
    partitions: list[Int32] = wire()


class FetchRequest(Request[FetchResponse], api=ApiKey.FETCH, versions=(4, 18), flexible=12):
    cluster_id: str | None = wire(None, since=12, tag=0)
    replica_id: Int32 = wire(-1, until=14)
    replica_state: ReplicaState | None = wire(None, since=15, tag=1)
    max_wait_ms: Int32 = 0
    min_bytes: Int32 = 0
    max_bytes: Int32 = 2147483647
    isolation_level: Int8 = 0
    session_id: Int32 = wire(since=7)
    session_epoch: Int32 = wire(-1, since=7)
    topics: list[FetchTopic] = wire()
    forgotten_topics_data: list[ForgottenTopic] = wire(since=7)
    rack_id: str = wire(since=11)
