"""The part of the image that holds topics and their partitions."""

from collections.abc import Iterator

from kcli.config.settings import quote
from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import PartitionRecord, RemoveTopicRecord, TopicRecord
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.group_records import OFFSETS_TOPIC
from kcli.protocol.schema import Struct

INTERNAL_TOPICS = frozenset({OFFSETS_TOPIC, "__transaction_state"})
REMEMBERED_DELETIONS = 1000


class TopicImage:
    def __init__(self, name: str, id: bytes) -> None:
        self.name, self.id = name, id
        self.partitions: list[PartitionRecord] = []


class TopicsImage(dict[str, TopicImage]):
    """The topics by name."""

    record_types = (TopicRecord, PartitionRecord, RemoveTopicRecord)

    def __init__(self) -> None:
        self.by_id: dict[bytes, TopicImage] = {}
        # The latest ids, so that a broker that was down can tell their folders from strangers.
        self.deleted: dict[bytes, None] = {}

    def partitions(self) -> Iterator[PartitionRecord]:
        for topic in self.values():
            yield from topic.partitions

    def partition(self, topic: str | bytes, index: int) -> PartitionRecord | None:
        """Find a partition by its topic's name or id."""
        found = self.get(topic) if isinstance(topic, str) else self.by_id.get(topic)
        return found.partitions[index] if found and 0 <= index < len(found.partitions) else None

    def require(self, name: str) -> TopicImage:
        """Raises KafkaError."""
        if name not in self:
            message = f"Topic {quote(name)} does not exist."
            raise KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)
        return self[name]

    def require_partition(self, name: str, index: int) -> PartitionRecord:
        """Raises KafkaError."""
        partitions = self.require(name).partitions
        if not 0 <= index < len(partitions):
            message = f"Topic {quote(name)} has no partition {index}."
            raise KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)
        return partitions[index]

    def apply(self, record: Struct, delta: MetadataDelta) -> None:
        match record:
            case PartitionRecord(topic_id=topic_id, index=index):
                self.by_id[topic_id].partitions[index : index + 1] = [record]
                delta.topics[topic_id] = None
            case TopicRecord(name=name, id=topic_id):
                self[name] = self.by_id[topic_id] = TopicImage(name, topic_id)
                delta.topics[topic_id] = None
            case RemoveTopicRecord(id=topic_id):
                self._remove(topic_id, delta)

    def records(self) -> Iterator[Struct]:
        for topic_id in self.deleted:
            yield RemoveTopicRecord(id=topic_id)
        for topic in self.values():
            yield TopicRecord(name=topic.name, id=topic.id)
            yield from topic.partitions

    def reset(self, delta: MetadataDelta) -> None:
        delta.topics.update(dict.fromkeys(self.by_id))
        for table in (self, self.by_id, self.deleted):
            table.clear()

    def _remove(self, topic_id: bytes, delta: MetadataDelta) -> None:
        if topic := self.by_id.pop(topic_id, None):  # In a snapshot it is long gone.
            del self[topic.name]
            delta.topics[topic_id] = None
        self.deleted[topic_id] = None
        if len(self.deleted) > REMEMBERED_DELETIONS:
            del self.deleted[next(iter(self.deleted))]
