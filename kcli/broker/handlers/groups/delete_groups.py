"""DeleteGroups."""

from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import DELETE, GROUP, Right
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.delete_groups import (
    DeletableGroupResult,
    DeleteGroupsRequest,
    DeleteGroupsResponse,
)


def refuse(
    ctx: RequestContext, request: DeleteGroupsRequest, error: KafkaError
) -> DeleteGroupsResponse:
    results = [
        DeletableGroupResult(group_id=group_id, error_code=error.code, error_message=error.message)
        for group_id in request.groups_names
    ]
    return DeleteGroupsResponse(results=results)


@api(
    DeleteGroupsRequest,
    versions=(0, 3),
    rights=[Right(DELETE, GROUP, "groups_names")],
    error_response=refuse,
)
def handle(ctx: RequestContext, request: DeleteGroupsRequest) -> Pending[DeleteGroupsResponse]:
    parts = [_delete(ctx, group_id) for group_id in dict.fromkeys(request.groups_names)]
    return Pending.gather(parts).map(lambda results: DeleteGroupsResponse(results=results))


def _delete(ctx: RequestContext, group_id: str) -> Pending[DeletableGroupResult]:
    shard = ctx.broker.groups.shard_for(group_id)
    outcome = Pending.of(shard) if isinstance(shard, ErrorCode) else shard.delete_group(group_id)
    return outcome.map(lambda error: DeletableGroupResult(group_id=group_id, error_code=error))
