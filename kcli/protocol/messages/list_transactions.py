"""ListTransactions. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class ListTransactionsTransactionState(Struct):
    transactional_id: str = ""
    producer_id: Int64 = 0
    transaction_state: str = ""


class ListTransactionsResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    unknown_state_filters: list[str] = wire()
    transaction_states: list[ListTransactionsTransactionState] = wire()


class ListTransactionsRequest(
    Request[ListTransactionsResponse], api=ApiKey.LIST_TRANSACTIONS, versions=(0, 2), flexible=0
):
    state_filters: list[str] = wire()
    producer_id_filters: list[Int64] = wire()
    duration_filter: Int64 = wire(-1, since=1)
    transactional_id_pattern: str | None = wire(None, since=2)
