from kcli.broker.auto_create import Refusals
from kcli.broker.handlers.records.leaders import leader_of
from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import DESCRIBE, GROUP, TRANSACTIONAL_ID, ResourceType, Right
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.group_records import OFFSETS_TOPIC, offsets_partition
from kcli.protocol.messages.find_coordinator import (
    FindCoordinatorCoordinator,
    FindCoordinatorRequest,
    FindCoordinatorResponse,
)
from kcli.protocol.transaction_records import TRANSACTIONS_TOPIC

GROUP_KEY, TRANSACTION_KEY = 0, 1
_TOPICS = {GROUP_KEY: OFFSETS_TOPIC, TRANSACTION_KEY: TRANSACTIONS_TOPIC}


def refuse(
    ctx: RequestContext, request: FindCoordinatorRequest, error: KafkaError
) -> FindCoordinatorResponse:
    results = [
        FindCoordinatorCoordinator(
            key=key, node_id=-1, port=-1, error_code=error.code, error_message=error.message
        )
        for key in request.coordinator_keys
    ]
    return FindCoordinatorResponse(
        error_code=error.code,
        error_message=error.message,
        node_id=-1,
        port=-1,
        coordinators=results,
    )


def _right(resource_type: ResourceType, key_type: int) -> Right:
    paths = "key", "coordinator_keys"
    return Right(DESCRIBE, resource_type, *paths, when=lambda _, r, __: r.key_type == key_type)


@api(
    FindCoordinatorRequest,
    versions=(0, 5),
    rights=[_right(GROUP, GROUP_KEY), _right(TRANSACTIONAL_ID, TRANSACTION_KEY)],
    error_response=refuse,
)
def handle(
    ctx: RequestContext, request: FindCoordinatorRequest
) -> FindCoordinatorResponse | Pending[FindCoordinatorResponse]:
    """Name the leader of a key's partition. v4 takes many keys; v6 is for share groups."""
    name = _TOPICS.get(request.key_type)
    if name and name not in ctx.broker.image.topics:
        created = ctx.broker.auto_creator.create([name])
        return created.map(lambda refusals: _respond(ctx, request, refusals))
    return _respond(ctx, request, {})


def _respond(
    ctx: RequestContext, request: FindCoordinatorRequest, refusals: Refusals
) -> FindCoordinatorResponse:
    keys = request.coordinator_keys if ctx.version >= 4 else [request.key]
    found = [_find(ctx, key, request.key_type, refusals) for key in keys]
    if ctx.version >= 4:
        return FindCoordinatorResponse(coordinators=found)
    return FindCoordinatorResponse(
        error_code=found[0].error_code,
        error_message=found[0].error_message,
        node_id=found[0].node_id,
        host=found[0].host,
        port=found[0].port,
    )


def _find(
    ctx: RequestContext, key: str, key_type: int, refusals: Refusals
) -> FindCoordinatorCoordinator:
    code, message = ErrorCode.COORDINATOR_NOT_AVAILABLE, None
    if (name := _TOPICS.get(key_type)) is None:
        code, message = ErrorCode.INVALID_REQUEST, "kcli coordinates only groups and transactions."
    elif name in refusals:
        message = f"Cannot create {name}: {refusals[name].message}"
    elif topic := ctx.broker.image.topics.get(name):
        state = topic.partitions[offsets_partition(key, len(topic.partitions))]
        if leader := leader_of(ctx, state):
            return FindCoordinatorCoordinator(
                key=key, node_id=state.leader, host=leader[1].host, port=leader[1].port
            )
    return FindCoordinatorCoordinator(
        key=key, node_id=-1, port=-1, error_code=code, error_message=message
    )
