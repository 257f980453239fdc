"""Deleting the oldest records of partitions (KIP-107)."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kcli.client.admin.configs import Configs
from kcli.client.admin.offsets import Lookup, Offsets
from kcli.client.admin.session import AdminSession, ask_leaders
from kcli.client.network.list_offsets import EARLIEST, LATEST
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages import delete_records as api


class Deletion(NamedTuple):
    old_start: int
    new_start: int


class Records:
    def __init__(self, session: AdminSession) -> None:
        self._session = session

    def plan_deletion(self, before: Mapping[TopicPartition, int]) -> dict[TopicPartition, Deletion]:
        """Where `delete` would leave each log's start. Raises if any part of it must fail."""
        offsets = Offsets(self._session)
        starts, ends = offsets.all_at(before, EARLIEST), offsets.all_at(before, LATEST)
        self._refuse_compacted(before)
        plan = {}
        for partition, offset in sorted(before.items()):
            start, end = starts[partition] or 0, ends[partition] or 0
            if not LATEST <= offset <= end:
                cause = f"it is past the end, {end}" if offset > end else "only -1 may be negative"
                message = f"Cannot delete before offset {offset} of {partition}: {cause}"
                raise KafkaError(ErrorCode.OFFSET_OUT_OF_RANGE, message)
            plan[partition] = Deletion(start, end if offset == LATEST else max(start, offset))
        return plan

    def delete(self, before: Mapping[TopicPartition, int]) -> Lookup:
        """Delete the records before these offsets (-1: all), and return the logs' new starts."""

        def ask(
            leader: int, led: list[TopicPartition]
        ) -> Iterator[tuple[TopicPartition, int, int | None]]:
            topics = [
                api.DeleteRecordsTopic(
                    name=name,
                    partitions=[
                        api.DeleteRecordsPartition(
                            partition_index=i, offset=before[TopicPartition(name, i)]
                        )
                        for i in indexes
                    ],
                )
                for name, indexes in by_topic(led).items()
            ]
            request = api.DeleteRecordsRequest(topics=topics, timeout_ms=self._session.timeout_ms)
            for topic in self._session.brokers.call(leader, request).topics:
                for result in topic.partitions:
                    partition = TopicPartition(topic.name, result.partition_index)
                    yield partition, result.error_code, result.low_watermark

        return Lookup(*ask_leaders(self._session, before, ask, "delete the records of"))

    def _refuse_compacted(self, before: Mapping[TopicPartition, int]) -> None:
        try:
            settings = Configs(self._session).describe("topic", by_topic(before))
        except KafkaError:
            return  # A user who may delete need not be allowed to read settings.
        for topic, configs in settings.items():
            if configs["cleanup.policy"].value == "compact":
                raise KafkaError(
                    ErrorCode.POLICY_VIOLATION,
                    f"Cannot delete records of topic {topic!r}: its cleanup.policy is compact",
                    hint="Set cleanup.policy=[compact,delete] with kafka-configs first.",
                )
