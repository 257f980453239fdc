import os

from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import CLUSTER, DESCRIBE, Right
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.describe_log_dirs import (
    DescribeLogDirsPartition,
    DescribeLogDirsRequest,
    DescribeLogDirsResponse,
    DescribeLogDirsResult,
    DescribeLogDirsTopic,
)
from kcli_storage.directory.data_directory import DataDirectory


def refuse(
    ctx: RequestContext, request: DescribeLogDirsRequest, error: KafkaError
) -> DescribeLogDirsResponse:
    """Before v3 there is no field for the code, and the client sees no directories."""
    return DescribeLogDirsResponse(error_code=error.code)


@api(
    DescribeLogDirsRequest,
    versions=(1, 5),
    rights=[Right(DESCRIBE, CLUSTER)],
    error_response=refuse,
)
def handle(ctx: RequestContext, request: DescribeLogDirsRequest) -> DescribeLogDirsResponse:
    """List the replicas in each of this broker's directories, with their sizes."""
    wanted = None
    if request.topics is not None:
        wanted = {(topic.topic, index) for topic in request.topics for index in topic.partitions}
    results = [_describe(directory, wanted) for directory in ctx.broker.logs.directories]
    return DescribeLogDirsResponse(results=results)


def _describe(
    directory: DataDirectory, wanted: set[tuple[str, int]] | None
) -> DescribeLogDirsResult:
    try:
        space = os.statvfs(directory.path)
    except OSError:
        return DescribeLogDirsResult(
            error_code=ErrorCode.KAFKA_STORAGE_ERROR, log_dir=str(directory.path)
        )
    topics: dict[str, DescribeLogDirsTopic] = {}
    for name, index in sorted(key for key in directory.logs if wanted is None or key in wanted):
        size = directory.logs[name, index].size_bytes
        topics.setdefault(name, DescribeLogDirsTopic(name=name)).partitions.append(
            DescribeLogDirsPartition(partition_index=index, partition_size=size)
        )
    return DescribeLogDirsResult(
        log_dir=str(directory.path),
        topics=list(topics.values()),
        total_bytes=space.f_blocks * space.f_frsize,
        usable_bytes=space.f_bavail * space.f_frsize,
    )
