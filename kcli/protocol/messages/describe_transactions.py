"""DescribeTransactions. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class DescribeTransactionsTopicData(Struct):
    topic: str = ""
    partitions: list[Int32] = wire()


class DescribeTransactionsTransactionState(Struct):
    error_code: Int16 = 0
    transactional_id: str = ""
    transaction_state: str = ""
    transaction_timeout_ms: Int32 = 0
    transaction_start_time_ms: Int64 = 0
    producer_id: Int64 = 0
    producer_epoch: Int16 = 0
    topics: list[DescribeTransactionsTopicData] = wire()


class DescribeTransactionsResponse(Struct):
    throttle_time_ms: Int32 = 0
    transaction_states: list[DescribeTransactionsTransactionState] = wire()


class DescribeTransactionsRequest(
    Request[DescribeTransactionsResponse],
    api=ApiKey.DESCRIBE_TRANSACTIONS,
    versions=(0, 0),
    flexible=0,
):
    transactional_ids: list[str] = wire()
