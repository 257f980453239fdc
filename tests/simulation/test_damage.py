"""Each kind of file, damaged in each way: every record is served, or the failure is loud."""

import errno
import logging
import os
import shutil
import sys
from contextlib import ExitStack, closing, contextmanager
from random import Random
from unittest import mock

import pytest

from kcli.broker.logs import NOTE_NEW_LOGS_MS
from kcli.common.pending import start
from kcli.metadata.records import NO_LEADER
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages import fetch
from kcli.protocol.messages.create_topics import (
    CreatableTopic,
    CreatableTopicConfig,
    CreateTopicsRequest,
)
from kcli.protocol.messages.delete_topics import DeleteTopicsRequest
from kcli.protocol.messages.find_coordinator import FindCoordinatorRequest
from kcli.protocol.messages.init_producer_id import InitProducerIdRequest
from kcli.protocol.transaction_records import TRANSACTIONS_TOPIC
from kcli_storage.errors import DirectoryError
from kcli_storage.log import flush
from kcli_storage.records.batch import split_batches
from kcli_storage.records.codec import decode_records
from tests.simulation.clients import Client
from tests.simulation.cluster import Cluster
from tests.simulation.world import World
from tests.storage.damages import WAYS, changed, removed

SEED = os.environ.get("TEST_DAMAGE_SEED", "0")
TOPIC, START, END, PER_SEGMENT = "orders", 7, 23, 5
RECORDS = {offset: b"record-%02d" % offset for offset in range(START, END)}
FIRST, MIDDLE, LAST = (f"{TOPIC}-0/{base:020}" for base in (5, 10, 20))
SEGMENTS = [f"{FIRST}.log", f"{MIDDLE}.log", f"{LAST}.log"]
FOLDER = f"{TOPIC}-0"
FILES = [
    *SEGMENTS,
    *(f"{stem}.summary" for stem in (FIRST, MIDDLE, LAST)),
    f"{MIDDLE}.index",
    f"{MIDDLE}.timeindex",
    f"{FIRST}.start",
    f"{FOLDER}/partition.metadata",
    f"{FOLDER}/log.bounds",
    FOLDER,
    "meta.properties",
    "offsets.checkpoint",
    "standing.properties",
    ".clean-stop",
    ".boot-id",
]
SETTINGS = {"log.retention.check.interval.ms": 500, "min.insync.replicas": 1}


class Run:
    """A simulated cluster on the files in `folder`, and a client of it."""

    def __init__(self, folder, brokers, metadata=()):
        self.world = World(len(metadata))  # So that no run repeats the last one's incarnations.
        self.cluster = Cluster(self.world, folder, brokers, 1, SETTINGS, metadata)
        self.client, self.close = Client(self.cluster), self.cluster.close
        self.wait(lambda: all(each.is_serving for each in self.cluster.brokers()))

    def wait(self, condition):
        assert self.world.run(20_000, condition)

    def finish(self, coroutine):
        finished = start(coroutine)
        self.wait(lambda: finished.done)
        return finished.value

    @property
    def state(self):
        return self.cluster.controllers()[0].node.quorum.image.topics.partition(TOPIC, 0)

    def fill(self):
        size = len(self.client.batch_of(RECORDS[START]))
        settings = {"internal.segment.bytes": PER_SEGMENT * size, "index.interval.bytes": size}
        topic = CreatableTopic(
            name=TOPIC,
            num_partitions=1,
            replication_factor=len(self.cluster.broker_ids),
            configs=[CreatableTopicConfig(name=k, value=str(v)) for k, v in settings.items()],
        )
        self.finish(self.client.ask_any(CreateTopicsRequest(topics=[topic])))
        for offset in range(END):
            assert self.produce(b"record-%02d" % offset) == offset
        self.cluster.processes[self.state.leader].broker.replicas.led(TOPIC, 0).delete_before(START)
        self.world.run(3000)

    def produce(self, value):
        result = self.finish(self.client.produce(TOPIC, 0, self.client.batch_of(value), -1))
        assert not result.error_code
        return result.base_offset

    def read(self):
        """What a consumer that checks no CRC gets, or None if the partition is offline."""
        found, offset = {}, START
        for _ in range(60):
            wanted = fetch.FetchPartition(partition=0, fetch_offset=offset, partition_max_bytes=200)
            topics = [fetch.FetchTopic(topic=TOPIC, partitions=[wanted])]
            request = fetch.FetchRequest(max_wait_ms=0, min_bytes=0, topics=topics)
            reply = self.finish(self.client.ask_leader(TOPIC, 0, request, 12))
            result = reply and reply.responses[0].partitions[0]
            if result and result.error_code == ErrorCode.OFFSET_OUT_OF_RANGE:
                offset += 1
            elif result and len(result.records):
                for header, batch in split_batches(result.records.read()):
                    found |= {each.offset: each.value for each in decode_records(batch)}
                    offset = header.end_offset
            elif offset >= END:
                return found
            else:
                self.world.run(50)
        assert self.state.leader == NO_LEADER, f"it ends at offset {offset}"
        return None

    def replicas(self):
        self.wait(lambda: len(self.state.isr) == len(self.state.replicas))
        logs = (each.directory.logs[TOPIC, 0] for each in self.cluster.brokers())
        batches = ([batch for _, batch in log.batches(log.start_offset)] for log in logs)
        return [
            {
                r.offset: r.value
                for batch in each
                for r in decode_records(batch)
                if r.offset >= START
            }
            for each in batches
        ]


