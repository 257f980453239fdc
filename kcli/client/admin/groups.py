"""Listing, describing and deleting consumer groups, of the classic protocol and of KIP-848's."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from kcli.client.admin.session import AdminSession, check, refusal
from kcli.client.types import Node, listed
from kcli.common.errors import KcliError, did_you_mean
from kcli.common.topic_partition import TopicPartition
from kcli.protocol import consumer
from kcli.protocol.errors import ErrorCode, KafkaError, ProtocolError
from kcli.protocol.messages import consumer_group_describe as modern
from kcli.protocol.messages import describe_groups as classic
from kcli.protocol.messages.delete_groups import DeleteGroupsRequest
from kcli.protocol.messages.list_groups import ListedGroup, ListGroupsRequest

CLASSIC, CONSUMER = TYPES = ("Classic", "Consumer")
STABLE, EMPTY, DEAD = "Stable", "Empty", "Dead"
REBALANCING = ("PreparingRebalance", "CompletingRebalance", "Assigning", "Reconciling")
STATES = (STABLE, EMPTY, DEAD, *REBALANCING)

_CAUSES: dict[int, str] = {
    ErrorCode.GROUP_ID_NOT_FOUND: "it does not exist",
    ErrorCode.NON_EMPTY_GROUP: "it has active members",
    ErrorCode.UNKNOWN_MEMBER_ID: "it has active members",
    ErrorCode.REBALANCE_IN_PROGRESS: "it has active members",
    ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC: "its active members are subscribed to that topic",
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION: "that partition does not exist",
}
_NOT_A_MODERN_GROUP = (ErrorCode.GROUP_ID_NOT_FOUND, ErrorCode.UNSUPPORTED_VERSION)


class GroupListing(NamedTuple):
    group: str
    type: str
    state: str


class AnyGroup(NamedTuple):
    """A group of consumers or of anything else, such as Connect's workers or a share group."""

    group: str
    type: str
    protocol: str
    state: str | None

    @property
    def is_of_consumers(self) -> bool:
        return self.type in TYPES and self.protocol in ("", consumer.PROTOCOL_TYPE)


class Member(NamedTuple):
    """The last three fields belong to the new protocol. `upgraded` members speak it."""

    id: str
    instance_id: str | None
    client_id: str
    host: str
    assignment: list[TopicPartition]
    epoch: int | None = None
    target_assignment: list[TopicPartition] | None = None
    upgraded: bool | None = None


class GroupDescription(NamedTuple):
    group: str
    type: str
    state: str
    coordinator: Node
    assignor: str | None
    members: list[Member]
    epoch: int | None = None
    target_epoch: int | None = None

    @property
    def exists(self) -> bool:
        return self.state != DEAD

    @property
    def is_active(self) -> bool:
        return self.state not in (EMPTY, DEAD)


