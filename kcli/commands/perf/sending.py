"""The work of kafka-producer-perf-test. Records are sent, and timed, in small runs."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kcli.client.producer import BulkDelivery, Producer
from kcli.commands.framework.stopping import Stop
from kcli.commands.perf.pacing import Throttle, Watcher
from kcli.commands.perf.payloads import Payloads
from kcli.commands.perf.reports import MEGABYTE, Latencies, Latency, per_second
from kcli.common.errors import KcliError

_RUN_BYTES = 128 * 1024
_RUN_RECORDS = 2000


class Summary(NamedTuple):
    records: int
    bytes: int
    seconds: float
    records_per_sec: float
    mb_per_sec: float
    latency: Latency


class Period:
    """What was acknowledged since a time."""

    def __init__(self, started: float) -> None:
        self.started = self._ended = started
        self._latencies, self._bytes = Latencies(), 0

    def add(self, count: int, size: int, sent_at: float, now: float) -> None:
        self._latencies.add((now - sent_at) * 1000, count)
        self._bytes += size
        self._ended = now

    def summary(self) -> Summary:
        count, seconds = self._latencies.count, self._ended - self.started
        rates = per_second(count, seconds), per_second(self._bytes / MEGABYTE, seconds)
        return Summary(count, self._bytes, seconds, *rates, self._latencies.summary())


class Tally:
    """Adds up the runs as they are settled, and tells `say` at each interval."""

    def __init__(self, warmup: int, interval_s: float, say: Callable[[str], None]) -> None:
        self.warmup, self._interval_s, self._say = warmup, interval_s, say
        self.total, self._window = Period(time.monotonic()), Period(time.monotonic())
        self.steady: Period | None = None
        self.failed = 0
        self.error: KcliError | None = None

    def add(self, delivery: BulkDelivery, first: int, size: int, sent_at: float) -> None:
        now, count = time.monotonic(), delivery.delivered
        self.failed += delivery.failed
        self.error = self.error or delivery.error
        if not count:
            return
        if self.warmup and first >= self.warmup and self.steady is None:
            self.steady = Period(sent_at)
            self._say("In steady state.")
        for period in filter(None, (self.total, self.steady, self._window)):
            period.add(count, size * count // (count + delivery.failed), sent_at, now)
        if now - self._window.started >= self._interval_s:
            window, self._window = self._window.summary(), Period(now)
            self._say(
                f"{window.records} records sent, {window.records_per_sec:.1f} records/sec "
                f"({window.mb_per_sec:.2f} MB/sec), {window.latency.avg_ms:.1f} ms avg latency, "
                f"{window.latency.max_ms:.1f} ms max latency."
            )


class Load(NamedTuple):
    topic: str
    records: int
    rate: float
    payloads: Payloads
    transaction_ms: int | None

    def send(self, producer: Producer, tally: Tally, stop: Stop) -> None:
        """Send until all is sent, a record fails or a signal comes. Closes the producer."""
        run = max(1, min(_RUN_RECORDS, _RUN_BYTES // self.payloads.typical_size))
        sent, commit_at = 0, None
        with Watcher(producer, stop) as watcher:
            if self.transaction_ms is not None:
                producer.init_transactions()
            throttle = Throttle(self.rate, stop)
            while sent < self.records and tally.error is None:
                end = tally.warmup if sent < tally.warmup else self.records
                if not (count := throttle.allow(sent, min(run, end - sent))):
                    break
                keys, values = self.payloads.keys(sent, count), self.payloads.values(sent, count)
                if self.transaction_ms is not None and commit_at is None:
                    producer.begin_transaction()
                    commit_at = time.monotonic() + self.transaction_ms / 1000
                sent_at = time.monotonic()
                delivery = producer.send_many(self.topic, values, keys=keys)
                size = sum(map(len, values))
                watcher.watch(delivery, partial(tally.add, delivery, sent, size, sent_at))
                sent += count
                if commit_at is not None and sent_at >= commit_at:
                    producer.commit_transaction()
                    commit_at = None
            if commit_at is not None:
                producer.commit_transaction()
