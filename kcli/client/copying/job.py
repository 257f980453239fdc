"""Move the records, in rounds. Each round is written to the ledger before it is sent."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from typing import NamedTuple, Self

from kcli.client.admin import Admin
from kcli.client.admin.configs import Config
from kcli.client.admin.retention import expired_before_ms
from kcli.client.admin.topics import TopicDescription
from kcli.client.consumer import Consumer
from kcli.client.copying.doubts import not_arrived, settled_ends
from kcli.client.copying.ledger import Doubt, Ledger, Pass
from kcli.client.copying.topics import create_like
from kcli.client.errors import ClientWarning
from kcli.client.producer import Delivery, Producer
from kcli.client.records import ConsumerRecord
from kcli.client.sharing import share_properties
from kcli.client.spans import ALL_TIME, Landmarks, Offsets, Scan, Window
from kcli.client.types import TopicPartition, name_some
from kcli.errors import KcliError
from kcli.protocol.errors import ErrorCode, KafkaError

_ROUND_RECORDS = 20_000
_LARGEST = str(64 * 1024 * 1024)
_READING = {"auto.offset.reset": "earliest", "allow.auto.create.topics": "false"}
_SENDING_DEFAULTS = {
    "compression.type": "lz4",
    "max.request.size": _LARGEST,
    "buffer.memory": _LARGEST,
    "internal.refusal.timeout.ms": "5000",
}
_SENDING = {"acks": "all", "enable.idempotence": "true"}


class Copied(NamedTuple):
    """`records` is what this run has sent. `resumed` says that it went on from an earlier run."""

    topic: str
    to_topic: str
    partitions: int
    records: int
    created: bool
    resumed: bool
    complete: bool


class _Side:
    """The clients of one cluster."""

    def __init__(self, properties: Mapping[str, str], isolation: str, stack: ExitStack) -> None:
        self.shares = share_properties({"client.id": "kcli-copy", **properties})
        reading = self.shares.consumer | _READING | {"isolation.level": isolation}
        self.admin = stack.enter_context(Admin(self.shares.admin))
        self.consumer = stack.enter_context(Consumer(reading))
        self.landmarks = stack.enter_context(closing(Landmarks(reading)))

    def topic(self, name: str) -> TopicDescription | None:
        return self.admin.topics.find([name]).get(name)

    def settings(self, name: str) -> dict[str, Config]:
        return self.admin.configs.describe("topic", [name]).get(name, {})

    def read(self, starts: Offsets, ends: Offsets) -> Iterator[ConsumerRecord]:
        scan = Scan(self.consumer, starts, ends)
        while not scan.finished:
            for batch in scan.poll():
                yield from batch.records()


class Copy:
    """Copies committed records, each to the partition of the same number, with its timestamp.

        with Copy({"bootstrap.servers": "a:9092"}, {"bootstrap.servers": "b:9092"}) as copy:
            copy.topic("orders")

    A record that an earlier run on this machine has copied is not copied again, however that
    run ended. Warnings are ClientWarnings.
    """

    def __init__(self, source: Mapping[str, str], target: Mapping[str, str]) -> None:
        with ExitStack() as stack:
            self._source = _Side(source, "read_committed", stack)
            self._target = _Side(target, "read_uncommitted", stack)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def source_topics(self) -> dict[str, TopicDescription]:
        return self._source.admin.topics.find()

    def topic(
        self,
        name: str,
        *,
        to_topic: str | None = None,
        window: Window = ALL_TIME,
        append: bool = False,
        replication_factor: int | None = None,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> Copied:
        """Copy up to where the topic ends now. Progress is counted in offsets.

        A target that has records from elsewhere is refused, unless `append` is given.
        """
        source, target, to_topic = self._source, self._target, to_topic or name
        if (model := source.topic(name)) is None:
            message = f"The source has no topic {name!r}"
            raise KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)
        if model.internal and to_topic == name:
            hint = "To keep its records, name an ordinary topic with --to-topic."
            raise KcliError(f"Topic {name!r} is internal: each cluster has its own.", hint=hint)
        origin = (source.admin.cluster.describe().id, name)
        destination = (target.admin.cluster.describe().id, to_topic)
        existing = target.topic(to_topic)
        if existing is not None and (origin, model.id) == (destination, existing.id):
            hint = "Name another cluster, or another topic with --to-topic."
            raise KcliError(f"Topic {name!r} would be copied onto itself.", hint=hint)
        if existing is None:
            create_like(target.admin, to_topic, model, source.settings(name), replication_factor)
        if (made := existing or target.topic(to_topic)) is None:
            raise KcliError(f"Topic {to_topic!r} was created, but the target does not show it yet.")
        with ExitStack() as stack:
            ledger = Ledger(to_topic, (*origin, model.id, *destination, made.id))
            stack.callback(ledger.close)
            if existing is None:
                ledger.forget()  # Before Kafka 2.8, no id tells it from a deleted namesake.
            resumed = bool(ledger.passes)
            if existing is not None:
                self._check_fit(model, existing, may_have_records=append or resumed)
                if replication_factor not in (None, kept := len(existing.partitions[0].replicas)):
                    _warn(f"Topic {to_topic!r} exists, and keeps its replication factor of {kept}.")
            producer = Producer(_SENDING_DEFAULTS | target.shares.producer | _SENDING)
            stack.callback(producer.close, 0)
            run = _Run(source, target, producer, ledger, model, to_topic)
            run.clear_doubts()
            complete = run.copy(window, on_progress, should_stop)
        counts = len(model.partitions), run.records
        return Copied(name, to_topic, *counts, existing is None, resumed, complete)

    def _check_fit(
        self, model: TopicDescription, existing: TopicDescription, *, may_have_records: bool
    ) -> None:
        name, landmarks = existing.name, self._target.landmarks
        if not may_have_records:
            ends = landmarks.ends(_partitions(name, len(existing.partitions)))
            if landmarks.starts(ends) != ends:
                raise KcliError(
                    f"The target's topic {name!r} has records that this copy did not put there.",
                    hint="Add to them with --append, or name another topic with --to-topic.",
                )
        wanted, found = len(model.partitions), len(existing.partitions)
        if found < wanted:
            self._target.admin.topics.grow({name: wanted})
            _warn(f"Topic {name!r} was grown from {found} to the source's {wanted} partitions.")
        elif found > wanted:
            _warn(f"Topic {name!r} has {found} partitions, and the source fills only {wanted}.")


class _Run:
    """One run on one topic."""

    def __init__(
        self,
        source: _Side,
        target: _Side,
        producer: Producer,
        ledger: Ledger,
        model: TopicDescription,
        to_topic: str,
    ) -> None:
        self.records = 0
        self._source, self._target, self._producer, self._ledger = source, target, producer, ledger
        self._topic, self._to_topic, self._count = model.name, to_topic, len(model.partitions)
        configs = target.settings(to_topic)
        settings = {key: config.value for key, config in configs.items()}
        self._compacted = "compact" in (settings.get("cleanup.policy") or "")
        self._keeps_timestamps = settings.get("message.timestamp.type") != "LogAppendTime"
        if not self._keeps_timestamps:
            _warn(f"Topic {to_topic!r} has LogAppendTime, so the copies get new timestamps.")
        self._expired_before_ms = expired_before_ms(configs)
        self._target_ends: dict[int, int] = {}

    def clear_doubts(self) -> None:
        """Finish the round that an earlier run was cut short in."""
        ledger, target = self._ledger, self._target
        if not (doubts := ledger.doubts):
            return
        *earlier, last = ledger.passes
        starts = {TopicPartition(self._topic, p): last.ends[p] for p in doubts}
        untils = {TopicPartition(self._topic, p): doubt.until for p, doubt in doubts.items()}
        sent = _wanted(list(self._source.read(starts, untils)), last.window, earlier)
        landed = {TopicPartition(self._to_topic, p): d.target_start for p, d in doubts.items()}
        found = target.read(landed, settled_ends(target.shares.admin, target.landmarks, landed))
        traits = {"compacted": self._compacted, "keeps_timestamps": self._keeps_timestamps}
        self._send(not_arrived(sent, found, **traits))
        last.ends.update({p: doubt.until for p, doubt in doubts.items()})
        ledger.doubts = {}
        ledger.save()

    def copy(
        self, window: Window, report: Callable[[int, int], None], should_stop: Callable[[], bool]
    ) -> bool:
        ledger = self._ledger
        window = self._carried_over(window)
        ends = self._source.landmarks.ends(_partitions(self._topic, self._count))
        starts = self._starts(window, ends)
        latest = Pass(window, {p.partition: start for p, start in starts.items()})
        ledger.begin(latest)
        earlier = ledger.passes[:-1]
        target_ends = self._target.landmarks.ends(_partitions(self._to_topic, self._count))
        self._target_ends = {p.partition: end for p, end in target_ends.items()}
        scan, first = Scan(self._source.consumer, starts, ends), sum(starts.values())
        while not (scan.finished or should_stop()):
            polled = [record for batch in scan.poll(_ROUND_RECORDS) for record in batch.records()]
            reached = {p.partition: position for p, position in scan.positions.items()}
            if records := _wanted(polled, window, earlier):
                moved = {record.partition for record in records}
                ledger.doubts = {p: Doubt(reached[p], self._target_ends[p]) for p in moved}
                ledger.save()
                self._send(records)
                ledger.doubts = {}
            latest.ends.update(reached)
            report(sum(reached.values()) - first, sum(ends.values()) - first)
        ledger.interrupted = not scan.finished
        ledger.save()
        return scan.finished

    def _carried_over(self, window: Window) -> Window:
        """Keep an interrupted run's start: "an hour ago" is later now than it was then."""
        from_ms = self._ledger.passes[-1].window.from_ms if self._ledger.interrupted else None
        if from_ms is None or window.from_ms is None or window.from_ms <= from_ms:
            return window
        start = datetime.fromtimestamp(from_ms / 1000, UTC).isoformat(timespec="seconds")
        _warn(f"The copy of {self._topic!r} goes on with its interrupted run's start, {start}.")
        return window._replace(from_ms=from_ms)

    def _starts(self, window: Window, ends: Offsets) -> Offsets:
        """Skip what the window leaves out, and what earlier passes are known to have copied."""
        landmarks = self._source.landmarks
        starts = landmarks.starts(ends, window.from_ms)
        if (passes := self._ledger.passes) and window.from_ms is None:
            reached = passes[-1].ends
            if lost := [
                p for p, start in starts.items() if reached.get(p.partition, start) < start
            ]:
                _warn(f"The source has deleted records of {name_some(lost)} that were not copied.")
        for done in (p for p in self._ledger.passes if p.starts_by(window)):
            whole = done.lasts_through(window)
            limits = ends if whole else landmarks.starts(ends, done.window.until_ms)
            for p, limit in limits.items():
                starts[p] = max(starts[p], min(limit, done.ends.get(p.partition, 0)))
        return starts

    def _send(self, records: list[ConsumerRecord]) -> None:
        send, topic = self._producer.send, self._to_topic
        deliveries = [
            send(topic, value, key=key, headers=headers, partition=p, timestamp=_known(timestamp))
            for _, p, _, timestamp, _, key, value, headers, _ in records
        ]
        self._producer.flush()
        lasts: dict[int, Delivery] = {}
        for record, delivery in zip(records, deliveries, strict=True):
            if (error := delivery.error) is not None:
                place = f"offset {record.offset} of {record.topic}-{record.partition}"
                hint = "Put that right, and run the same copy again: it goes on from here."
                raise KcliError(f"Cannot copy {place}: {error}", hint=hint) from error
            lasts[record.partition] = delivery
        for partition, delivery in lasts.items():
            # A retry that the broker knew for a double may be answered with no offset.
            end = self._target_ends.get(partition, 0)
            self._target_ends[partition] = max(end, delivery.result().offset + 1)
        self.records += len(records)
        if records and 0 <= records[0].timestamp < self._expired_before_ms:
            self._expired_before_ms = 0
            _warn(
                f"Some records are older than retention.ms of {topic!r}, so will soon be deleted."
            )


def _wanted(
    records: list[ConsumerRecord], window: Window, earlier: list[Pass]
) -> list[ConsumerRecord]:
    if window != ALL_TIME:
        records = [r for r in records if window.has(r.timestamp)]
    for done in earlier:
        records = [r for r in records if not done.has(r.partition, r.offset, r.timestamp)]
    return records


def _partitions(topic: str, count: int) -> list[TopicPartition]:
    return [TopicPartition(topic, index) for index in range(count)]


def _known(timestamp: int) -> int | None:
    return timestamp if timestamp >= 0 else None


def _warn(message: str) -> None:
    warnings.warn(message, ClientWarning, stacklevel=1)
