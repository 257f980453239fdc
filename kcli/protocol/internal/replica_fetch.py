"""ReplicaFetch, kcli's own: a follower's fetch, in which an idle partition costs nothing.

As in an incremental fetch session (KIP-227), a request lists only the partitions whose position
is new. The leader keeps each until it has answered it with more than a high watermark. A request
also releases the follower's earlier one, if that still waits.
"""

from kcli.protocol.internal import InternalApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Records, Request, Struct, Uuid, wire


class ReplicaFetchPartition(Struct):
    topic_id: Uuid
    index: Int32
    leader_epoch: Int32
    offset: Int64
    last_epoch: Int32
    start_offset: Int64
    max_bytes: Int32


class ReplicaPartitionData(Struct):
    """Repeats the first four fields of the fetch that it answers."""

    topic_id: Uuid
    index: Int32
    leader_epoch: Int32
    offset: Int64
    error_code: Int16 = 0
    high_watermark: Int64 = -1
    start_offset: Int64 = -1  # Set if the follower must move its own.
    # Set if the logs differ: the leader's nearest epoch at or before `last_epoch`, and its end.
    diverging_epoch: Int32 = -1
    diverging_end: Int64 = -1
    records: Records = b""


class ReplicaFetchResponse(Struct):
    """After an error, or with a new `leader_broker_epoch`, every partition must be sent again."""

    error_code: Int16 = 0
    leader_broker_epoch: Int64 = -1
    partitions: list[ReplicaPartitionData] = wire()


class ReplicaFetchRequest(Request[ReplicaFetchResponse], api=InternalApiKey.REPLICA_FETCH):
    broker_id: Int32
    broker_epoch: Int64
    sequence: Int64  # Grows with each request, so that a late one is known.
    max_wait_ms: Int32
    max_bytes: Int32
    partitions: list[ReplicaFetchPartition]
