"""JoinGroup. v4 confirms a new member's id, v5 adds static members, v9 skips their assignment."""

import os

from kcli.broker.groups.manager import Join
from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import GROUP, READ, Right
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.join_group import JoinGroupRequest, JoinGroupResponse

# With its suffix, a member id must still fit a string of the protocol.
_MAX_ID_PREFIX = 8000


def refuse(ctx: RequestContext, request: JoinGroupRequest, error: KafkaError) -> JoinGroupResponse:
    return JoinGroupResponse(error_code=error.code, protocol_name="" if ctx.version < 7 else None)


@api(
    JoinGroupRequest,
    versions=(0, 9),
    rights=[Right(READ, GROUP, "group_id")],
    error_response=refuse,
)
def handle(ctx: RequestContext, request: JoinGroupRequest) -> Pending[JoinGroupResponse]:
    def for_version(response: JoinGroupResponse) -> JoinGroupResponse:
        response.protocol_name = response.protocol_name or ("" if ctx.version < 7 else None)
        return response

    return _join(ctx, request).map(for_version)


def _join(ctx: RequestContext, request: JoinGroupRequest) -> Pending[JoinGroupResponse]:
    config = ctx.broker.groups.config
    shortest, longest = config.group_min_session_timeout_ms, config.group_max_session_timeout_ms
    if not request.group_id:
        error = ErrorCode.INVALID_GROUP_ID
    elif not shortest <= request.session_timeout_ms <= longest:
        error = ErrorCode.INVALID_SESSION_TIMEOUT
    elif isinstance(shard := ctx.broker.groups.shard_for(request.group_id), ErrorCode):
        error = shard
    else:
        return shard.manager_of(request.group_id).classic_join(
            request.group_id, _call(ctx, request)
        )
    return Pending.of(JoinGroupResponse(error_code=error, member_id=request.member_id))


def _call(ctx: RequestContext, request: JoinGroupRequest) -> Join:
    protocols: dict[str, bytes] = {}
    for protocol in request.protocols:
        protocols.setdefault(protocol.name, protocol.metadata)
    instance_id = request.group_instance_id
    return Join(
        member_id=request.member_id,
        instance_id=instance_id,
        client_id=ctx.client_id,
        client_host=ctx.client_host,
        session_timeout_ms=request.session_timeout_ms,
        rebalance_timeout_ms=(
            request.rebalance_timeout_ms if ctx.version >= 1 else request.session_timeout_ms
        ),
        protocol_type=request.protocol_type,
        protocols=protocols,
        fresh_id=_member_id(ctx.client_id if instance_id is None else instance_id),
        must_confirm_id=ctx.version >= 4,
        can_skip_assignment=ctx.version >= 9,
    )


def _member_id(prefix: str) -> str:
    suffix = "-".join(os.urandom(size).hex() for size in (4, 2, 2, 2, 6))
    return f"{prefix[:_MAX_ID_PREFIX]}-{suffix}"
