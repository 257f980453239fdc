"""The part of the image that holds the settings changed while a cluster runs (KIP-226)."""

from collections.abc import Iterator, Mapping

from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import ConfigRecord, RemoveTopicRecord, Resource
from kcli.metadata.topics import TopicsImage
from kcli.protocol.schema import Struct


class ConfigurationsImage:
    record_types = (ConfigRecord, RemoveTopicRecord)

    def __init__(self, topics: TopicsImage) -> None:
        self._topics = topics
        self._settings: dict[tuple[int, str], dict[str, str]] = {}

    def of(self, resource: int, name: str) -> Mapping[str, str]:
        return self._settings.get((resource, name), {})

    def apply(self, record: Struct, delta: MetadataDelta) -> None:
        match record:
            case ConfigRecord():
                self._set(record, delta)
            case RemoveTopicRecord() if topic := self._topics.by_id.get(record.id):
                self._settings.pop((Resource.TOPIC, topic.name), None)

    def records(self) -> Iterator[Struct]:
        for (resource, name), settings in self._settings.items():
            for key, value in settings.items():
                yield ConfigRecord(resource=resource, name=name, key=key, value=value)

    def reset(self, delta: MetadataDelta) -> None:
        self._settings.clear()
        delta.configs = True

    def _set(self, record: ConfigRecord, delta: MetadataDelta) -> None:
        settings = self._settings.setdefault((record.resource, record.name), {})
        if record.value is None:
            settings.pop(record.key, None)
        else:
            settings[record.key] = record.value
        if record.resource == Resource.TOPIC:
            delta.topics[self._topics[record.name].id] = None
        else:
            delta.configs = True
