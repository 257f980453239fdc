from kcli.broker.requests.api import Context, api
from kcli.common.topic_partition import by_topic
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.describe_transactions import (
    DescribeTransactionsRequest,
    DescribeTransactionsResponse,
    DescribeTransactionsTopicData,
    DescribeTransactionsTransactionState,
)


@api(DescribeTransactionsRequest, 0, 0)
def handle(ctx: Context, request: DescribeTransactionsRequest) -> DescribeTransactionsResponse:
    states = [_describe(ctx, name) for name in request.transactional_ids]
    return DescribeTransactionsResponse(transaction_states=states)


def _describe(ctx: Context, name: str) -> DescribeTransactionsTransactionState:
    txn = ctx.broker.transactions.coordinator.find(name)
    if isinstance(txn, ErrorCode):
        return DescribeTransactionsTransactionState(transactional_id=name, error_code=txn)
    return DescribeTransactionsTransactionState(
        transactional_id=name,
        transaction_state=txn.state.label,
        transaction_timeout_ms=txn.timeout_ms,
        transaction_start_time_ms=txn.started_ms,
        producer_id=txn.producer.id,
        producer_epoch=txn.producer.epoch,
        topics=[
            DescribeTransactionsTopicData(topic=topic, partitions=indexes)
            for topic, indexes in by_topic(txn.partitions).items()
        ],
    )
