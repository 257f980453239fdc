"""DescribeLogDirs. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class DescribeLogDirsPartition(Struct):
    partition_index: Int32 = 0
    partition_size: Int64 = 0
    offset_lag: Int64 = 0
    is_future_key: bool = False


class DescribeLogDirsTopic(Struct):
    name: str = ""
    partitions: list[DescribeLogDirsPartition] = wire()


class DescribeLogDirsResult(Struct):
    error_code: Int16 = 0
    log_dir: str = ""
    topics: list[DescribeLogDirsTopic] = wire()
    total_bytes: Int64 = wire(-1, since=4)
    usable_bytes: Int64 = wire(-1, since=4)
    is_cordoned: bool = wire(since=5)


class DescribeLogDirsResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = wire(since=3)
    results: list[DescribeLogDirsResult] = wire()


class DescribableLogDirTopic(Struct):
    topic: str = ""
    partitions: list[Int32] = wire()


class DescribeLogDirsRequest(
    Request[DescribeLogDirsResponse], api=ApiKey.DESCRIBE_LOG_DIRS, versions=(1, 5), flexible=2
):
    topics: list[DescribableLogDirTopic] | None = wire()
