"""What became of the transactions that records were written in."""

from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from kcli.client.network.brokers import Brokers
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from kcli.ui.api.calls import Arguments, Call, Index, Json, Name, Offset
from kcli.ui.cursors import FETCH_BY_NAME
from kcli.ui.target import Client

Outcome = Literal["committed", "aborted", "pending"]
_READ_COMMITTED = 1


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
    wanted = FetchPartition(
        partition=partition.partition, fetch_offset=offset, partition_max_bytes=1
    )
    topics = [FetchTopic(topic=partition.topic, partitions=[wanted])]
    request = FetchRequest(
        max_wait_ms=0, min_bytes=0, max_bytes=1, isolation_level=_READ_COMMITTED, topics=topics
    )
    response = brokers.call(brokers.leader(partition), request, FETCH_BY_NAME)
    for answer in (answer for topic in response.responses for answer in topic.partitions):
        if answer.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
            break
        if answer.error_code:
            brokers.forget_topic(partition.topic)
            raise KafkaError(answer.error_code, f"Cannot fetch from {partition}")
        if offset >= answer.last_stable_offset:
            return "pending"
        # Only transactions that ended after the offset are listed.
        aborted = answer.aborted_transactions or ()
        is_aborted = any(t.producer_id == producer_id and t.first_offset <= offset for t in aborted)
        return "aborted" if is_aborted else "committed"
    return None


CALLS = (Call(transaction_outcomes, writes=False),)
