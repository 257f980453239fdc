"""The settings that the controller decides by, and the form of a decision."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from kcli.config.node import NodeConfig
from kcli.config.settings import Setting
from kcli.config.topic import BROKER_SYNONYMS
from kcli.metadata.image import MetadataImage
from kcli.metadata.records import Resource
from kcli.protocol.schema import Struct

T = TypeVar("T")

MIN_ISR = BROKER_SYNONYMS["min.insync.replicas"]
UNCLEAN_ELECTION = BROKER_SYNONYMS["unclean.leader.election.enable"]


class ControllerResult(NamedTuple, Generic[T]):
    """The caller commits the records and replays them, and only then sends the response."""

    records: Sequence[Struct]
    response: T


class Policy:
    def __init__(self, config: NodeConfig, image: MetadataImage) -> None:
        self.config, self.image = config, image

    def from_files(self, setting: Setting[T]) -> T:
        """The controller's file comes first. ZooKeeper-style clusters set these on brokers."""
        if setting.name in self.config.given:
            return setting.parse(self.config.given[setting.name])
        for _, broker in sorted(self.image.brokers.items()):
            for given in broker.settings:
                if given.name == setting.name:
                    return setting.parse(given.value)
        return setting.default

    def min_isr(self, topic_id: bytes) -> int:
        return int(self._for_topic(topic_id, MIN_ISR))

    def allows_unclean_election(self, topic_id: bytes) -> bool:
        return bool(self._for_topic(topic_id, UNCLEAN_ELECTION))

    def _for_topic(self, topic_id: bytes, setting: Setting[T]) -> T:
        topic = self.image.topics.by_id[topic_id].name
        for resource, name in ((Resource.TOPIC, topic), (Resource.BROKER, "")):
            if (text := self.image.configs.of(resource, name).get(setting.name)) is not None:
                return setting.parse(text)
        return self.from_files(setting)
