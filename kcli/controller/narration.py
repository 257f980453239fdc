"""Decisions in words, for those who watch a failover in the controller's log."""

from collections.abc import Iterator, Sequence

from kcli.metadata.image import MetadataImage
from kcli.metadata.records import (
    NO_LEADER,
    BrokerRecord,
    PartitionRecord,
    RemoveBrokerRecord,
    RemoveTopicRecord,
    TopicRecord,
)
from kcli.protocol.schema import Struct

MAX_LINES = 20


def narrate(image: MetadataImage, records: Sequence[Struct]) -> list[str]:
    """`image` is the one that the records are about to change."""
    lines = [line for record in records for line in _describe(image, record)]
    if len(lines) > MAX_LINES:
        lines[MAX_LINES - 1 :] = [f"... and {len(lines) - MAX_LINES + 1} more changes"]
    return lines


def _describe(image: MetadataImage, record: Struct) -> Iterator[str]:
    match record:
        case BrokerRecord() if record.epoch > image.offset:
            yield f"Broker {record.id} has registered"
        case BrokerRecord(stopped=True):
            yield f"Broker {record.id} is stopping, and hands its partitions over"
        case BrokerRecord(fenced=True):
            yield f"Broker {record.id} is fenced: its connection closed or its heartbeats ceased"
        case BrokerRecord():
            yield f"Broker {record.id} is live"
        case RemoveBrokerRecord():
            yield f"Broker {record.id} is unregistered"
        case TopicRecord():
            yield f"Creating topic {record.name}"
        case RemoveTopicRecord():
            yield f"Deleting topic {image.topics.by_id[record.id].name}"
        case PartitionRecord() if image.topics.partition(record.topic_id, record.index):
            leader = "none" if record.leader == NO_LEADER else record.leader
            yield (
                f"{image.topics.by_id[record.topic_id].name}-{record.index}: leader {leader} in "
                f"epoch {record.leader_epoch}, replicas {record.replicas}, in sync {record.isr}"
                + (f", damaged {record.damaged}" if record.damaged else "")
            )
