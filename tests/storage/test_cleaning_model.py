"""Seeded histories, cleaned while they are written, read, copied, truncated and killed."""

import os
import random
import shutil
from itertools import count
from pathlib import Path

import pytest

from kcli_storage.cleaner import compaction
from kcli_storage.log import retention
from kcli_storage.records.batch import TRANSACTIONAL, read_header, split_batches
from kcli_storage.records.codec import Record, decode_records, encode_batch
from kcli_storage.records.markers import read_marker
from tests.storage.support import KEY, NOW, TOPIC_ID, Store, altered, batch, contents, finish

SETTINGS = {"compact": True, "segment_bytes": 700, "delete_retention_ms": 20, "min_dirty_ratio": 0}
FILES = {".log", ".index", ".timeindex", ".summary", ".metadata", ".bounds", ".start", ".tmp"}


@pytest.fixture(autouse=True)
def no_flushes(monkeypatch):
    """A kill cannot tell, and they would take most of the time."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


class Writer:
    """Writes at random, and keeps the records that a `read_committed` reader may see."""

    def __init__(self, seed):
        self.rng, self.now = random.Random(seed), NOW
        self.committed, self.open = {}, {}

    def write(self, log):
        rng, self.now = self.rng, self.now + 1
        producer_id = rng.choice([-1, 1, 2, 3])
        known = log.producer(producer_id)
        if producer_id in self.open and rng.random() < 0.6:
            self.end(log, producer_id, rng.random() < 0.5)
            return
        records = [
            Record(
                log.end_offset + place,
                self.now - rng.randrange(5),
                b"%d" % rng.randrange(15),
                None if rng.random() < 0.2 else rng.randbytes(rng.randrange(30)),
            )
            for place in range(rng.randint(1, 4))
        ]
        data = encode_batch(
            records,
            codec=rng.choice([0, 0, 1]),
            producer_id=producer_id,
            producer_epoch=known.producer_epoch if known else 0,
            base_sequence=known.last_sequence + 1 if known else 0,
        )
        if producer_id >= 2:
            data = altered(data, attributes=read_header(data).attributes | TRANSACTIONAL)
            self.open.setdefault(producer_id, []).extend(records)
        else:
            self.committed |= {record.offset: record for record in records}
        log.append(data, (self.now - NOW) // 100, self.now)

    def end(self, log, producer_id, committed):
        epoch = log.producer(producer_id).producer_epoch + self.rng.randrange(2)
        log.append_marker(producer_id, epoch, committed, 0, log.latest_epoch, self.now)
        records = self.open.pop(producer_id)
        self.committed |= {record.offset: record for record in records if committed}

    def settle(self, log):
        for producer_id in list(self.open):
            self.end(log, producer_id, True)
        log.roll()

    def check(self, log):
        """The log holds only what was committed, and every key's last value."""
        start, stable = log.start_offset, log.stable_offset(log.end_offset)
        seen = read_committed(log, self.rng.choice([1, 300, 10_000]))
        assert [self.committed.get(record.offset) for record in seen] == seen
        written = [self.committed[at] for at in sorted(self.committed) if start <= at < stable]
        assert table(seen) == table(written)
        return seen


def table(records):
    latest = {record.key: record for record in records}
    return {key: record for key, record in latest.items() if record.value is not None}


def read_committed(log, max_bytes):
    """Fetch and filter as Kafka's consumer does."""
    seen, offset, stable = [], log.start_offset, log.stable_offset(log.end_offset)
    while piece := log.read(offset, max_bytes, stable, True):
        listed, aborting = set(log.aborted(offset, piece.end_offset)), set()
        for header, data in split_batches(piece.read()):
            begun = {each for each in listed if each[1] <= header.last_offset}
            listed, aborting = listed - begun, aborting | {producer for producer, _ in begun}
            if header.is_control:
                if not read_marker(data).committed:
                    aborting.discard(header.producer_id)
            elif not (header.is_transactional and header.producer_id in aborting):
                seen += [record for record in decode_records(data) if record.offset >= offset]
            offset = header.end_offset
    assert offset == stable
    return seen


def compacting(log, now, max_slots=1000):
    below = compaction.due_below(log, log.stable_offset(log.end_offset), now)
    if below is not None:
        yield from compaction.compact(log, below, now, Path.unlink, max_slots)


def dropping(log, now):
    below = retention.expired_below(log, log.end_offset, now)
    return retention.drop_segments(log, below, Path.unlink)


def prepared(store, seed):
    """A log that has been compacted once, and is due again."""
    writer = Writer(seed)
    for _ in range(2):
        finish(compacting(store.log, writer.now))
        for _ in range(20):
            writer.write(store.log)
        writer.settle(store.log)
    return writer