@pytest.fixture(scope="module", autouse=True)
def _quick_small_files():
    with (
        mock.patch("os.fsync", lambda _: None),
        mock.patch.object(flush, "MIN_SUMMARISED_BYTES", 1),
    ):
        yield


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """By the number of brokers and the way they ended: their files, metadata and leader."""
    made = {}
    for brokers, ending in [(1, "stop"), (1, "kill"), (3, "stop"), (3, "kill"), (3, "in turn")]:
        folder = tmp_path_factory.mktemp("original")
        run = Run(folder, brokers)
        run.fill()
        leader = run.state.leader
        for process in sorted(run.cluster.brokers(), key=lambda each: each.node_id == leader):
            if ending == "in turn":  # This leaves the leader alone in the ISR.
                handed_over = process.broker.lifecycle.hand_over()
                run.wait(lambda: handed_over.done)  # noqa: B023
            process.kill() if ending == "kill" else process.stop()
        made[brokers, ending] = folder, run.cluster.metadata(), leader
    return made


@pytest.fixture
def damaged(originals, tmp_path):
    """Start a copy of a cluster, after `harm` has had the leader's directory."""
    with ExitStack() as runs:

        def started(brokers, ending, harm):
            runs.close()
            original, metadata, leader = originals[brokers, ending]
            shutil.rmtree(tmp_path / "copy", ignore_errors=True)
            shutil.copytree(original, tmp_path / "copy")
            harm(tmp_path / "copy" / str(leader))
            return runs.enter_context(closing(Run(tmp_path / "copy", brokers, metadata)))

        yield started


def harms(name, ending):
    if ending == "kill" and name in (".clean-stop", f"{LAST}.summary"):
        return []
    ways = [removed] if name == FOLDER else WAYS
    random = Random(f"{name} {ending} {SEED}")
    return [lambda folder, way=way: way(folder / name, random) for way in ways]


@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.parametrize("name", FILES)
def test_one_broker_serves_every_record_or_stops_by_name(damaged, caplog, name, ending):
    caplog.set_level(logging.ERROR)
    for harm in harms(name, ending):
        caplog.clear()
        try:
            run = damaged(1, ending, harm)
        except DirectoryError as error:
            assert f"{name} is damaged" in str(error)
            continue
        if (found := run.read()) is None:
            assert name in (*SEGMENTS, FOLDER)
            assert f"{FOLDER} is damaged" in caplog.text
            assert "--election-type unclean --topic orders --partition 0" in caplog.text
            run.finish(run.client.elect_unclean())
            found = run.read()
            lost = RECORDS.keys() - found.keys()
            assert found.items() <= RECORDS.items()
            assert name == FOLDER or lost <= set(range(int(name[-24:-4]), END)[:PER_SEGMENT])
            assert not lost or "has lost its records at offsets" in caplog.text
        else:
            assert found == RECORDS
            assert run.replicas() == [RECORDS]
            assert run.cluster.brokers()[0].directory.logs[TOPIC, 0].start_offset == START
        assert run.produce(b"next") == END


