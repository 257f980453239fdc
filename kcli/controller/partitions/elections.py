"""Elections and changes of the ISR that no broker's fate forces (KIP-460, KIP-497, KIP-966)."""

from collections.abc import Callable, Mapping

from kcli.controller.partitions.partition_change import PartitionChange, without
from kcli.controller.policy import ControllerResult, Policy
from kcli.metadata.records import NO_LEADER, PartitionRecord
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.internal.control import AlterIsrRequest, IsrChange, LogEnd
from kcli.protocol.messages.elect_leaders import (
    ElectLeadersRequest,
    ElectLeadersResponse,
    PartitionResult,
    ReplicaElectionResult,
)
from kcli.protocol.schema import replace

PREFERRED, UNCLEAN = 0, 1

# Where each live replica of a leaderless partition has said that its log ends.
LogEnds = Callable[[PartitionRecord], Mapping[int, LogEnd]]


def alter_isr(policy: Policy, request: AlterIsrRequest) -> list[PartitionRecord]:
    leader = policy.image.brokers.get(request.broker_id)
    if leader is None or leader.epoch != request.broker_epoch:
        return []
    records = []
    for proposal in request.changes:
        old = policy.image.topics.partition(proposal.topic_id, proposal.index)
        if old and (old.leader, old.partition_epoch) == (leader.id, proposal.partition_epoch):
            change = PartitionChange(old, policy)
            if _are_eligible(policy, old, proposal):
                change.set_isr([member.broker_id for member in proposal.isr])
            # A refusal moves the epoch too, so that a delayed copy cannot succeed later, when
            # the leader no longer counts on it.
            records += change.finish() or [replace(old, partition_epoch=old.partition_epoch + 1)]
    return records


def _are_eligible(policy: Policy, old: PartitionRecord, proposal: IsrChange) -> bool:
    return all(
        member.broker_id in old.replicas
        and policy.image.brokers.is_live(member.broker_id)
        and policy.image.brokers[member.broker_id].epoch == member.broker_epoch
        for member in proposal.isr
        if member.broker_id not in old.isr
    )


def recover(
    policy: Policy, old: PartitionRecord, ends: Mapping[int, LogEnd], has_waited: bool
) -> list[PartitionRecord]:
    """Elect the longest log of a partition with no leader, once no other can hold more."""
    sound = {broker: end for broker, end in ends.items() if not end.condition}
    if sound:
        longest = max(filter(sound.__contains__, old.replicas), key=lambda b: _length(sound[b]))
        # A replica that had only begun to be refilled is no match for a lost one.
        is_safe = len(ends) == len(old.replicas) and all(
            _covers(sound[longest], end) and (end.end_offset or longest not in old.damaged)
            for end in ends.values()
            if end.condition
        )
        if is_safe or (has_waited and any(broker in sound for broker in old.last_known_elr)):
            return _restart_under(policy, old, longest)
    if policy.allows_unclean_election(old.topic_id) and (has_waited or sound == ends):
        return _elect_unclean(policy, old, ends)
    return []


def _length(end: LogEnd) -> tuple[int, int]:
    return end.last_epoch, end.end_offset


def _covers(sound: LogEnd, damaged: LogEnd) -> bool:
    """Whether a log is known to reach as far as a damaged one had."""
    if damaged.last_epoch < 0:
        return 0 <= damaged.end_offset <= sound.end_offset
    return damaged.end_offset >= 0 and _length(damaged) <= _length(sound)


def rebalance(policy: Policy) -> list[PartitionRecord]:
    partitions = filter(lambda p: _preferred_can_lead(policy, p), policy.image.topics.partitions())
    return [record for old in partitions for record in _elect_preferred(policy, old)]


def elect_leaders(
    policy: Policy, log_ends: LogEnds, request: ElectLeadersRequest
) -> ControllerResult[ElectLeadersResponse]:
    if request.election_type not in (PREFERRED, UNCLEAN):
        return ControllerResult([], ElectLeadersResponse(error_code=ErrorCode.INVALID_REQUEST))
    everything = request.topic_partitions is None
    wanted: dict[str, dict[int, None]] = {}
    for topic in policy.image.topics.values() if everything else ():
        wanted[topic.name] = dict.fromkeys(range(len(topic.partitions)))
    for named in request.topic_partitions or ():
        wanted.setdefault(named.topic, {}).update(dict.fromkeys(named.partitions))
    records, response = [], ElectLeadersResponse()
    for name, indexes in wanted.items():
        outcome = ReplicaElectionResult(topic=name)
        for index in indexes:
            result = PartitionResult(partition_id=index)
            try:
                old = policy.image.topics.require_partition(name, index)
                records += _elect(policy, old, request.election_type, log_ends)
            except KafkaError as error:
                result.error_code, result.error_message = error.code, error.message
            if not (everything and result.error_code == ErrorCode.ELECTION_NOT_NEEDED):
                outcome.partition_result.append(result)
        response.replica_election_results.append(outcome)
    return ControllerResult(records, response)


def _elect(
    policy: Policy, old: PartitionRecord, kind: int, log_ends: LogEnds
) -> list[PartitionRecord]:
    if old.leader == old.replicas[0] or (kind == UNCLEAN and old.leader != NO_LEADER):
        raise KafkaError(ErrorCode.ELECTION_NOT_NEEDED, f"Broker {old.leader} already leads.")
    if kind == PREFERRED:
        if not _preferred_can_lead(policy, old):
            message = f"The preferred replica, broker {old.replicas[0]}, is down or not in sync."
            raise KafkaError(ErrorCode.PREFERRED_LEADER_NOT_AVAILABLE, message)
        return _elect_preferred(policy, old)
    if not any(map(policy.image.brokers.is_live, old.replicas)):
        raise KafkaError(ErrorCode.ELIGIBLE_LEADERS_NOT_AVAILABLE, "Every replica is down.")
    return _elect_unclean(policy, old, log_ends(old))


def _preferred_can_lead(policy: Policy, old: PartitionRecord) -> bool:
    preferred = old.replicas[0]
    return (
        preferred != old.leader and preferred in old.isr and policy.image.brokers.is_live(preferred)
    )


def _elect_preferred(policy: Policy, old: PartitionRecord) -> list[PartitionRecord]:
    change = PartitionChange(old, policy)
    change.new.leader = old.replicas[0]
    return change.finish()


def _elect_unclean(
    policy: Policy, old: PartitionRecord, ends: Mapping[int, LogEnd]
) -> list[PartitionRecord]:
    """Elect the longest sound log, unless more is left of a damaged one."""
    live = list(filter(policy.image.brokers.is_live, old.replicas))
    damaged = [broker for broker in live if broker in ends and ends[broker].condition]
    sound = without(live, damaged)
    longest = sorted(sound, key=lambda b: _length(ends[b]) if b in ends else (-1, -1), reverse=True)
    leader = max(longest[:1] + damaged, key=lambda b: ends[b].size_bytes if b in ends else 0)
    return _restart_under(policy, old, leader)


def _restart_under(policy: Policy, old: PartitionRecord, leader: int) -> list[PartitionRecord]:
    change = PartitionChange(old, policy)
    change.restart_under(leader)
    return change.finish()
