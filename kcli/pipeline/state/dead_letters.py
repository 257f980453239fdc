"""Keeps the records that could not be decoded, came late, or that a sink rejected."""

import base64
import itertools
import json
import pickle
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kcli.common.topic_partition import TopicPartition
from kcli.pipeline.errors import PipelineError
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.state.checkpoint import DEAD_LETTERS, RECEIPTS, Checkpoint, CheckpointState
from kcli.pipeline.state.topic_transactions import OutgoingRecord, TopicTransactions

LATE = "the row is late: the watermark has passed its time"
_LINES_PER_FILE = 10_000
_LONGEST_REASON = 1000
_PARTICULARS = re.compile(r"('[^']*')|\"(?:[^\"\\]|\\.)*\"|(?<![\w-])\d[\d.]*\b")


class DeadLetter(NamedTuple):
    """A row made from several records has no place, and its value is the row as JSON.

    One that `is_final` has been through the query's state, which would take it twice.
    One that `is_retried` is a row that the sink has rejected before.
    One that `is_held` is final, but the checkpoint has its row for a retry.
    """

    topic: str | None
    partition: int | None
    offset: int | None
    key: bytes | None
    value: bytes | None
    reason: str
    timestamp: int | None = None
    is_final: bool = False
    is_retried: bool = False
    is_held: bool = False

    @property
    def place(self) -> tuple[TopicPartition, int] | None:
        if self.topic is None:
            return None
        return TopicPartition(self.topic, self.partition or 0), self.offset or 0


class FiledDeadLetter(NamedTuple):
    """A dead letter of a batch. If it is `kept_in` a topic, its key and value are there."""

    batch: int
    dead_letter: DeadLetter
    kept_in: str


class DeadLetterSpool:
    """A batch's dead letters, on disk until it is known whether the batch goes through."""

    def __init__(self) -> None:
        self._file: Any = None
        self.count = self.late = 0

    def extend(self, dead_letters: Iterable[DeadLetter]) -> None:
        for dead_letter in dead_letters:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.seek(0, 2)
            pickle.dump(dead_letter, self._file)
            self.count += 1
            self.late += dead_letter.reason == LATE

    def __iter__(self) -> Iterator[DeadLetter]:
        if self._file:
            self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self.count))

    def close(self) -> None:
        if self._file:
            self._file.close()


def by_reason(dead_letters: Iterable[DeadLetter]) -> Counter[str]:
    """Reasons that differ only in numbers and quoted values are one, and show those as dots."""
    counts: Counter[str] = Counter()
    names: dict[str, str] = {}
    for dead_letter in dead_letters:
        kind = _PARTICULARS.sub(lambda match: match[1] or "...", dead_letter.reason)
        counts[kind] += 1
        if names.setdefault(kind, dead_letter.reason) != dead_letter.reason:
            names[kind] = kind
    return Counter({names[kind]: count for kind, count in counts.items()})


def with_original_bytes(rejected: Sequence[DeadLetter], kafka: Kafka) -> Iterator[DeadLetter]:
    """Put each rejected row's record in its place, where there is one."""
    wanted = [dead_letter.place for dead_letter in rejected if dead_letter.place]
    records = kafka.records_at(wanted) if wanted else ()
    found = {(TopicPartition(r.topic, r.partition), r.offset): r for r in records}
    for dead_letter in rejected:
        if dead_letter.place and (record := found.get(dead_letter.place)):
            yield dead_letter._replace(
                key=record.key, value=record.value, timestamp=record.timestamp
            )
        else:
            yield dead_letter._replace(is_final=True)


