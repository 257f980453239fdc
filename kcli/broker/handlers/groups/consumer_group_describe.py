"""ConsumerGroupDescribe. v1 says which protocol each member speaks."""

from kcli.broker.groups.classic.group import ClassicGroup
from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import DESCRIBE, GROUP, GROUP_OPERATIONS, Right
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.consumer_group_describe import (
    ConsumerGroupDescribeDescribedGroup,
    ConsumerGroupDescribeRequest,
    ConsumerGroupDescribeResponse,
)


def refuse(
    ctx: RequestContext, request: ConsumerGroupDescribeRequest, error: KafkaError
) -> ConsumerGroupDescribeResponse:
    results = [
        ConsumerGroupDescribeDescribedGroup(
            group_id=group_id, error_code=error.code, error_message=error.message
        )
        for group_id in request.group_ids
    ]
    return ConsumerGroupDescribeResponse(groups=results)


@api(
    ConsumerGroupDescribeRequest,
    versions=(0, 1),
    rights=[Right(DESCRIBE, GROUP, "group_ids")],
    error_response=refuse,
)
def handle(
    ctx: RequestContext, request: ConsumerGroupDescribeRequest
) -> ConsumerGroupDescribeResponse:
    groups = [_look_up(ctx, group_id) for group_id in request.group_ids]
    for group in groups:
        if request.include_authorized_operations and not group.error_code:
            group.authorized_operations = GROUP_OPERATIONS
    return ConsumerGroupDescribeResponse(groups=groups)


def _look_up(ctx: RequestContext, group_id: str) -> ConsumerGroupDescribeDescribedGroup:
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