class Groups:
    def __init__(self, session: AdminSession) -> None:
        self._session, self._brokers = session, session.brokers

    def find(self) -> list[GroupListing]:
        """Every consumer group, in order of name."""
        found = [group for group in self.find_all() if group.is_of_consumers]
        # Brokers before Kafka 2.6 list no states.
        described = self.describe([group.group for group in found if not group.state])
        return [GroupListing(g.group, g.type, g.state or described[g.group].state) for g in found]

    def find_all(self) -> list[AnyGroup]:
        """Every group of any kind, in order of name."""
        return [
            AnyGroup(name, _type_of(group), group.protocol_type, group.group_state or None)
            for name, group in sorted(self._session.retry(self._ask_every_broker).items())
        ]

    def describe(self, groups: Collection[str]) -> dict[str, GroupDescription]:
        """Describe groups, in order of name. One that does not exist has the state Dead."""
        found: dict[str, GroupDescription] = {}

        def attempt() -> None:
            pending = [group for group in listed(groups) if group not in found]
            for node, batch in self._session.by_coordinator(pending).items():
                # Classic first: most groups are, and the other reply's decoder is slow to build.
                described = {d.group: d for d in self._describe_classic(node, batch)}
                if rest := [group for group, d in described.items() if not d.exists]:
                    described |= {d.group: d for d in self._describe_modern(node, rest)}
                found.update(described)

        self._session.retry(attempt)
        return dict(sorted(found.items()))

    def delete(self, group: str) -> None:
        """Delete a group that has no members, with its offsets."""
        request = DeleteGroupsRequest(groups_names=[group])
        response = self._session.ask_coordinator(
            group, request, lambda r: [result.error_code for result in r.results]
        )
        for result in response.results:
            if result.error_code:
                raise group_error(
                    result.error_code, f"delete group {group!r}", result.error_message
                )

    def _ask_every_broker(self) -> dict[str, ListedGroup]:
        self._brokers.refresh()
        found: dict[str, ListedGroup] = {}
        for node_id in list(self._brokers.nodes):
            response = self._brokers.call(node_id, ListGroupsRequest())
            check(response.error_code, None, f"list the groups of broker {node_id}")
            found |= {group.group_id: group for group in response.groups}
        return found

    def _describe_modern(self, node: Node, groups: list[str]) -> Iterator[GroupDescription]:
        if not self._brokers.connection(node.id).serves(modern.ConsumerGroupDescribeRequest):
            return
        request = modern.ConsumerGroupDescribeRequest(group_ids=groups)
        for group in self._brokers.call(node.id, request).groups:
            if group.error_code not in _NOT_A_MODERN_GROUP:
                self._check(group)
                members = sorted(map(_modern_member, group.members))
                assignor = group.assignor_name or None
                facts = group.group_id, CONSUMER, group.group_state, node, assignor, members
                yield GroupDescription(*facts, group.group_epoch, group.assignment_epoch)

    def _describe_classic(self, node: Node, groups: list[str]) -> Iterator[GroupDescription]:
        """A group of the new protocol is Dead here, like one that does not exist."""
        request = classic.DescribeGroupsRequest(groups=groups)
        for group in self._brokers.call(node.id, request).groups:
            if group.error_code == ErrorCode.GROUP_ID_NOT_FOUND:
                yield GroupDescription(group.group_id, CLASSIC, DEAD, node, None, [])
                continue
            self._check(group)
            members = sorted(_classic_member(m, group.protocol_type) for m in group.members)
            assignor = group.protocol_data or None
            yield GroupDescription(
                group.group_id, CLASSIC, group.group_state, node, assignor, members
            )

    def _check(
        self, group: classic.DescribedGroup | modern.ConsumerGroupDescribeDescribedGroup
    ) -> None:
        self._session.check_coordinator(group.group_id, group.error_code)
        check(group.error_code, group.error_message, f"describe group {group.group_id!r}")


def nearest_group_hint(groups: Groups, name: str) -> str | None:
    """A hint for a name that may be a slip. A failure to list the groups only costs the hint."""
    try:
        return did_you_mean(name, {group.group for group in groups.find_all()} - {name})
    except KcliError:
        return None


def group_error(code: int, action: str, message: str | None = None) -> KafkaError:
    error = refusal(code, _CAUSES.get(code, message), action)
    if "active members" in error.message:
        error.hint = "Stop the group's consumers first."
    return error


def _type_of(group: ListedGroup) -> str:
    return group.group_type.capitalize() or CLASSIC


def _classic_member(member: classic.DescribedGroupMember, protocol_type: str) -> Member:
    blob = member.member_assignment if protocol_type == consumer.PROTOCOL_TYPE else b""
    try:
        topics = consumer.decode_assignment(blob).assigned_partitions
    except ProtocolError:
        topics = []  # Members may exchange any bytes; the rest is still worth showing.
    assignment = sorted(TopicPartition(t.topic, index) for t in topics for index in t.partitions)
    return Member(
        member.member_id, member.group_instance_id, member.client_id, member.client_host, assignment
    )


def _modern_member(member: modern.ConsumerGroupDescribeMember) -> Member:
    return Member(
        member.member_id,
        member.instance_id,
        member.client_id,
        member.client_host,
        _partitions(member.assignment),
        member.member_epoch,
        _partitions(member.target_assignment),
        upgraded=None if member.member_type < 0 else bool(member.member_type),
    )


def _partitions(assignment: modern.ConsumerGroupDescribeAssignment) -> list[TopicPartition]:
    topics = assignment.topic_partitions
    return sorted(TopicPartition(t.topic_name, index) for t in topics for index in t.partitions)
