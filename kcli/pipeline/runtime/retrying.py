"""Sends dead letters through their pipeline again, each once.

They go, in a transaction, to a topic that only this checkpoint's source reads. So they pass through
the query's state like any record, and no other reader of the source's topic gets them twice.
A row of a result that kcli stores, as for a table, needs no record: it is sent again from there.
So is a rejected row of a query with state, which the checkpoint holds.
"""

import contextlib
import json
import warnings
from collections.abc import Iterator, Sequence

from kcli.common.topic_partition import TopicPartition
from kcli.pipeline.definition.source import Source
from kcli.pipeline.errors import PipelineWarning
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.plan import Plan
from kcli.pipeline.runtime.progress import now_ms
from kcli.pipeline.sinks.keyed import KeyedSink
from kcli.pipeline.state import spark_logs
from kcli.pipeline.state.checkpoint import RETRY_PREFIX, Checkpoint
from kcli.pipeline.state.dead_letters import FiledDeadLetter, awaiting_retry, with_payloads
from kcli.pipeline.state.guards import check_topic_ids
from kcli.pipeline.state.topic_transactions import OutgoingRecord, TopicTransactions
from kcli.pipeline.tables.journal import TableJournal

_LARGEST = 64 << 20
_TOPIC = {"retention.ms": "-1", "cleanup.policy": "delete", "max.message.bytes": str(_LARGEST)}


def resend(plan: Plan, checkpoint: Checkpoint, kafka: Kafka) -> int:
    """Return how many dead letters the next run will take. The caller has locked the checkpoint."""
    state, last = checkpoint.state, checkpoint.last_commit()
    waiting = list(awaiting_retry(checkpoint, kafka, plan.settings.dead_letters))
    rows = _resend_rows(plan, checkpoint, waiting) + _resend_held(plan, checkpoint, waiting)
    if final := sum(filed.dead_letter.is_final for filed in waiting) - rows:
        _warn(
            f"Dead letters that stay: {final:,}. The query has counted their records, and the sink "
            "rejected the rows. To make those again, run `kcli pipeline reset`."
        )
    if not (dead_letters := [filed for filed in waiting if not filed.dead_letter.is_final]):
        return rows
    checkpoint.adopt(plan.sources)
    check_topic_ids(plan.sources, checkpoint, kafka)
    dead_letters, sent = with_payloads(dead_letters, kafka), 0
    state.has_ledger = True
    checkpoint.save()
    with contextlib.closing(TopicTransactions(kafka, state.id, _LARGEST)) as transactions:
        for source in plan.sources:
            if own := [
                filed for filed in dead_letters if source.reads(filed.dead_letter.topic or "")
            ]:
                topic = _topic_for(source, checkpoint, kafka)
                unsent = [filed for filed in own if filed.batch > transactions.last_batch(topic)]
                records = list(_as_records(unsent, kafka))
                transactions.write(topic, last, topic, records)
                sent += len(records)
        if sent:  # A reader sees a transaction only once its marker has arrived.
            topics = [TopicPartition(topic, 0) for topic in state.retry_topics.values()]
            for _ in kafka.read({p: range(kafka.end_of(p))[-1:] for p in topics}, to_the_end=True):
                pass
    state.retried_batch = last
    checkpoint.save()
    return rows + sent


def is_under_way(checkpoint: Checkpoint, kafka: Kafka) -> bool:
    """Whether dead letters have been sent that no run has taken yet."""
    partitions = [TopicPartition(topic, 0) for topic in checkpoint.state.retry_topics.values()]
    position = checkpoint.position()
    has_rows = bool(TableJournal(checkpoint).state.retried)
    has_rows |= checkpoint.state.held_batch == checkpoint.last_commit()
    return has_rows or any(position.get(p, 0) < kafka.end_of(p) for p in partitions)


def _resend_rows(plan: Plan, checkpoint: Checkpoint, waiting: Sequence[FiledDeadLetter]) -> int:
    """Have the next batch send the rejected rows of a stored result. Return how many there are."""
    journal, last = TableJournal(checkpoint), checkpoint.last_commit()
    is_stored = journal.state.key and not journal.state.sink_has_unknown_rows
    rows = [filed.dead_letter.value or b"" for filed in waiting if filed.dead_letter.place is None]
    if not (rows and is_stored and isinstance(plan.sink, KeyedSink)):
        return 0
    _require_a_batch(checkpoint)
    journal.state.retried += [row.decode() for row in rows]
    journal.save()
    checkpoint.state.resent_batch = last
    checkpoint.save()
    return len(rows)


def _resend_held(plan: Plan, checkpoint: Checkpoint, waiting: Sequence[FiledDeadLetter]) -> int:
    """Have the next batch send the held rows. Return how many dead letters that settles."""
    count = sum(filed.dead_letter.is_held for filed in waiting)
    if not count or TableJournal(checkpoint).state.key or not isinstance(plan.sink, KeyedSink):
        return 0
    _require_a_batch(checkpoint)
    checkpoint.state.held_batch = checkpoint.last_commit()
    checkpoint.save()
    return count


def _require_a_batch(checkpoint: Checkpoint) -> None:
    if not spark_logs.has_unfinished_batch(checkpoint):  # No record may come to start one.
        spark_logs.plan_empty_batch(checkpoint, spark_logs.watermark(checkpoint), now_ms())


def _topic_for(source: Source, checkpoint: Checkpoint, kafka: Kafka) -> str:
    topics = checkpoint.state.retry_topics
    topic = checkpoint.retry_topic(source) or f"{RETRY_PREFIX}{checkpoint.state.id}_{len(topics)}"
    kafka.create_if_missing(topic, partitions=1, configs=_TOPIC)
    topics[source.topic or source.pattern] = topic
    checkpoint.save()
    return topic


def _as_records(dead_letters: Sequence[FiledDeadLetter], kafka: Kafka) -> Iterator[OutgoingRecord]:
    """One for each record, though the sink may have rejected several of its rows."""
    by_place = {filed.dead_letter.place: filed for filed in dead_letters if filed.dead_letter.place}
    originals = {
        (TopicPartition(record.topic, record.partition), record.offset): record
        for record in kafka.records_at(by_place)
    }
    if gone := [p for p, filed in by_place.items() if filed.kept_in and p not in originals]:
        _warn(f"Dead letters that retention has removed, with their records: {len(gone):,}.")
    for place in sorted(by_place.keys() - gone):
        (_, dead_letter, kept_in), original = by_place[place], originals.get(place)
        kept = original if kept_in and original else dead_letter
        timestamp = original.timestamp if original else dead_letter.timestamp
        (topic, partition), offset = place
        first = {"topic": topic, "partition": partition, "offset": offset}
        first["timestamp"] = now_ms() if timestamp is None else timestamp
        headers = [
            *(original.headers if original else ()),
            ("kcli.from", json.dumps(first).encode()),
        ]
        yield OutgoingRecord(kept.key, kept.value, headers)


def _warn(message: str) -> None:
    warnings.warn(message, PipelineWarning, stacklevel=1)
