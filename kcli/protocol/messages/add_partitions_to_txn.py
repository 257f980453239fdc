"""AddPartitionsToTxn. Written by `make generate` from Kafka's specs."""

from kcli.protocol.apis import ApiKey
from kcli.protocol.schema import Int16, Int32, Int64, Request, Struct, wire


class AddPartitionsToTxnPartitionResult(Struct):
    partition_index: Int32 = 0
    partition_error_code: Int16 = 0


class AddPartitionsToTxnTopicResult(Struct):
    name: str = ""
    results_by_partition: list[AddPartitionsToTxnPartitionResult] = wire()


class AddPartitionsToTxnResult(Struct):
    transactional_id: str = ""
    topic_results: list[AddPartitionsToTxnTopicResult] = wire()


class AddPartitionsToTxnResponse(Struct):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = wire(since=4)
    results_by_transaction: list[AddPartitionsToTxnResult] = wire(since=4)
    results_by_topic_v3_and_below: list[AddPartitionsToTxnTopicResult] = wire(until=3)


class AddPartitionsToTxnTopic(Struct):
    name: str = ""
    partitions: list[Int32] = wire()


class AddPartitionsToTxnTransaction(Struct):
    transactional_id: str = ""
    producer_id: Int64 = 0
    producer_epoch: Int16 = 0
    verify_only: bool = False
    topics: list[AddPartitionsToTxnTopic] = wire()


class AddPartitionsToTxnRequest(
    Request[AddPartitionsToTxnResponse],
    api=ApiKey.ADD_PARTITIONS_TO_TXN,
    versions=(0, 5),
    flexible=3,
):
    transactions: list[AddPartitionsToTxnTransaction] = wire(since=4)
    v3_and_below_transactional_id: str = wire(until=3)
    v3_and_below_producer_id: Int64 = wire(until=3)
    v3_and_below_producer_epoch: Int16 = wire(until=3)
    v3_and_below_topics: list[AddPartitionsToTxnTopic] = wire(until=3)
