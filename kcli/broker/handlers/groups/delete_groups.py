"""DeleteGroups."""

from kcli.broker.requests.api import Context, api
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.delete_groups import (
    DeletableGroupResult,
    DeleteGroupsRequest,
    DeleteGroupsResponse,
)


@api(DeleteGroupsRequest, 0, 3)
def handle(ctx: Context, request: DeleteGroupsRequest) -> Pending[DeleteGroupsResponse]:
    parts = [_delete(ctx, group_id) for group_id in dict.fromkeys(request.groups_names)]
    return Pending.gather(parts).map(lambda results: DeleteGroupsResponse(results=results))


def _delete(ctx: Context, group_id: str) -> Pending[DeletableGroupResult]:
    owner = ctx.broker.groups.owner_of(group_id)
    outcome = Pending.of(owner) if isinstance(owner, ErrorCode) else owner.delete_group(group_id)
    return outcome.map(lambda error: DeletableGroupResult(group_id=group_id, error_code=error))
