"""Raft's voters with a disk and a network that move only when told. Every move checks safety."""

from itertools import count
from random import Random

from kcli.controller.raft.core import MessageType, Raft
from kcli.controller.raft.log import RaftLog
from kcli.protocol.internal.control import Snapshot
from tests.controller.raft.safety import RaftSafety

TIMEOUT_MS = 1000


class Voter:
    """It has a clock of its own, as Raft compares no two."""

    def __init__(self, id):
        self.id, self.now = id, 0
        self.raft = None  # While it is down.
        self.synced, self.disk = [], RaftLog([])
        self.is_stalled = False
        self.saving = None  # A write on its way to the disk, and the messages that wait for it.


class Voters:
    def __init__(self, size, seed=0):
        self.by_id = {id: Voter(id) for id in range(1, size + 1)}
        self.in_flight = []  # Pairs of a receiver's id and a message.
        self.safety = RaftSafety()
        self.checks_disks = True
        self._random, self._serial = Random(seed), count()
        for voter in self:
            self.restart(voter)

    def __iter__(self):
        return iter(self.by_id.values())

    def restart(self, voter):
        log, voter.saving = RaftLog(voter.synced), None
        voter.raft = Raft(voter.id, list(self.by_id), log, TIMEOUT_MS, self._random, voter.now)

    def crash(self, voter):
        voter.raft = voter.saving = None

    def tick(self, voter, elapsed_ms):
        voter.now += elapsed_ms
        voter.raft.tick(voter.now)
        self._advance(voter)

    def time_out(self, voter):
        self.tick(voter, max(0, voter.raft.deadline_ms - voter.now))

    def propose(self, voter):
        voter.raft.propose(b"%d" % next(self._serial), voter.now)
        self._advance(voter)

    def compact(self, voter):
        log, index = voter.raft.log, voter.raft.commit
        log.install(Snapshot(index=index, term=log.term_at(index)))
        self._advance(voter)

    def lose_peer(self, voter, peer):
        voter.raft.peer_lost(peer.id, voter.now)
        self._advance(voter)

    def take(self, is_wanted):
        """Remove messages from the network."""
        taken, left = [], []
        for to, message in self.in_flight:
            (taken if is_wanted(to, message) else left).append((to, message))
        self.in_flight = left
        return taken

    def deliver(self, to, message):
        if (voter := self.by_id[to]).raft:
            voter.raft.step(message, voter.now)
            self._advance(voter)

    def sync(self, voter):
        """Finish the write that a stalled disk holds."""
        (write, waiting), voter.saving = voter.saving, None
        voter.synced.append(write)
        voter.disk = RaftLog(voter.synced)
        voter.raft.saved()
        self._post(waiting)
        self._advance(voter)

    def _advance(self, voter):
        """The caller's side of Raft's contract. Only a leader's entries go before its write."""
        raft = voter.raft
        self._post([each for each in raft.outbox if each[1].kind == MessageType.APPEND])
        raft.outbox = [each for each in raft.outbox if each[1].kind != MessageType.APPEND]
        if not voter.saving:
            write, outbox, raft.outbox = raft.log.take_write(), raft.outbox, []
            if write:
                voter.saving = (write, outbox)
            else:
                self._post(outbox)
        self.safety.check_voter(raft)
        if self.checks_disks:
            self.safety.check_disks([each.disk for each in self])
        if voter.saving and not voter.is_stalled:
            self.sync(voter)

    def _post(self, outbox):
        for to, message in outbox:
            if message.kind == MessageType.VOTE:
                self.safety.check_vote(message.sender, message.term, message.sender)
            elif message.kind == MessageType.VOTE_REPLY and message.granted:
                self.safety.check_vote(message.sender, message.term, to)
        self.in_flight += outbox
