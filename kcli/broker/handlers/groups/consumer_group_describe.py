"""ConsumerGroupDescribe. v1 says which protocol each member speaks."""

from kcli.broker.groups.classic.group import ClassicGroup
from kcli.broker.handlers.groups.describe_groups import GROUP_OPERATIONS
from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.consumer_group_describe import (
    ConsumerGroupDescribeDescribedGroup,
    ConsumerGroupDescribeRequest,
    ConsumerGroupDescribeResponse,
)


@api(ConsumerGroupDescribeRequest, 0, 1)
def handle(ctx: Context, request: ConsumerGroupDescribeRequest) -> ConsumerGroupDescribeResponse:
    groups = [_look_up(ctx, group_id) for group_id in request.group_ids]
    for group in groups:
        if request.include_authorized_operations and not group.error_code:
            group.authorized_operations = GROUP_OPERATIONS
    return ConsumerGroupDescribeResponse(groups=groups)


def _look_up(ctx: Context, group_id: str) -> ConsumerGroupDescribeDescribedGroup:
    owner = ctx.broker.groups.owner_of(group_id) if group_id else ErrorCode.INVALID_GROUP_ID
    if isinstance(owner, ErrorCode):
        return ConsumerGroupDescribeDescribedGroup(group_id=group_id, error_code=owner)
    group = owner.shard.groups.get(group_id)
    if group is None or isinstance(group, ClassicGroup):
        cause = "is not a consumer group" if group else "not found"
        return ConsumerGroupDescribeDescribedGroup(
            group_id=group_id,
            error_code=ErrorCode.GROUP_ID_NOT_FOUND,
            error_message=f"Group {group_id[:1000]} {cause}.",
        )
    from kcli.broker.groups.consumer.describing import describe

    return describe(group, ctx.broker.image, owner.config.group_consumer_assignors[0])
