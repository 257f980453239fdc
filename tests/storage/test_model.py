"""A log against a list of batches, through random appends, truncations, flushes and restarts."""

import logging
import random
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate

import pytest

from kcli_storage.log import flush
from kcli_storage.records.batch import read_header
from kcli_storage.segment import files
from tests.storage.support import (
    NOW,
    altered,
    batch,
    contents,
    independently_decoded,
    segment_files,
)


class Model:
    def __init__(self, store, rng, pool):
        self.store, self.rng, self.pool = store, rng, pool
        self.start = self.epoch = 0
        self.clock = 1000
        self.batches = []  # Header, bytes and records of each.
        self.waiting, self.running = [], []

    @property
    def log(self):
        return self.store.log

    @property
    def end(self):
        return self.batches[-1][0].end_offset if self.batches else self.start

    def of_producer(self, producer):
        return [each for each in self.batches if each[0].producer_id == producer]

    def append(self):
        rng = self.rng
        self.epoch += rng.choice([0] * 9 + [1, 2])
        self.clock += rng.choice([0, 0, 5])
        producer = rng.choice([-1, 1, 2, 3])
        earlier = self.of_producer(producer)
        sequence = sum(header.record_count for header, _, _ in earlier)
        payloads = [
            rng.randbytes(rng.choice([5] * 20 + [300, 5000])) for _ in range(rng.randint(1, 3))
        ]
        times = [self.clock + rng.randint(-15, 15) for _ in payloads]
        data = batch(*payloads, at=times, producer=(producer, 0, sequence), codec=rng.randrange(5))
        stored = altered(data, base_offset=self.end, leader_epoch=self.epoch)
        if rng.random() < 0.3:
            self.log.append_replicated(stored)
        else:
            assert self.log.append(data, self.epoch, NOW).base_offset == self.end
        self.batches.append((read_header(stored), stored, independently_decoded(stored)))

    def retry(self):
        if recent := self.of_producer(self.rng.randint(1, 3))[-5:]:
            header, data, _ = self.rng.choice(recent)
            expected = (header.base_offset, header.end_offset, -1, True)
            assert self.log.append(data, self.epoch, NOW) == expected

    def truncate(self):
        offset = max(self.start, self.end - int(self.rng.expovariate(0.04)))
        self.log.truncate(offset)
        self.batches = [each for each in self.batches if each[0].end_offset <= offset]

    def restart_at(self):
        self.start, self.batches = self.rng.randrange(self.end + 50), []
        self.log.restart_at(self.start)

    def plan_flush(self):
        self.waiting.append(self.log.flush_job())

    def run_flush(self):
        if self.waiting:
            job = self.waiting.pop(self.rng.randrange(len(self.waiting)))
            self.running.append(self.pool.submit(job))

    def flush(self):
        self.log.flush_job()()
        assert self.log.flushed_offset == self.end

    def reopen(self):
        self.store.stop(clean=self.rng.random() < 0.5)
        for path in sorted(self.log.path.iterdir()):
            if path.suffix in (".index", ".timeindex", ".summary") and self.rng.random() < 0.1:
                path.write_bytes(path.read_bytes()[: self.rng.randrange(30)])
        self.store.open()

    def read(self):
        rng = self.rng
        offset, below = rng.randint(self.start, self.end), rng.randint(self.start, self.end + 9)
        max_bytes, at_least_one = rng.choice([0, 100, 700, 10**6]), rng.random() < 0.5
        piece = self.log.read(offset, max_bytes, below, at_least_one)
        bases = [int(path.stem) for path in segment_files(self.log)]
        below = min([below, *(base for base in bases if base > offset)])
        wanted = [data for header, data, _ in self.batches if offset < header.end_offset <= below]
        fitting = sum(size <= max_bytes for size in accumulate(map(len, wanted)))
        assert (piece and piece.read()) == (b"".join(wanted[: max(fitting, at_least_one)]) or None)

    def find(self):
        below = self.rng.choice([self.start, *(each[0].end_offset for each in self.batches)])
        records = [
            (record.offset, record.timestamp, header.leader_epoch)
            for header, _, records in self.batches
            for record in records
            if record.offset < below
        ]
        time = self.rng.randint(980, self.clock + 20)
        assert self.log.find_time(time, below) == next((r for r in records if r[1] >= time), None)
        assert self.log.find_max_timestamp(below) == max(records, key=lambda r: r[1], default=None)

    def check(self):
        log, headers = self.log, [header for header, _, _ in self.batches]
        assert (log.start_offset, log.end_offset) == (self.start, self.end)
        assert log.flushed_offset <= self.end
        assert log.latest_epoch == (headers[-1].leader_epoch if headers else -1)
        epoch = self.rng.randint(0, self.epoch)
        assert log.end_of_epoch(epoch) == (
            max((h.leader_epoch for h in headers if h.leader_epoch <= epoch), default=epoch),
            next((h.base_offset for h in headers if h.leader_epoch > epoch), self.end),
        )


STEPS = {
    Model.append: 500,
    Model.read: 200,
    Model.find: 100,
    Model.retry: 60,
    Model.plan_flush: 15,
    Model.run_flush: 15,
    Model.flush: 8,
    Model.truncate: 15,
    Model.reopen: 15,
    Model.restart_at: 1,
}


@pytest.mark.parametrize("seed", range(20))
def test_a_log_behaves_as_a_list(new_store, monkeypatch, caplog, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(files, "WRITES_BEFORE_MAPPING", rng.choice([0, 3, 256]))
    monkeypatch.setattr(flush, "SUMMARY_INTERVAL_BYTES", rng.choice([1, 5000, 10**9]))
    store = new_store(
        capacity=rng.choice([1, 4, 64]),
        segment_bytes=rng.choice([16_000, 10**6]),
        segment_ms=rng.choice([30, 10**6]),
        index_interval_bytes=rng.choice([0, 400, 4096]),
        producer_expiration_ms=2**62,
    )
    with ThreadPoolExecutor(2) as pool:
        model = Model(store, rng, pool)
        for step in rng.choices(list(STEPS), list(STEPS.values()), k=700):
            step(model)
            model.check()
        for job in model.running:
            job.result()
    expected = b"".join(data for _, data, _ in model.batches)
    assert contents(store.restart()) == expected
    assert b"".join(path.read_bytes() for path in segment_files(store.log)) == expected
    assert [each.message for each in caplog.records if each.levelno >= logging.ERROR] == []