@pytest.mark.parametrize(
    "ending",
    ["stop", *(pytest.param(each, marks=pytest.mark.slow) for each in ("kill", "in turn"))],
)
@pytest.mark.parametrize("name", FILES)
def test_replicas_mend_the_leader(damaged, name, ending):
    for harm in harms(name, ending):
        try:
            run = damaged(3, ending, harm)
        except DirectoryError:
            assert name == "meta.properties"
            continue
        assert run.read() == RECORDS
        assert run.replicas() == [RECORDS] * 3
        assert run.state.damaged == []


@pytest.mark.parametrize("name", [SEGMENTS[1], SEGMENTS[2]])
def test_a_change_in_a_header_costs_one_batch_at_most(damaged, name):
    def flip(folder):
        data = bytearray((folder / name).read_bytes())
        data[position] ^= 1
        (folder / name).write_bytes(data)

    size = len(Client(mock.Mock(world=World(0))).batch_of(RECORDS[START]))
    for position in (batch * size + at for batch in (0, 2) for at in (0, 7, 11, 12, 15, 16, 40)):
        run = damaged(1, "stop", flip)
        if (found := run.read()) is None:
            run.finish(run.client.elect_unclean())
            found = run.read()
        assert found.items() <= RECORDS.items()
        # The offset and the epoch are outside the CRC, and the neighbours tell what they were.
        assert len(found) == len(RECORDS) - (position % size in (11, 16, 40))


def test_a_stopped_partition_stays_so_until_its_file_is_restored(damaged, originals, tmp_path):
    run = damaged(1, "stop", lambda folder: changed(folder / SEGMENTS[1], Random(1)))
    for ending in ("stop", "kill", "stop"):
        assert run.read() is None
        getattr(run.cluster.brokers()[0], ending)()
        run.cluster.start(1)
    run.cluster.brokers()[0].stop()
    shutil.copy(originals[1, "stop"][0] / "1" / SEGMENTS[1], tmp_path / "copy/1" / SEGMENTS[1])
    run.cluster.start(1)
    assert run.read() == RECORDS


def test_a_folder_that_is_removed_after_a_kill_is_missed_however_new(tmp_path):
    with closing(Run(tmp_path, 1)) as run:
        topic = CreatableTopic(name=TOPIC, num_partitions=1, replication_factor=1)
        run.finish(run.client.ask_any(CreateTopicsRequest(topics=[topic])))
        run.world.run(NOTE_NEW_LOGS_MS + 10)
        run.produce(b"acknowledged")
        run.cluster.brokers()[0].kill()
        removed(tmp_path / "1" / FOLDER, None)
        run.cluster.start(1)
        run.wait(lambda: run.state.damaged == [1])


def test_a_lost_disk_stops_the_only_replica(damaged):
    run = damaged(1, "stop", shutil.rmtree)
    assert run.read() is None


def test_a_replica_that_is_behind_does_not_replace_a_damaged_one(damaged):
    run = damaged(3, "in turn", lambda _: None)
    leader = run.cluster.processes[run.state.leader]
    followers = [each for each in run.cluster.brokers() if each is not leader]
    for each in followers:
        each.stop()
    run.wait(lambda: len(run.state.isr) == 1)
    run.produce(b"only here")
    leader.stop()
    removed(leader.path / SEGMENTS[1], None)
    for each in (leader, *followers):
        run.cluster.start(each.node_id)
    assert run.read() is None


def test_the_lost_disk_of_the_last_one_in_sync_stops_its_partition(damaged):
    run = damaged(3, "in turn", shutil.rmtree)
    assert run.read() is None  # Nothing tells that the others have all that it had.
    run.finish(run.client.elect_unclean())
    assert run.read() == RECORDS
    assert run.replicas() == [RECORDS] * 3


def test_a_leader_that_is_restored_from_a_backup_is_refilled(damaged, originals):
    run = damaged(3, "stop", lambda _: None)
    backups, _, leader = originals[3, "stop"]
    assert (run.state.leader, run.produce(b"later")) == (leader, END)
    for process in run.cluster.brokers():
        process.stop()
    shutil.rmtree(path := run.cluster.processes[leader].path)
    shutil.copytree(backups / str(leader), path)
    for node in run.cluster.broker_ids:
        run.cluster.start(node)
    run.wait(lambda: all(each.is_serving for each in run.cluster.brokers()))
    assert run.replicas() == [RECORDS | {END: b"later"}] * 3


