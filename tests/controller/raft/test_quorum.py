"""A controller around its Raft: what waits for the disk, and what waits for a commit."""

from types import SimpleNamespace

from kcli.common.pending import Pending
from kcli.config.node import NodeConfig
from kcli.controller.node import ControllerNode
from kcli.controller.quorum import DISK_RETRY_MS
from kcli.controller.raft.core import LEADERLESS_WAIT_MS, MessageType, Role
from kcli.metadata.records import ClusterRecord, encode_records
from kcli.protocol.errors import ErrorCode
from kcli.protocol.internal.control import (
    AlterIsrRequest,
    FetchMetadataRequest,
    RaftEntry,
    RaftMessage,
    RegisterRequest,
)
from tests.simulation.world import Process, World

PEER = SimpleNamespace(is_open=False)
CLUSTER_ID = "ours"
NAMING = RaftEntry(
    term=1, data=encode_records([ClusterRecord(cluster_id=CLUSTER_ID, file_min_isr=1)])
)


class Controller:
    """Voter 1 of three. The test plays its disk and voter 2."""

    def __init__(self, settings=None):
        self.world, self.sent, self.syncs, self.is_stalled = World(0), [], [], False
        voters = ",".join(f"{each}@node{each}:9092" for each in (1, 2, 3))
        config = {"node.id": 1, "process.roles": "controller", "controller.quorum.voters": voters}
        config |= {"listeners": "CONTROLLER://node1:9092"} | (settings or {})
        self._process = Process(self.world, 1)
        self.node = ControllerNode(
            NodeConfig(config), self._process, self.world.random, self, self._send, CLUSTER_ID
        )
        self.raft, self.image = self.node.quorum.raft, self.node.quorum.image

    def load(self):
        return []

    def save(self, write):
        if not self.is_stalled:
            return self._process.in_thread(lambda: None)
        self.syncs.append(Pending())
        return self.syncs[-1]

    def hear(self, kind, term, **fields):
        self.node.receive(RaftMessage(kind=kind, term=term, **{"sender": 2} | fields), PEER)
        self.world.run(10)

    def ask(self, request):
        reply = self.node.request(request, PEER)
        self.world.run(10)
        return reply

    def win(self):
        assert self.world.run(LEADERLESS_WAIT_MS[1], lambda: self.raft.role is Role.PRE_CANDIDATE)
        self.hear(MessageType.PRE_VOTE_REPLY, 1, granted=True)
        self.hear(MessageType.VOTE_REPLY, 1, granted=True)

    def acknowledge(self):
        self.hear(MessageType.APPEND_REPLY, 1, granted=True, index=self.raft.log.last_index)

    def _send(self, to, message):
        self.sent.append((to, message.kind))


def active_controller():
    controller = Controller()
    controller.win()
    while controller.raft.commit < controller.raft.log.last_index:
        controller.acknowledge()
    return controller


def registration(incarnation=b"a", **fields):
    return RegisterRequest(cluster_id=None, broker_id=-1, incarnation=incarnation * 16, **fields)


def test_each_answer_waits_for_the_write_that_it_speaks_of():
    controller = Controller()
    controller.is_stalled = True
    controller.hear(MessageType.VOTE, 1)
    controller.hear(MessageType.APPEND, 1, entries=[NAMING])
    assert controller.sent == []
    controller.syncs[0].resolve(None)
    assert controller.sent == [(2, MessageType.VOTE_REPLY)]
    controller.syncs[1].resolve(None)
    assert controller.sent == [(2, MessageType.VOTE_REPLY), (2, MessageType.APPEND_REPLY)]


def test_a_write_that_fails_is_tried_again_before_anything_is_answered():
    controller = Controller()
    controller.is_stalled = True
    controller.hear(MessageType.APPEND, 1, entries=[NAMING])
    controller.syncs[0].resolve(OSError("full"))
    controller.world.run(DISK_RETRY_MS)
    assert controller.sent == []
    controller.syncs[1].resolve(None)
    assert controller.sent == [(2, MessageType.APPEND_REPLY)]


def test_only_committed_entries_are_replayed():
    controller = Controller()
    controller.hear(MessageType.APPEND, 1, entries=[NAMING])
    assert controller.image.offset == 0
    controller.hear(MessageType.APPEND, 1, index=1, index_term=1, commit=1)
    assert controller.image.cluster.cluster_id == CLUSTER_ID


def test_a_snapshot_has_the_term_of_its_last_entry():
    controller = Controller({"metadata.log.max.record.bytes.between.snapshots": 1})
    controller.hear(MessageType.APPEND, 5, entries=[NAMING], commit=1)
    assert (controller.raft.log.snapshot.index, controller.raft.log.snapshot.term) == (1, 1)


def test_strangers_are_ignored():
    controller = Controller()
    controller.hear(MessageType.APPEND, 1, entries=[NAMING], commit=1)
    controller.hear(MessageType.VOTE, 2, cluster_id="theirs")
    controller.hear(MessageType.VOTE, 2, sender=4)
    assert controller.raft.log.term == 1


def test_a_leader_is_active_only_once_an_entry_of_its_own_is_committed():
    controller = Controller()
    controller.win()
    assert controller.raft.role is Role.LEADER and not controller.node.active
    controller.acknowledge()
    assert controller.node.active


def test_a_decision_is_answered_after_its_commit_and_the_next_is_made_on_its_result():
    controller = active_controller()
    first, second = controller.ask(registration(b"a")), controller.ask(registration(b"b"))
    assert not first.done
    controller.acknowledge()
    assert first.done and not second.done
    controller.acknowledge()
    assert first.value.broker_id != second.value.broker_id


def test_decisions_that_queue_up_are_made_one_at_a_time():
    controller = active_controller()
    before = controller.raft.log.last_index
    for incarnation in (b"a", b"b"):
        controller.node.request(registration(incarnation), PEER)
    controller.world.run(10)
    assert controller.raft.log.last_index == before + 1


def test_brokers_are_fed_only_what_is_committed():
    controller = active_controller()
    committed = controller.raft.commit
    controller.ask(registration())
    reply = controller.ask(FetchMetadataRequest(cluster_id=CLUSTER_ID, offset=committed - 1))
    assert (reply.value.offset, len(reply.value.entries)) == (committed, 1)


def test_a_controller_that_is_deposed_and_does_not_know_it_refuses_no_broker():
    controller = active_controller()
    reply = controller.ask(registration(metadata_offset=99))
    controller.hear(MessageType.APPEND_REPLY, 2)
    assert reply.value.error_code == ErrorCode.NOT_CONTROLLER


def test_a_broker_that_knows_a_newer_controller_is_not_served():
    reply = active_controller().ask(AlterIsrRequest(controller_epoch=2))
    assert reply.value.error_code == ErrorCode.STALE_CONTROLLER_EPOCH
