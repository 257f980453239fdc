from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import DESCRIBE, TRANSACTIONAL_ID, Right
from kcli.common.regex import compile_re2
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.list_transactions import (
    ListTransactionsRequest,
    ListTransactionsResponse,
    ListTransactionsTransactionState,
)


@api(
    ListTransactionsRequest,
    versions=(0, 2),
    rights=[Right(DESCRIBE, TRANSACTIONAL_ID, shown=("transaction_states.transactional_id",))],
    error_response=top_level_error,
)
def handle(ctx: RequestContext, request: ListTransactionsRequest) -> ListTransactionsResponse:
    """List the ids that this broker coordinates. v1 filters by age, and v2 by a pattern."""
    coordinator = ctx.broker.transactions.coordinator
    txns = coordinator.all_txns()
    if isinstance(txns, ErrorCode):
        return ListTransactionsResponse(error_code=txns)
    if request.transactional_id_pattern:
        try:
            matches = compile_re2(request.transactional_id_pattern)
        except ValueError:
            return ListTransactionsResponse(error_code=ErrorCode.INVALID_REGULAR_EXPRESSION)
        txns = {name: txn for name, txn in txns.items() if matches(name)}
    states, producer_ids = set(request.state_filters), set(request.producer_id_filters)
    now_ms, older_than_ms = ctx.broker.clock.wall_ms(), request.duration_filter
    return ListTransactionsResponse(
        unknown_state_filters=sorted(states - coordinator.state_names),
        transaction_states=[
            ListTransactionsTransactionState(
                transactional_id=name,
                producer_id=txn.producer.id,
                transaction_state=txn.state.label,
            )
            for name, txn in txns.items()
            if (not states or txn.state.label in states)
            and (not producer_ids or txn.producer.id in producer_ids)
            and (older_than_ms < 0 or now_ms - txn.started_ms > older_than_ms)
        ],
    )