def test_a_kill_while_a_topic_is_made_again_is_no_damage(damaged, caplog):
    run = damaged(1, "stop", lambda _: None)
    run.finish(run.client.ask_any(DeleteTopicsRequest(topic_names=[TOPIC]), 5))
    topic = CreatableTopic(name=TOPIC, num_partitions=1, replication_factor=1)
    run.finish(run.client.ask_any(CreateTopicsRequest(topics=[topic])))
    (broker,) = run.cluster.brokers()
    broker.kill()
    removed(broker.path / FOLDER / "partition.metadata", None)  # It had only made the folder.
    run.cluster.start(1)
    run.world.run(3000)
    assert (run.state.leader, run.state.damaged) == (1, [])
    assert run.produce(b"first") == 0
    assert "damaged" not in caplog.text


def test_replicas_that_have_as_much_replace_the_last_one_in_sync(damaged):
    run = damaged(3, "in turn", lambda folder: removed(folder / FOLDER, None))
    assert run.read() == RECORDS
    assert run.replicas() == [RECORDS] * 3


def test_when_every_replica_is_damaged_the_fullest_goes_on(damaged):
    def harm(leader):
        for folder in leader.parent.iterdir():
            removed(folder / (FOLDER if folder == leader else SEGMENTS[1]), None)

    run = damaged(3, "stop", harm)
    assert run.read() is None
    run.finish(run.client.elect_unclean())
    left = {offset: value for offset, value in RECORDS.items() if offset not in range(10, 15)}
    assert run.read() == left
    assert run.replicas() == [left] * 3


def test_a_log_that_a_passing_fault_closed_is_opened_again(damaged):
    run = damaged(1, "stop", lambda _: None)
    partition = run.cluster.brokers()[0].broker.replicas.led(TOPIC, 0)
    with mock.patch("kcli_storage.log.swap.retire", side_effect=OSError(errno.EMFILE, "Too many")):
        partition.delete_before(12)
        run.wait(lambda: partition.log.closed)
    assert run.read() == {offset: RECORDS[offset] for offset in range(12, END)}
    assert run.produce(b"next") == END


@contextmanager
def unloadable(name):
    """Its import fails as it does with no descriptor free. Yields the list of the attempts."""
    attempts = []

    class Finder:
        def find_spec(self, wanted, path=None, target=None):
            if wanted == name:
                attempts.append(wanted)
                raise OSError(errno.EMFILE, "Too many open files")

    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(sys.modules, name, raising=False)
        patch.setattr(sys, "meta_path", [Finder(), *sys.meta_path])
        yield attempts


def test_a_salvage_whose_code_cannot_be_loaded_can_be_asked_for_again(damaged):
    run = damaged(1, "stop", lambda folder: removed(folder / SEGMENTS[1], None))
    assert run.read() is None
    with unloadable("kcli_storage.directory.salvage") as attempts:
        run.finish(run.client.elect_unclean())
        run.wait(lambda: attempts and run.state.leader == NO_LEADER)
    run.finish(run.client.elect_unclean())
    assert run.read() == {at: value for at, value in RECORDS.items() if at not in range(10, 15)}


def test_a_transaction_coordinator_waits_until_its_code_can_be_loaded(damaged):
    run = damaged(1, "stop", lambda _: None)
    with unloadable("kcli.broker.transactions.service") as attempts:
        run.finish(run.client.ask_any(FindCoordinatorRequest(key="x", key_type=1), 3))
        run.wait(lambda: len(attempts) > 2)
        assert run.produce(b"meanwhile") == END
        assert len(attempts) < 20
    run.world.run(2000)
    request = InitProducerIdRequest(transactional_id="x", transaction_timeout_ms=5000)
    assert not run.finish(run.client.ask_leader(TRANSACTIONS_TOPIC, 0, request, 2)).error_code


def test_a_deleted_topic_takes_its_damaged_log_along(damaged, tmp_path):
    run = damaged(1, "stop", lambda folder: removed(folder / SEGMENTS[1], None))
    run.finish(run.client.ask_any(DeleteTopicsRequest(topic_names=[TOPIC]), 5))
    run.world.run(100)
    assert list(tmp_path.glob("copy/1/orders*")) == []
    run.fill()
    assert run.read() == RECORDS
