"""The directories in which brokers keep their replicas (KIP-113)."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from kcli.client.admin.session import AdminSession, check, refusal
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages import alter_replica_log_dirs as alter
from kcli.protocol.messages.describe_log_dirs import (
    DescribableLogDirTopic,
    DescribeLogDirsRequest,
    DescribeLogDirsResult,
)


class Placement(NamedTuple):
    log_dir: str
    size_bytes: int


class BrokerDirs(NamedTuple):
    """`future` has the copies that are being made in another directory of the same broker."""

    paths: list[str]
    current: dict[TopicPartition, Placement]
    future: dict[TopicPartition, Placement]


class Replica(NamedTuple):
    """One that `is_future` is a copy under way, `offset_lag` behind the one that it replaces."""

    topic: str
    partition: int
    size_bytes: int
    offset_lag: int
    is_future: bool


class LogDir(NamedTuple):
    """`error` is Kafka's name for what ails it. The two sizes are those of its file system."""

    path: str
    error: str | None
    total_bytes: int | None
    usable_bytes: int | None
    replicas: list[Replica]


class LogDirs:
    def __init__(self, session: AdminSession) -> None:
        self._session = session

    def describe(self, broker_id: int, partitions: Collection[TopicPartition]) -> BrokerDirs:
        """A broker's working directories, and where it keeps those of `partitions` that it has."""
        topics = [
            DescribableLogDirTopic(topic=t, partitions=p) for t, p in by_topic(partitions).items()
        ]
        request = DescribeLogDirsRequest(topics=topics)
        response = self._session.ask_broker(broker_id, request)
        check(response.error_code, None, f"read the log directories of broker {broker_id}")
        dirs = BrokerDirs([], {}, {})
        for result in response.results:
            if result.error_code:
                continue
            dirs.paths.append(result.log_dir)
            for topic in result.topics:
                for entry in topic.partitions:
                    copies = dirs.future if entry.is_future_key else dirs.current
                    partition = TopicPartition(topic.name, entry.partition_index)
                    copies[partition] = Placement(result.log_dir, entry.partition_size)
        return dirs

    def usage(self, broker_id: int) -> list[LogDir]:
        """Every directory of a broker, failed ones too, with all that it holds."""
        request = DescribeLogDirsRequest(topics=None)
        response = self._session.ask_broker(broker_id, request)
        check(response.error_code, None, f"read the log directories of broker {broker_id}")
        return sorted(map(_log_dir, response.results))

    def move(
        self, broker_id: int, targets: Mapping[TopicPartition, str]
    ) -> dict[TopicPartition, KafkaError]:
        """Start moves within one broker. Return the errors of those that were refused."""
        dirs = []
        for path in sorted(set(targets.values())):
            moving = by_topic(partition for partition in targets if targets[partition] == path)
            topics = [
                alter.AlterReplicaLogDirTopic(name=t, partitions=p) for t, p in moving.items()
            ]
            dirs.append(alter.AlterReplicaLogDir(path=path, topics=topics))
        request = alter.AlterReplicaLogDirsRequest(dirs=dirs)
        failures = {}
        for topic in self._session.ask_broker(broker_id, request).results:
            for entry in topic.partitions:
                if entry.error_code:
                    partition = TopicPartition(topic.topic_name, entry.partition_index)
                    action = f"move {partition} to {targets[partition]} on broker {broker_id}"
                    failures[partition] = refusal(entry.error_code, None, action)
        return failures


def _log_dir(result: DescribeLogDirsResult) -> LogDir:
    replicas = [
        Replica(topic.name, p.partition_index, p.partition_size, p.offset_lag, p.is_future_key)
        for topic in result.topics
        for p in topic.partitions
    ]
    return LogDir(
        result.log_dir,
        ErrorCode(result.error_code).name if result.error_code else None,
        result.total_bytes if result.total_bytes >= 0 else None,
        result.usable_bytes if result.usable_bytes >= 0 else None,
        sorted(replicas),
    )
