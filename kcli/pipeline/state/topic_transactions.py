"""Writes each batch to topics exactly once.

A batch is one transaction, from the driver, that also records the batch's number in a compacted
topic. Spark may run a batch again, and split it differently, but then the number is there.
"""

import contextlib
import itertools
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from kcli.client.producer import Producer
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.pipeline.kafka import Kafka
from kcli_storage.records.codec import Headers

_PRODUCER = {"transaction.timeout.ms": "300000"}
_TOPIC = {"cleanup.policy": "compact", "segment.bytes": str(1 << 20)}
_CLOSE_S = 5


class OutgoingRecord(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers = ()


def batches_topic(run_id: str) -> str:
    """One for each pipeline, so that none waits for another's open transaction."""
    return f"__kcli_pipeline_{run_id}"


class TopicTransactions:
    def __init__(self, kafka: Kafka, run_id: str, largest: int | None = None) -> None:
        """Ends any transaction that an earlier driver left open, and fences that driver."""
        self._kafka, self._topic = kafka, batches_topic(run_id)
        kafka.create_if_missing(self._topic, partitions=1, configs=_TOPIC)
        room = dict.fromkeys(("max.request.size", "buffer.memory"), str(largest)) if largest else {}
        self._producer: Producer = kafka.producer(
            _PRODUCER | room | {"transactional.id": f"kcli-pipeline-{run_id}"}
        )
        try:
            self._producer.init_transactions()
        except BaseException:
            self.close()
            raise

    def write(
        self, purpose: str, batch: int, topic: str, records: Iterable[OutgoingRecord]
    ) -> bool:
        """Return False if this batch was written before. `records` is read to its end anyway."""
        records = iter(records)
        if batch <= self.last_batch(purpose):
            for _ in records:
                pass
            return False
        if (first := next(records, None)) is None:
            return True  # It is not noted, so that it may have records when it is run again.
        producer = self._producer
        producer.begin_transaction()
        try:
            for key, value, headers in itertools.chain([first], records):
                producer.send(topic, value, key=key, headers=headers)
            producer.send(self._topic, str(batch).encode(), key=purpose.encode())
            producer.commit_transaction()
        except BaseException:
            with contextlib.suppress(KcliError):  # The next run ends it, or its timeout does.
                producer.abort_transaction()
            raise
        self._last_batches[purpose] = batch
        return True

    def last_batch(self, purpose: str) -> int:
        return self._last_batches.get(purpose, -1)

    def close(self) -> None:
        self._producer.close(_CLOSE_S)

    @cached_property
    def _last_batches(self) -> dict[str, int]:
        # The end as read_committed sees it may be short of a commit whose marker is on its way.
        partition = TopicPartition(self._topic, 0)
        everything = {partition: range(self._kafka.end_of(partition))}
        records = self._kafka.read(everything, to_the_end=True)
        return {(r.key or b"").decode(): int(r.value or -1) for r in records}
