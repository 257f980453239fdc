"""Topics: their partitions, sizes and settings."""

import contextlib
import zlib
from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta

from kcli.client.admin import AdminClient
from kcli.client.admin.topics import TopicDescription
from kcli.client.network.list_offsets import EARLIEST, LATEST
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.operations.selection import no_such_topic
from kcli.ui.api.calls import Arguments, Call, Index, Json, Listing, Name, paged
from kcli.ui.api.cluster import hand_to_controller, is_unhealthy, placement
from kcli.ui.target import Client

_TOPICS_PER_PAGE = 50
_PARTITIONS_PER_PAGE = 50


class TopicListing(Listing):
    internal: bool = False


class OneTopic(Arguments):
    topic: Name


class TopicPage(OneTopic):
    page: Index = 0


class NewTopic(OneTopic):
    partitions: Annotated[int, Meta(ge=1, le=(1 << 31) - 1)] | None = None
    replication_factor: Annotated[int, Meta(ge=1, le=(1 << 15) - 1)] | None = None
    configs: dict[Name, str] = {}  # noqa: RUF012


class ConfigChange(OneTopic):
    name: Name
    value: str | None  # None goes back to the default.


def list_topics(client: Client, asked: TopicListing) -> Json:
    topics = client.admin.topics.find().values()
    shown = [t for t in topics if asked.keeps(t.name) and (asked.internal or not t.internal)]
    page, paging = paged(shown, asked.page, _TOPICS_PER_PAGE)
    logs = _Extents(client.admin, page)
    return {
        "topics": [logs.summary(topic) for topic in page],
        "recreated": [t.name for t in topics if client.target.recreations.is_recreated(t)],
        "paging": paging,
    }


def identify_topic(client: Client, asked: OneTopic) -> Json:
    topic = find_topic(client.admin, asked.topic)
    is_recreated = client.target.recreations.is_recreated(topic)
    return {"id": topic.id, "internal": topic.internal, "recreated": is_recreated}


def describe_topic(client: Client, asked: TopicPage) -> Json:
    topic = find_topic(client.admin, asked.topic)
    logs = _Extents(client.admin, [topic])
    page, paging = paged(topic.partitions, asked.page, _PARTITIONS_PER_PAGE)
    rows = [placement(p) | logs.extent(TopicPartition(topic.name, p.partition)) for p in page]
    return logs.summary(topic) | {"rows": rows, "paging": paging}


def topic_configs(client: Client, asked: OneTopic) -> Json:
    find_topic(client.admin, asked.topic)
    configs = client.admin.configs.describe("topic", [asked.topic]).get(asked.topic, {})
    return {
        "configs": [
            {"name": name, "value": config.value, "is_own": config.is_own}
            for name, config in configs.items()
        ]
    }


def create_topic(client: Client, asked: NewTopic) -> Json:
    client.admin.cluster.describe()
    hand_to_controller(client)
    client.admin.topics.create(
        asked.topic,
        partitions=asked.partitions,
        replication_factor=asked.replication_factor,
        configs=asked.configs,
    )
    client.target.recreations.note_creation(asked.topic)
    return {}


def alter_topic(client: Client, asked: ConfigChange) -> Json:
    find_own_topic(client.admin, asked.topic)
    hand_to_controller(client)
    client.admin.configs.alter("topic", asked.topic, {asked.name: asked.value})
    return {}


def delete_topic(client: Client, asked: OneTopic) -> Json:
    topic = find_own_topic(client.admin, asked.topic)
    hand_to_controller(client)
    for error in client.admin.topics.delete([asked.topic]).values():
        raise error
    client.target.recreations.note_deletion(topic)
    return {}


def find_own_topic(admin: AdminClient, name: str) -> TopicDescription:
    """A topic that the user may change."""
    if (topic := find_topic(admin, name)).internal:
        raise KcliError(f"Topic {name!r} is internal: only the cluster changes it.")
    return topic


def find_topic(admin: AdminClient, name: str) -> TopicDescription:
    if topic := admin.topics.find([name]).get(name):
        return topic
    raise no_such_topic(name, admin.topics.find())


class _Extents:
    """The bounds and sizes of topics' logs, as their leaders have them. None is not known."""

    def __init__(self, admin: AdminClient, topics: Sequence[TopicDescription]) -> None:
        led: dict[int, list[TopicPartition]] = {}
        for topic in topics:
            for each in topic.partitions:
                if each.leader is not None:
                    led.setdefault(each.leader, []).append(
                        TopicPartition(topic.name, each.partition)
                    )
        partitions = [partition for some in led.values() for partition in some]
        self._starts: dict[TopicPartition, int | None] = {}
        self._ends: dict[TopicPartition, int | None] = {}
        self._sizes: dict[TopicPartition, int] = {}
        with contextlib.suppress(KcliError):  # One failing broker should not hide the topics.
            self._starts = admin.offsets.at(partitions, EARLIEST).offsets
            self._ends = admin.offsets.at(partitions, LATEST).offsets
            for leader, some in led.items():
                copies = admin.log_dirs.describe(leader, some).current
                self._sizes |= {partition: copy.size_bytes for partition, copy in copies.items()}

    def extent(self, partition: TopicPartition) -> Json:
        start, end = self._starts.get(partition), self._ends.get(partition)
        records = None if start is None or end is None else end - start
        return {"start": start, "end": end, "records": records, "bytes": self._sizes.get(partition)}

    def summary(self, topic: TopicDescription) -> Json:
        extents = [self.extent(TopicPartition(topic.name, p.partition)) for p in topic.partitions]
        ends = {at: each["end"] for at, each in enumerate(extents) if each["end"] is not None}
        return {
            "name": topic.name,
            "internal": topic.internal,
            "partitions": len(topic.partitions),
            "replication_factor": len(topic.partitions[0].replicas),
            "unhealthy": sum(map(is_unhealthy, topic.partitions)),
            "offline": sum(each.leader is None for each in topic.partitions),
            # Nothing is written to an offline partition, so the others give the whole rate. Two
            # sums compare only if they are of the same partitions, which `end_of` stands for.
            "end": sum(ends.values()) if ends else None,
            "end_of": zlib.crc32(repr((topic.id, list(ends))).encode()),
            **{key: _total(each[key] for each in extents) for key in ("records", "bytes")},
        }


def _total(parts: Iterable[int | None]) -> int | None:
    total = 0
    for part in parts:
        if part is None:
            return None
        total += part
    return total


CALLS = (
    *(
        Call(read, writes=False)
        for read in (list_topics, identify_topic, describe_topic, topic_configs)
    ),
    *(Call(write, writes=True) for write in (create_topic, alter_topic, delete_topic)),
)
