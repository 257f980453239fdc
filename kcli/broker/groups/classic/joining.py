"""JoinGroup: who gets into a group, and whether that takes a rebalance.

KIP-394 has a new member confirm its id, and KIP-345 adds static members.
"""

from kcli.broker.groups.classic.group import ClassicGroup, ClassicGroupState, ClassicMember
from kcli.broker.groups.classic.rebalance import (
    answer_join,
    current_generation,
    end_join_phase_if_ready,
    evict,
    gather,
    rebalance,
    turn_away,
)
from kcli.broker.groups.classic.step import Caller, Save, Step
from kcli.broker.groups.manager import Join
from kcli.config.node import NodeConfig
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.join_group import JoinGroupResponse

# A client that gave up on its first join cannot be told from one that still waits.
NEW_MEMBER_TIMEOUT_MS = 300_000


def join(
    group: ClassicGroup,
    call: Join,
    caller: Caller[JoinGroupResponse],
    config: NodeConfig,
    step: Step,
) -> None:
    def refuse(error: ErrorCode, member_id: str = call.member_id) -> None:
        step.reply(caller, JoinGroupResponse(error_code=error, member_id=member_id))

    if not _has_room(group, call, config.group_max_size):
        refuse(ErrorCode.GROUP_MAX_SIZE_REACHED, "")
        _drop(group, call.member_id, step)
    elif not group.accepts(call.protocol_type, call.protocols):
        refuse(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    elif not call.member_id:
        if call.instance_id in group.static_members:
            _restart_static(group, group.static_members[call.instance_id], call, caller, step)
        elif call.instance_id is None and call.must_confirm_id:
            group.pending_members[call.fresh_id] = step.now_ms + call.session_timeout_ms
            refuse(ErrorCode.MEMBER_ID_REQUIRED, call.fresh_id)
        else:
            _admit(group, call.fresh_id, call, caller, config, step)
    elif call.member_id in group.pending_members and call.instance_id is None:
        del group.pending_members[call.member_id]
        _admit(group, call.member_id, call, caller, config, step)
    elif error := group.check_member(call.member_id, call.instance_id):
        refuse(error)
    else:
        _rejoin(group, group.members[call.member_id], call, caller, step)


def _has_room(group: ClassicGroup, call: Join, max_size: int) -> bool:
    if len(group.members) < max_size:
        return True
    member = group.members.get(call.member_id)
    if group.state is not ClassicGroupState.PREPARING_REBALANCE:
        return member is not None
    # Places go to whoever joins first, because those who are not back yet may never be.
    joined = [member for member in group.members.values() if member.awaiting_join]
    return member in joined or len(joined) < max_size


def _drop(group: ClassicGroup, member_id: str, step: Step) -> None:
    group.pending_members.pop(member_id, None)
    if member_id in group.members:
        evict(group, group.members[member_id], step)
    end_join_phase_if_ready(group, step)


def _admit(
    group: ClassicGroup,
    member_id: str,
    call: Join,
    caller: Caller[JoinGroupResponse],
    config: NodeConfig,
    step: Step,
) -> None:
    member = ClassicMember(member_id, call.instance_id, call.client_id, call.client_host)
    member.is_new, member.expires_ms = True, step.now_ms + NEW_MEMBER_TIMEOUT_MS
    _park(member, call, caller, step)
    if group.protocol_type is None:
        group.subscriptions = None
    group.protocol_type = call.protocol_type
    group.add(member)
    if group.state is ClassicGroupState.EMPTY:
        gather(group, config, step)
    else:
        group.grew_while_gathering = True
        rebalance(group, step)


def _rejoin(
    group: ClassicGroup,
    member: ClassicMember,
    call: Join,
    caller: Caller[JoinGroupResponse],
    step: Step,
) -> None:
    unchanged = list(member.protocols.items()) == list(call.protocols.items())
    # A stable group's leader joins to ask for a new assignment, as when a topic has grown.
    follows = group.state is ClassicGroupState.STABLE and member.id != group.leader
    if unchanged and (follows or group.state is ClassicGroupState.COMPLETING_REBALANCE):
        step.reply(caller, current_generation(group, member))
    else:
        _park(member, call, caller, step)
        rebalance(group, step)


def _park(member: ClassicMember, call: Join, caller: Caller[JoinGroupResponse], step: Step) -> None:
    # An earlier join that is still parked would hold its connection for ever.
    retry = JoinGroupResponse(error_code=ErrorCode.REBALANCE_IN_PROGRESS, member_id=member.id)
    answer_join(member, retry, step)
    member.awaiting_join, member.protocols = caller, call.protocols
    member.session_timeout_ms = call.session_timeout_ms
    member.rebalance_timeout_ms = call.rebalance_timeout_ms


def _restart_static(
    group: ClassicGroup,
    member: ClassicMember,
    call: Join,
    caller: Caller[JoinGroupResponse],
    step: Step,
) -> None:
    """A static member is back with no id. It fences its old self, and keeps its partitions."""
    old_id, old_leader = member.id, group.leader or ""
    turn_away(member, ErrorCode.FENCED_INSTANCE_ID, step)
    group.rename(member, call.fresh_id)
    _park(member, call, caller, step)
    member.keep_alive(step.now_ms)
    if group.state is not ClassicGroupState.STABLE or group.elect_protocol() != group.protocol:
        rebalance(group, step)
        return
    if not group.pending_sync_members:
        group.phase_ends_ms = None

    def saved(error: ErrorCode, step: Step) -> None:
        if member.awaiting_join is not caller:
            return
        response = current_generation(group, member)
        if error:
            response = JoinGroupResponse(error_code=error)
            group.rename(member, old_id)
        elif call.can_skip_assignment:
            response.skip_assignment = member.id == group.leader
        else:
            # An older client that saw itself as leader would assign, and be ignored.
            response.leader, response.members = old_leader, []
        member.keep_alive(step.now_ms)
        answer_join(member, response, step)

    step.saves.append(Save(group.to_record(), saved))
