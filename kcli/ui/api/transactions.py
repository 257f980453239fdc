"""What became of the transactions that records were written in."""

from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from kcli.client.network.brokers import Brokers
from kcli.client.network.fetch import fetch_now
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.ui.api.calls import Arguments, Call, Index, Json, Name, Offset
from kcli.ui.target import Client

Outcome = Literal["committed", "aborted", "pending"]


class TransactionalBatches(Arguments):
    """Each is a partition, an offset and a producer id, which travels as text to stay exact."""

    topic: Name
    batches: Annotated[
        list[tuple[Index, Offset, Annotated[str, Meta(pattern=r"^[0-9]{1,19}$")]]],
        Meta(max_length=50),
    ]


def transaction_outcomes(client: Client, asked: TransactionalBatches) -> Json:
    """None for a batch that cannot be read now."""
    leaders = client.brokers.retry(lambda: client.brokers.topic(asked.topic)).leaders
    outcomes = []
    for index, offset, producer in asked.batches:
        is_online = index < len(leaders) and leaders[index] >= 0
        partition = TopicPartition(asked.topic, index)
        look = partial(_outcome, client.brokers, partition, offset, int(producer))
        outcomes.append(client.brokers.retry(look) if is_online else None)
    return {"outcomes": outcomes}


def _outcome(
    brokers: Brokers, partition: TopicPartition, offset: int, producer_id: int
) -> Outcome | None:
    leader, offsets = brokers.leader(partition), {partition: offset}
    answer = fetch_now(
        brokers, leader, offsets, partition_max_bytes=1, max_bytes=1, read_committed=True
    ).get(partition)
    if answer is None or answer.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
        return None
    if answer.error_code:
        brokers.forget_topic(partition.topic)
        raise KafkaError(answer.error_code, f"Cannot fetch from {partition}")
    if offset >= answer.last_stable_offset:
        return "pending"
    # Only transactions that ended after the offset are listed.
    aborted = answer.aborted_transactions or ()
    is_aborted = any(t.producer_id == producer_id and t.first_offset <= offset for t in aborted)
    return "aborted" if is_aborted else "committed"


CALLS = (Call(transaction_outcomes, writes=False),)
