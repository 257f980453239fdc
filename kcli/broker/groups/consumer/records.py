"""A consumer group, to and from its records."""

from collections.abc import Iterator

from kcli.broker.coordinator.context import CoordinatorRecord
from kcli.broker.groups.consumer.group import (
    ConsumerGroup,
    ConsumerGroupMember,
    CurrentAssignment,
    Held,
    MemberState,
)
from kcli.common.topic_partition import by_topic
from kcli.protocol.consumer_group_records import (
    CurrentValue,
    GroupKey,
    GroupValue,
    HeldTopic,
    MemberValue,
    PartKey,
    RegexValue,
    TargetEpochValue,
    TargetTopic,
    TargetValue,
    decode,
    encode,
    tombstone,
)
from kcli.protocol.errors import ProtocolError
from kcli.protocol.schema import Struct


def difference(
    old: ConsumerGroup | None, new: ConsumerGroup, wall_ms: int
) -> Iterator[CoordinatorRecord]:
    before, key = old or ConsumerGroup(new.id), GroupKey(group_id=new.id)
    yield from _removals(before, new)
    if old is None or (old.epoch, old.metadata_hash) != (new.epoch, new.metadata_hash):
        yield encode(key, GroupValue(epoch=new.epoch, metadata_hash=new.metadata_hash))
    for regex, topics in new.resolved_regexes.items():
        if before.resolved_regexes.get(regex) != topics:
            value = RegexValue(topics=topics, version=new.image_offset, timestamp=wall_ms)
            yield encode(PartKey(group_id=new.id, name=regex), value)
    for member in new.members.values():
        if (was := before.members.get(member.id)) is not member:
            for changed in _changed_values(was, member):
                yield encode(PartKey(group_id=new.id, name=member.id), changed)
    if old is None or old.assignment_epoch != new.assignment_epoch:
        epoch, timestamp = new.assignment_epoch, new.assigned_wall_ms
        yield encode(key, TargetEpochValue(assignment_epoch=epoch, assignment_timestamp=timestamp))


def tombstones(group: ConsumerGroup) -> list[CoordinatorRecord]:
    key = GroupKey(group_id=group.id)
    parts = _removals(group, ConsumerGroup(group.id))
    return [*parts, tombstone(TargetEpochValue, key), tombstone(GroupValue, key)]


def _removals(old: ConsumerGroup, new: ConsumerGroup) -> Iterator[CoordinatorRecord]:
    for member_id in old.members:
        if member_id not in new.members:
            for cls in (CurrentValue, TargetValue, MemberValue):
                yield tombstone(cls, PartKey(group_id=old.id, name=member_id))
    for regex in old.resolved_regexes:
        if regex not in new.resolved_regexes:
            yield tombstone(RegexValue, PartKey(group_id=old.id, name=regex))


def _changed_values(
    was: ConsumerGroupMember | None, member: ConsumerGroupMember
) -> Iterator[Struct]:
    if was is None or was.metadata != member.metadata:
        yield member.metadata
    if was is None or was.target != member.target:
        topics = by_topic(sorted(member.target)).items()
        yield TargetValue(
            topic_partitions=[TargetTopic(topic_id=t, partitions=p) for t, p in topics]
        )
    if was is None or was.current != member.current:
        yield CurrentValue(
            member_epoch=member.current.epoch,
            previous_member_epoch=member.current.previous_epoch,
            state=member.current.state,
            assigned_partitions=_held_topics(member.current.assigned),
            partitions_pending_revocation=_held_topics(member.current.pending_revocation),
        )


def _held_topics(held: Held) -> list[HeldTopic]:
    return [
        HeldTopic(topic_id=id, partitions=indexes, assignment_epochs=[held[id, i] for i in indexes])
        for id, indexes in by_topic(sorted(held)).items()
    ]


def replay(groups: dict[str, ConsumerGroup], raw_key: bytes, raw_value: bytes) -> None:
    """Take in the last value of a key. Those of other types of group are passed over."""
    if record := decode(raw_key, raw_value):
        key, value = record
        if key.group_id not in groups:
            groups[key.group_id] = ConsumerGroup(key.group_id)
        _apply(groups[key.group_id], key.name, value)


def _apply(group: ConsumerGroup, name: str, value: Struct) -> None:
    member = group.members.get(name) or ConsumerGroupMember(name, MemberValue())
    match value:
        case GroupValue():
            group.epoch, group.metadata_hash = value.epoch, value.metadata_hash
        case TargetEpochValue():
            group.assignment_epoch = value.assignment_epoch
            group.assigned_wall_ms = value.assignment_timestamp
        case RegexValue():
            group.resolved_regexes[name] = value.topics
        case MemberValue():
            group.put(member._replace(metadata=value))
        case TargetValue(topic_partitions=topics):
            target = sorted((each.topic_id, index) for each in topics for index in each.partitions)
            group.put(member._replace(target=tuple(target)))
        case CurrentValue():
            group.put(member._replace(current=_current_assignment(value)))


def _current_assignment(value: CurrentValue) -> CurrentAssignment:
    def held(topics: list[HeldTopic]) -> Held:
        # Before Kafka 4.3, partitions had no epochs of their own.
        return {
            (topic.topic_id, index): epoch
            for topic in topics
            for index, epoch in zip(
                topic.partitions,
                topic.assignment_epochs or [max(value.member_epoch, 0)] * len(topic.partitions),
                strict=False,
            )
        }

    if value.state not in tuple(MemberState):
        raise ProtocolError(f"Unknown state {value.state} of a consumer group's member")
    return CurrentAssignment(
        value.member_epoch,
        value.previous_member_epoch,
        MemberState(value.state),
        held(value.assigned_partitions),
        held(value.partitions_pending_revocation),
    )
