from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import DESCRIBE, TOPIC, TRANSACTIONAL_ID, Right
from kcli.common.topic_partition import by_topic
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.describe_transactions import (
    DescribeTransactionsRequest,
    DescribeTransactionsResponse,
    DescribeTransactionsTopicData,
    DescribeTransactionsTransactionState,
)


def refuse(
    ctx: RequestContext, request: DescribeTransactionsRequest, error: KafkaError
) -> DescribeTransactionsResponse:
    results = [
        DescribeTransactionsTransactionState(transactional_id=name, error_code=error.code)
        for name in request.transactional_ids
    ]
    return DescribeTransactionsResponse(transaction_states=results)


@api(
    DescribeTransactionsRequest,
    versions=(0, 0),
    rights=[
        Right(DESCRIBE, TRANSACTIONAL_ID, "transactional_ids"),
        Right(DESCRIBE, TOPIC, shown=("transaction_states.topics.topic",)),
    ],
    error_response=refuse,
)
def handle(
    ctx: RequestContext, request: DescribeTransactionsRequest
) -> DescribeTransactionsResponse:
    states = [_describe(ctx, name) for name in request.transactional_ids]
    return DescribeTransactionsResponse(transaction_states=states)


def _describe(ctx: RequestContext, name: str) -> DescribeTransactionsTransactionState:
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
