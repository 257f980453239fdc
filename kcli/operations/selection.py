"""Turn the topics and partitions that a user names into partitions that exist."""

from collections.abc import Collection, Mapping

from kcli.client.admin import AdminClient
from kcli.client.admin.topics import PartitionDescription
from kcli.client.network.brokers import topic_error
from kcli.client.types import name_some
from kcli.common.errors import did_you_mean
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError

# Partitions by topic; None is all of the topic's.
Selection = Mapping[str, Collection[int] | None]


def resolve(admin: AdminClient, selection: Selection) -> dict[TopicPartition, PartitionDescription]:
    """Describe the selected partitions, in order. Raises KafkaError if one does not exist."""
    topics = admin.topics.find(selection)
    found = {}
    for name, wanted in sorted(selection.items()):
        if name not in topics:
            raise no_such_topic(name, admin.topics.find())
        partitions = {partition.partition: partition for partition in topics[name].partitions}
        indexes = sorted(partitions if wanted is None else wanted)
        if missing := [TopicPartition(name, i) for i in indexes if i not in partitions]:
            message = f"No such partition: {name_some(missing)}. "
            message += f"The partitions of {name!r} are 0 to {len(partitions) - 1}"
            raise KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)
        found.update({TopicPartition(name, index): partitions[index] for index in indexes})
    return found


def no_such_topic(name: str, existing: Collection[str]) -> KafkaError:
    error = topic_error(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, name)
    error.hint = did_you_mean(name, existing)
    return error
