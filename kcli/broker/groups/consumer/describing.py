"""A consumer group, as ConsumerGroupDescribe shows it."""

from collections.abc import Iterable

from kcli.broker.groups.consumer.group import ConsumerGroup, ConsumerGroupMember
from kcli.common.topic_partition import TopicIdPartition, by_topic
from kcli.metadata.image import MetadataImage
from kcli.protocol.messages import consumer_group_describe as wire

_CLASSIC, _CONSUMER = 0, 1


def describe(
    group: ConsumerGroup, image: MetadataImage, default_assignor: str
) -> wire.ConsumerGroupDescribeDescribedGroup:
    return wire.ConsumerGroupDescribeDescribedGroup(
        group_id=group.id,
        group_state=group.state_name,
        group_epoch=group.epoch,
        assignment_epoch=group.assignment_epoch,
        assignor_name=group.assignor(default_assignor),
        members=[_member(member, image) for member in group.members.values()],
    )


def _member(member: ConsumerGroupMember, image: MetadataImage) -> wire.ConsumerGroupDescribeMember:
    metadata = member.metadata
    return wire.ConsumerGroupDescribeMember(
        member_id=member.id,
        instance_id=metadata.instance_id,
        rack_id=metadata.rack_id,
        member_epoch=member.current.epoch,
        client_id=metadata.client_id,
        client_host=metadata.client_host,
        subscribed_topic_names=metadata.subscribed_topic_names,
        subscribed_topic_regex=metadata.subscribed_topic_regex,
        assignment=_assignment(member.current.assigned, image),
        target_assignment=_assignment(member.target, image),
        member_type=_CLASSIC if metadata.classic else _CONSUMER,
    )


def _assignment(
    partitions: Iterable[TopicIdPartition], image: MetadataImage
) -> wire.ConsumerGroupDescribeAssignment:
    topics = [
        wire.ConsumerGroupDescribeTopicPartitions(
            topic_id=id, topic_name=image.topics.by_id[id].name, partitions=indexes
        )
        for id, indexes in by_topic(sorted(partitions)).items()
        if id in image.topics.by_id
    ]
    return wire.ConsumerGroupDescribeAssignment(topic_partitions=topics)