@pytest.mark.parametrize("seed", range(8))
def test_a_log_reads_the_same_however_it_is_cleaned(new_store, seed):
    store, writer = new_store(**SETTINGS), Writer(seed)
    rng, log, work = writer.rng, store.log, iter(())
    for _ in range(250):
        writer.write(log)
        for _ in range(rng.randrange(40)):
            if job := next(work, None):
                job()
        chance = rng.random()
        if chance < 0.03:
            known = sorted(log.producers())
            log = store.restart(clean=rng.random() < 0.5)
            finish(work)
            assert sorted(log.producers()) == known
        elif chance < 0.04:
            log.advance_start(rng.randint(0, log.stable_offset(log.end_offset)))
            finish(dropping(log, writer.now))
        elif chance < 0.05:
            log.advance_start(rng.randint(0, log.stable_offset(log.end_offset)))
        elif chance < 0.15:
            finish(work)
            work = compacting(log, writer.now, rng.choice([12, 1000]))
        elif chance < 0.5:
            writer.check(log)
    finish(work)
    writer.settle(log)
    for later in (0, 100, 200):
        finish(compacting(log, writer.now + later))
    seen = writer.check(log)
    assert seen == sorted(table(seen).values())
    assert {path.suffix for path in log.path.iterdir()} <= FILES
    follower = new_store().log
    follower.restart_at(log.start_offset)
    follower.append_replicated(contents(log))
    assert (writer.check(follower), follower.end_offset) == (seen, log.end_offset)


def kills(steps, folder, copies, monkeypatch):
    """Do the work, and copy the files as a kill would leave them before each change."""
    taken = []

    def copy():
        taken.append(shutil.copytree(folder, copies / str(len(taken))))

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink", "pwritev", "fsync"):
            real = getattr(os, name)
            patch.setattr(os, name, lambda *given, real=real: (copy(), real(*given))[1])
        finish(steps())
    return taken


@pytest.mark.parametrize(
    ("cut", "offset"), [("truncate", 6), ("restart_at", 1), ("restart_at", 50)]
)
def test_a_kill_during_a_cut_is_no_damage(new_store, cut, offset, tmp_path, monkeypatch):
    store = new_store(segment_bytes=200)
    for _ in range(12):
        store.log.append(batch(), 0, NOW)
    finish(retention.drop_segments(store.log, 4, Path.unlink))
    log = store.restart()

    def work():
        yield getattr(log, cut)(offset)

    copies = kills(work, store.path, tmp_path / "kills", monkeypatch)
    assert len(copies) > 10
    for copy in copies:
        survivor = Store(copy)
        assert len(list(survivor.log.batches(survivor.log.start_offset))) == (
            survivor.log.end_offset - survivor.log.start_offset
        )
        survivor.stop(clean=False)


@pytest.mark.parametrize("work", [compacting, dropping])
def test_a_kill_at_any_step_loses_nothing(new_store, work, tmp_path, monkeypatch):
    store = new_store(**SETTINGS | {"index_interval_bytes": 100, "retention_bytes": 0})
    writer = prepared(store, seed=1)
    store.log.flush_job()()
    store.directory.checkpoint_job({})()
    expected = (store.log.end_offset, store.log.producers())
    writer.now += 100
    copies = kills(lambda: work(store.log, writer.now), store.path, tmp_path / "kills", monkeypatch)
    assert len(copies) > 20
    for copy in copies:
        survivor = Store(copy, **SETTINGS)
        assert (survivor.log.end_offset, survivor.log.producers()) == expected
        assert {path.suffix for path in survivor.log.path.iterdir()} <= FILES
        writer.check(survivor.log)
        finish(work(survivor.log, writer.now))
        writer.check(survivor.restart(clean=False))
        survivor.stop(clean=False)


def truncate(store, writer):
    offset = store.log.segments[-2].base_offset
    store.log.truncate(offset)
    expected = contents(store.log)
    return lambda log: (log.end_offset, contents(log)) == (offset, expected)


def recreate(store, writer):
    store.directory.delete_log(store.log)()
    store.directory.create_log(*KEY, TOPIC_ID, store.config)
    return lambda log: [path.name for path in log.path.iterdir()] == ["partition.metadata"]


def retain(store, writer):
    offset = store.log.segments[1].base_offset
    finish(retention.drop_segments(store.log, offset, Path.unlink))
    return lambda log: log.start_offset == offset and writer.check(log)


def delete_records(store, writer):
    """The start passes all that was to be compacted, and no segment has gone yet."""
    for _ in range(5):
        writer.write(store.log)
    writer.settle(store.log)
    offset = store.log.end_offset
    store.log.advance_start(offset)
    return lambda log: (log.start_offset, log.end_offset) == (offset, offset)


@pytest.mark.parametrize("interruption", [truncate, recreate, retain, delete_records])
def test_compaction_gives_way_at_each_of_its_jobs(new_store, interruption, tmp_path):
    for stop_at in count():
        store = new_store(**SETTINGS)
        writer = prepared(store, seed=2)
        work = compacting(store.log, writer.now + 100)
        jobs = filter(None, work)
        for _ in range(stop_at):
            next(jobs)()
        if next(jobs, None) is None:
            break
        holds = interruption(store, writer)
        killed = Store(shutil.copytree(store.path, tmp_path / f"killed-{stop_at}"))
        finish(work)
        assert holds(killed.log)
        assert holds(store.restart())
        killed.stop(clean=False)
    assert stop_at > 8


def test_a_slice_outlasts_the_segment_that_compaction_replaces(new_store):
    store = new_store(capacity=2, **SETTINGS)
    writer = prepared(store, seed=3)
    piece = store.log.read(0, 10_000, store.log.end_offset, True)
    before = piece.read()
    finish(compacting(store.log, writer.now))
    assert piece.read() == before != contents(store.log)[: len(before)]