class DeadLetterWriter:
    """Writes to a topic if there is one, and else to files. A batch run again adds nothing."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        kafka: Kafka,
        topic: str,
        transactions: TopicTransactions | None,
    ) -> None:
        self._checkpoint, self._topic, self._transactions = checkpoint, topic, transactions
        self._largest = 0
        if topic:
            kafka.create_if_missing(topic)
            self._largest = kafka.largest_record(topic)
        if not checkpoint.state.has_receipts:
            self._to_files(RECEIPTS, 0, _unreceipted(checkpoint, kafka, topic))
            checkpoint.state.has_receipts = True
            checkpoint.save()
        # A batch that was cut short may have none when it is run again, after a fix.
        unfinished = f"{checkpoint.state.id}-{checkpoint.last_commit() + 1:08}-"
        for folder in (DEAD_LETTERS, RECEIPTS):
            for name in checkpoint.folder.names(folder):
                if name.startswith(unfinished):
                    checkpoint.folder.delete(f"{folder}/{name}")

    def keep(self, batch: int, dead_letters: DeadLetterSpool) -> None:
        if not dead_letters.count:
            return
        if self._topic and self._transactions:
            too_large: list[DeadLetter] = []
            records = self._as_records(dead_letters, too_large)
            self._transactions.write("dead-letters", batch, self._topic, records)
            self._to_files(DEAD_LETTERS, batch, map(as_fields, too_large))
            in_files = set(too_large)
            rest = (
                dead_letter
                for dead_letter in dead_letters
                if not in_files or dead_letter not in in_files
            )
            self._to_files(
                RECEIPTS, batch, (_receipt(dead_letter, self._topic) for dead_letter in rest)
            )
        else:
            self._to_files(DEAD_LETTERS, batch, map(as_fields, dead_letters))

    def _as_records(
        self, dead_letters: Iterable[DeadLetter], too_large: list[DeadLetter]
    ) -> Iterator[OutgoingRecord]:
        for dead_letter in dead_letters:
            facts = _facts(dead_letter).items()
            headers = [
                (f"kcli.{n}", str(value).encode()) for n, value in facts if value is not None
            ]
            size = sum(len(name) + len(value) + 4 for name, value in headers)
            if size + len(dead_letter.key or b"") + len(dead_letter.value or b"") <= self._largest:
                yield OutgoingRecord(dead_letter.key, dead_letter.value, headers)
            else:
                too_large.append(dead_letter)
                where = f"{self._checkpoint.location}/{DEAD_LETTERS}"
                yield OutgoingRecord(None, b"", [*headers, ("kcli.kept.in", where.encode())])

    def _to_files(self, folder: str, batch: int, dead_letters: Iterator[dict[str, object]]) -> None:
        for part in itertools.count():
            lines = [json.dumps(each) for each in itertools.islice(dead_letters, _LINES_PER_FILE)]
            if not lines:
                return
            name = f"{folder}/{self._checkpoint.state.id}-{batch:08}-{part:03}.jsonl"
            self._checkpoint.folder.write(name, "\n".join(lines) + "\n")


def awaiting_retry(checkpoint: Checkpoint, kafka: Kafka, topic: str) -> Iterator[FiledDeadLetter]:
    """The dead letters since the last reset that have not been sent through again, oldest first."""
    state, last = checkpoint.state, checkpoint.last_commit()
    if not state.has_receipts and state.retried_batch < 0:
        yield from (_filed(0, fields) for fields in _unreceipted(checkpoint, kafka, topic))
    files = sorted(
        (int(match[1]), f"{folder}/{name}")
        for folder in (DEAD_LETTERS, RECEIPTS)
        for name in checkpoint.folder.names(folder)
        if (match := re.fullmatch(rf"{state.id}-(\d+)-\d+\.jsonl", name)) and int(match[1]) <= last
    )
    for batch, name in files:
        for number, line in enumerate((checkpoint.folder.read(name) or "").split("\n"), 1):
            try:
                filed = _filed(batch, json.loads(line)) if line.strip() else None
            except (ValueError, KeyError, TypeError, AttributeError):
                problem = f"{checkpoint.location}/{name}:{number}: this is not a dead letter."
                raise PipelineError(problem, hint="Mend the line, or delete it.") from None
            if filed and not _was_retried(filed, state):
                yield filed


def _was_retried(filed: FiledDeadLetter, state: CheckpointState) -> bool:
    if filed.dead_letter.is_held:
        return state.held_batch is not None and filed.batch <= state.held_batch
    if filed.dead_letter.place is None:
        return filed.batch <= state.resent_batch
    return filed.batch <= state.retried_batch and not filed.dead_letter.is_final


def with_payloads(dead_letters: Sequence[FiledDeadLetter], kafka: Kafka) -> list[FiledDeadLetter]:
    """Fetch the keys and values that are in topics. What has expired there stays `kept_in`."""
    wanted = {filed.dead_letter.place for filed in dead_letters if filed.kept_in}
    found = {
        (topic, dead_letter.place): dead_letter
        for topic in {filed.kept_in for filed in dead_letters} - {""}
        for dead_letter in _in_topic(kafka, topic)
        if dead_letter.place in wanted
    }
    return [
        FiledDeadLetter(filed.batch, filed.dead_letter._replace(key=kept.key, value=kept.value), "")
        if (kept := found.get((filed.kept_in, filed.dead_letter.place)))
        else filed
        for filed in dead_letters
    ]


def as_fields(dead_letter: DeadLetter) -> dict[str, object]:
    """A dead letter as its line of JSON has it."""
    fields = _facts(dead_letter)
    for name, data in (("key", dead_letter.key), ("value", dead_letter.value)):
        try:
            fields[name] = None if data is None else data.decode()
        except UnicodeDecodeError:
            fields[f"{name}_base64"] = base64.b64encode(data or b"").decode()
    mark = {"held" if dead_letter.is_held else "final": True} if dead_letter.is_final else {}
    return fields | {"timestamp": dead_letter.timestamp} | mark


def _facts(dead_letter: DeadLetter) -> dict[str, object]:
    place = {
        "topic": dead_letter.topic,
        "partition": dead_letter.partition,
        "offset": dead_letter.offset,
    }
    return {**place, "reason": dead_letter.reason[:_LONGEST_REASON]}


def _receipt(dead_letter: DeadLetter, topic: str) -> dict[str, object]:
    if dead_letter.place is None:
        return as_fields(dead_letter)  # There would be nothing to find it by.
    return as_fields(dead_letter._replace(key=None, value=None)) | {"kept_in": topic}


def _filed(batch: int, fields: Any) -> FiledDeadLetter:
    key, value = (
        base64.b64decode(fields[f"{name}_base64"])
        if f"{name}_base64" in fields
        else (None if fields[name] is None else fields[name].encode())
        for name in ("key", "value")
    )
    place = fields["topic"], fields["partition"], fields["offset"]
    is_held = bool(fields.get("held"))
    is_final = is_held or bool(fields.get("final")) or fields["topic"] is None
    dead_letter = DeadLetter(
        *place, key, value, fields["reason"], fields.get("timestamp"), is_final
    )
    return FiledDeadLetter(batch, dead_letter._replace(is_held=is_held), fields.get("kept_in", ""))


def _in_topic(kafka: Kafka, topic: str) -> Iterator[DeadLetter]:
    described = kafka.admin.topics.find([topic]).values()
    partitions = [TopicPartition(topic, p.partition) for each in described for p in each.partitions]
    for record in kafka.read(kafka.spans(partitions), to_the_end=True):
        facts = {name: (value or b"").decode(errors="replace") for name, value in record.headers}
        partition, offset = facts.get("kcli.partition", ""), facts.get("kcli.offset", "")
        if partition.isdecimal() and offset.isdecimal() and "kcli.kept.in" not in facts:
            place = facts.get("kcli.topic"), int(partition), int(offset)
            yield DeadLetter(*place, record.key, record.value, facts.get("kcli.reason", ""))


def _unreceipted(checkpoint: Checkpoint, kafka: Kafka, topic: str) -> Iterator[dict[str, object]]:
    """Receipts for a checkpoint that has kept none, for the records that it has read."""
    if not topic or checkpoint.last_commit() < 0:
        return
    position, seen = checkpoint.position(), set()
    for dead_letter in _in_topic(kafka, topic):
        if (
            (place := dead_letter.place)
            and place[1] < position.get(place[0], 0)
            and place not in seen
        ):
            seen.add(place)
            yield _receipt(dead_letter, topic)
