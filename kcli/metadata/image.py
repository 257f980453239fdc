"""The state of a cluster, as built by replaying its metadata log."""

from collections.abc import Iterator, Mapping

from kcli.metadata.records import (
    BrokerRecord,
    ClusterRecord,
    ConfigRecord,
    PartitionRecord,
    QuotaRecord,
    RemoveBrokerRecord,
    RemoveTopicRecord,
    Resource,
    TopicRecord,
    decode_records,
    encode_records,
)
from kcli.protocol.group_records import OFFSETS_TOPIC
from kcli.protocol.schema import Struct

INTERNAL_TOPICS = frozenset({OFFSETS_TOPIC, "__transaction_state"})
REMEMBERED_DELETIONS = 1000


class TopicImage:
    def __init__(self, name: str, id: bytes) -> None:
        self.name, self.id = name, id
        self.partitions: list[PartitionRecord] = []


class MetadataDelta:
    """What a replay touched."""

    def __init__(self) -> None:
        self.topics: dict[bytes, None] = {}  # Ids in order, with those of deleted topics.
        self.configs = False
        self.brokers = False


class MetadataImage:
    """Changed in place, and only by `replay` and `restore`."""

    def __init__(self) -> None:
        self.offset = 0  # Of the last entry replayed; the first is 1.
        self.cluster = ClusterRecord(cluster_id="", file_min_isr=0)
        self.brokers: dict[int, BrokerRecord] = {}
        self.topics: dict[str, TopicImage] = {}
        self.topics_by_id: dict[bytes, TopicImage] = {}
        # The latest ids, so that a broker that was down can tell their folders from strangers.
        self.deleted_topics: dict[bytes, None] = {}
        self.quotas: dict[tuple[str | None, str], int] = {}  # By client id and key.
        self._configs: dict[tuple[int, str], dict[str, str]] = {}

    def is_live(self, broker_id: int) -> bool:
        broker = self.brokers.get(broker_id)
        return broker is not None and not broker.fenced

    def live_brokers(self) -> list[BrokerRecord]:
        return [broker for _, broker in sorted(self.brokers.items()) if not broker.fenced]

    def partitions(self) -> Iterator[PartitionRecord]:
        for topic in self.topics.values():
            yield from topic.partitions

    def partition(self, topic: str | bytes, index: int) -> PartitionRecord | None:
        """Find a partition by its topic's name or id."""
        found = self.topics.get(topic) if isinstance(topic, str) else self.topics_by_id.get(topic)
        return found.partitions[index] if found and 0 <= index < len(found.partitions) else None

    def configs(self, resource: int, name: str) -> Mapping[str, str]:
        return self._configs.get((resource, name), {})

    def replay(self, data: bytes, changes: MetadataDelta) -> None:
        """Apply the log's next entry."""
        for record in decode_records(data):
            self._apply(record, changes)
        self.offset += 1

    def snapshot(self) -> bytes:
        records: list[Struct] = [self.cluster, *self.brokers.values()]
        records += [RemoveTopicRecord(id=each) for each in self.deleted_topics]
        for topic in self.topics.values():
            records += [TopicRecord(name=topic.name, id=topic.id), *topic.partitions]
        for (resource, name), settings in self._configs.items():
            records += [
                ConfigRecord(resource=resource, name=name, key=key, value=value)
                for key, value in settings.items()
            ]
        for (client_id, key), rate in self.quotas.items():
            records.append(QuotaRecord(client_id=client_id, key=key, rate=rate))
        return encode_records(records)

    def restore(self, offset: int, snapshot: bytes, changes: MetadataDelta) -> None:
        changes.topics.update(dict.fromkeys(self.topics_by_id))
        changes.configs = changes.brokers = True
        for table in (self.brokers, self.topics, self.topics_by_id, self.quotas, self._configs):
            table.clear()
        self.deleted_topics.clear()
        self.replay(snapshot, changes)
        self.offset = offset

    def _apply(self, record: Struct, changes: MetadataDelta) -> None:
        match record:
            case PartitionRecord(topic_id=topic_id, index=index):
                self.topics_by_id[topic_id].partitions[index : index + 1] = [record]
                changes.topics[topic_id] = None
            case TopicRecord(name=name, id=topic_id):
                self.topics[name] = self.topics_by_id[topic_id] = TopicImage(name, topic_id)
                changes.topics[topic_id] = None
            case RemoveTopicRecord(id=topic_id):
                self._remove_topic(topic_id, changes)
            case BrokerRecord():
                self.brokers[record.id] = record
                changes.brokers = True
            case RemoveBrokerRecord():
                del self.brokers[record.id]
                changes.brokers = True
            case ConfigRecord():
                self._apply_config(record, changes)
            case QuotaRecord(rate=0):
                self.quotas.pop((record.client_id, record.key), None)
            case QuotaRecord():
                self.quotas[record.client_id, record.key] = record.rate
            case ClusterRecord():
                self.cluster = record

    def _remove_topic(self, topic_id: bytes, changes: MetadataDelta) -> None:
        if topic := self.topics_by_id.pop(topic_id, None):  # In a snapshot it is long gone.
            del self.topics[topic.name]
            self._configs.pop((Resource.TOPIC, topic.name), None)
            changes.topics[topic_id] = None
        self.deleted_topics[topic_id] = None
        if len(self.deleted_topics) > REMEMBERED_DELETIONS:
            del self.deleted_topics[next(iter(self.deleted_topics))]

    def _apply_config(self, record: ConfigRecord, changes: MetadataDelta) -> None:
        settings = self._configs.setdefault((record.resource, record.name), {})
        if record.value is None:
            settings.pop(record.key, None)
        else:
            settings[record.key] = record.value
        if record.resource == Resource.TOPIC:
            changes.topics[self.topics[record.name].id] = None
        else:
            changes.configs = True
