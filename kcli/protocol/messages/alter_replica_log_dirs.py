"""AlterReplicaLogDirs. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Request, Struct, wire


class AlterReplicaLogDirPartitionResult(Struct):
    partition_index: Int32 = 0
    error_code: Int16 = 0


class AlterReplicaLogDirTopicResult(Struct):
    topic_name: str = ""
    partitions: list[AlterReplicaLogDirPartitionResult] = wire()


class AlterReplicaLogDirsResponse(Struct):
    throttle_time_ms: Int32 = 0
    results: list[AlterReplicaLogDirTopicResult] = wire()


class AlterReplicaLogDirTopic(Struct):
    name: str = ""
    partitions: list[Int32] = wire()


class AlterReplicaLogDir(Struct):
    path: str = ""
    topics: list[AlterReplicaLogDirTopic] = wire()


class AlterReplicaLogDirsRequest(
    Request[AlterReplicaLogDirsResponse],
    api=ApiKey.ALTER_REPLICA_LOG_DIRS,
    versions=(1, 2),
    flexible=2,
):
    dirs: list[AlterReplicaLogDir] = wire()
