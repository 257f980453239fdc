"""Raft with pre-vote and a leader that checks its quorum. It moves on `step` and `tick`.

The caller takes `log.take_write()` and `outbox` together, syncs the write, calls `saved`, and
only then sends those messages.

The words are those of the paper, "In Search of an Understandable Consensus Algorithm". Kafka's
KRaft (KIP-595, with pre-vote from KIP-996) says epoch for term, offset for index and high
watermark for commit index. Its followers fetch, whereas this leader sends.
"""

from enum import Enum, IntEnum
from random import Random
from typing import Any

from kcli.controller.raft.log import NOBODY, RaftLog
from kcli.protocol.internal.control import RaftEntry, RaftMessage

MAX_ENTRIES_PER_MESSAGE = 64
HEARTBEATS_PER_TIMEOUT = 4
# With no leader to disturb, an election is tried after a random wait in this range.
LEADERLESS_WAIT_MS = (30, 200)


class MessageType(IntEnum):
    PRE_VOTE = 0  # `index` is the candidate's last, and `term` the one it would stand in.
    PRE_VOTE_REPLY = 1
    VOTE = 2
    VOTE_REPLY = 3
    APPEND = 4  # `index` precedes the entries.
    APPEND_REPLY = 5  # `index` is the last that matches, or if not granted, the last that may.


class Role(Enum):
    FOLLOWER = "follower"
    PRE_CANDIDATE = "pre-candidate"
    CANDIDATE = "candidate"
    LEADER = "leader"


class VoterProgress:
    """What a leader knows of another voter."""

    def __init__(self, sent: int, now: int) -> None:
        self.sent, self.match = sent, 0
        self.heard_ms = self.caught_up_ms = now
        self.is_lost = False


class Raft:
    def __init__(
        self, id: int, voters: list[int], log: RaftLog, timeout_ms: int, random: Random, now: int
    ) -> None:
        self.id, self.log = id, log
        self.role, self.leader = Role.FOLLOWER, NOBODY
        self.commit = log.snapshot.index
        self.progress: dict[int, VoterProgress] = {}
        self.outbox: list[tuple[int, RaftMessage]] = []
        self._peers = [voter for voter in voters if voter != id]
        self._majority = len(voters) // 2 + 1
        self._timeout_ms, self._random = timeout_ms, random
        self._votes: set[int] = set()
        self._leader_heard_ms = now
        self.deadline_ms: int | None = now  # When `tick` is next due.
        if self._peers:
            self._wait_leaderless(now)

    def tick(self, now: int) -> None:
        if self.deadline_ms is None or now < self.deadline_ms:
            return
        if self.role is not Role.LEADER:
            self._campaign(Role.PRE_CANDIDATE, now)
        elif self._has_quorum(now):
            self._broadcast(now)
        else:
            self._follow(self.log.term, now)

    def propose(self, data: bytes, now: int) -> int:
        """Append an entry as leader, and return its index."""
        assert self.role is Role.LEADER
        self.log.put(self.log.last_index + 1, RaftEntry(term=self.log.term, data=data))
        self._broadcast(now)
        return self.log.last_index

    def saved(self) -> None:
        self.log.saved()
        if self.role is Role.LEADER:
            self._advance_commit()

    def peer_lost(self, peer: int, now: int) -> None:
        """A voter's connection closed. There is no need to wait out its silence."""
        if peer in self.progress:
            self.progress[peer].is_lost = True
        if peer == self.leader or (self.role is Role.LEADER and not self._has_quorum(now)):
            self._follow(self.log.term, now)

    def step(self, message: RaftMessage, now: int) -> None:
        if message.sender not in self._peers:
            return
        if message.kind == MessageType.PRE_VOTE:
            self._on_pre_vote(message, now)
        elif message.kind == MessageType.PRE_VOTE_REPLY and message.granted:
            if self.role is Role.PRE_CANDIDATE and message.term == self.log.term + 1:
                self._count_vote(message.sender, now)
        elif message.term < self.log.term:
            if message.kind == MessageType.APPEND:
                self._send(message.sender, MessageType.APPEND_REPLY)  # Our term deposes it.
        else:
            if message.term > self.log.term:
                self._follow(message.term, now)
            self._step_in_term(message, now)

    def _step_in_term(self, message: RaftMessage, now: int) -> None:
        match message.kind, self.role:
            case MessageType.VOTE, _:
                self._on_vote(message, now)
            case MessageType.VOTE_REPLY, Role.CANDIDATE if message.granted:
                self._count_vote(message.sender, now)
            case MessageType.APPEND, _:
                self._on_append(message, now)
            case MessageType.APPEND_REPLY, Role.LEADER:
                self._on_append_reply(message, now)

    def _send(self, to: int, kind: MessageType, **fields: Any) -> None:
        fields.setdefault("term", self.log.term)
        self.outbox.append((to, RaftMessage(kind=kind, sender=self.id, **fields)))

    # Elections

    def _wait_leaderless(self, now: int) -> None:
        self.deadline_ms = now + self._random.randint(*LEADERLESS_WAIT_MS)

    def _wait_full_timeout(self, now: int) -> None:
        self.deadline_ms = now + self._random.randint(self._timeout_ms, 2 * self._timeout_ms)

    def _follow(self, term: int, now: int) -> None:
        if term > self.log.term:
            self.log.term, self.log.voted_for = term, NOBODY
        self.role, self.leader, self.progress = Role.FOLLOWER, NOBODY, {}
        self._wait_leaderless(now)

    def _campaign(self, role: Role, now: int) -> None:
        self.role, self.leader, self._votes = role, NOBODY, set()
        term = self.log.term + 1
        if role is Role.CANDIDATE:
            self.log.term, self.log.voted_for = term, self.id
            self._wait_full_timeout(now)  # Votes wait on disks.
        else:
            self._wait_leaderless(now)
        kind = MessageType.VOTE if role is Role.CANDIDATE else MessageType.PRE_VOTE
        for peer in self._peers:
            self._send(
                peer, kind, term=term, index=self.log.last_index, index_term=self.log.last_term
            )
        self._count_vote(self.id, now)

    def _count_vote(self, voter: int, now: int) -> None:
        self._votes.add(voter)
        if len(self._votes) < self._majority:
            return
        if self.role is Role.PRE_CANDIDATE:
            self._campaign(Role.CANDIDATE, now)
            return
        self.role, self.leader = Role.LEADER, self.id
        self.progress = {peer: VoterProgress(self.log.last_index, now) for peer in self._peers}
        self.propose(b"", now)  # Earlier terms' entries commit only behind one of our own.

    def _has_quorum(self, now: int) -> bool:
        heard = [p for p in self.progress.values() if now - p.heard_ms < 2 * self._timeout_ms]
        return 1 + sum(not p.is_lost for p in heard) >= self._majority

    def _is_up_to_date(self, candidate: RaftMessage) -> bool:
        return (candidate.index_term, candidate.index) >= (self.log.last_term, self.log.last_index)

    def _on_pre_vote(self, message: RaftMessage, now: int) -> None:
        is_led = self.role is Role.LEADER or (
            self.leader != NOBODY and now - self._leader_heard_ms < self._timeout_ms
        )
        granted = not is_led and message.term > self.log.term and self._is_up_to_date(message)
        term = message.term if granted else self.log.term
        self._send(message.sender, MessageType.PRE_VOTE_REPLY, term=term, granted=granted)

    def _on_vote(self, message: RaftMessage, now: int) -> None:
        granted = self.log.voted_for in (NOBODY, message.sender) and self._is_up_to_date(message)
        if granted:
            self.log.voted_for = message.sender
            self._wait_full_timeout(now)
        self._send(message.sender, MessageType.VOTE_REPLY, granted=granted)

    # Replication

    def _broadcast(self, now: int) -> None:
        for peer in self._peers:
            self._replicate(peer)
        interval_ms = self._timeout_ms // HEARTBEATS_PER_TIMEOUT
        self.deadline_ms = now + max(1, interval_ms) if self._peers else None

    def _replicate(self, peer: int) -> None:
        progress, log = self.progress[peer], self.log
        snapshot = log.snapshot if progress.sent < log.snapshot.index else None
        after = max(progress.sent, log.snapshot.index)
        entries = log.between(after, after + MAX_ENTRIES_PER_MESSAGE)
        progress.sent = after + len(entries)
        self._send(
            peer,
            MessageType.APPEND,
            index=after,
            index_term=log.term_at(after),
            snapshot=snapshot,
            entries=entries,
            commit=self.commit,
        )

    def _on_append(self, message: RaftMessage, now: int) -> None:
        assert self.role is not Role.LEADER, "two leaders in one term"
        self.role, self.leader, self._leader_heard_ms = Role.FOLLOWER, message.sender, now
        self._wait_full_timeout(now)
        log = self.log
        if message.snapshot is not None and message.snapshot.index > self.commit:
            log.install(message.snapshot)
            self.commit = message.snapshot.index
        if message.index > self.commit and log.term_at(message.index) != message.index_term:
            self._send(message.sender, MessageType.APPEND_REPLY, index=self.commit)
            return
        for index, entry in enumerate(message.entries, message.index + 1):
            if index > self.commit and log.term_at(index) != entry.term:
                log.put(index, entry)
        matched = message.index + len(message.entries)
        self.commit = max(self.commit, min(message.commit, matched))
        self._send(message.sender, MessageType.APPEND_REPLY, index=matched, granted=True)

    def _on_append_reply(self, message: RaftMessage, now: int) -> None:
        progress = self.progress[message.sender]
        progress.heard_ms, progress.is_lost = now, False
        if message.granted:
            progress.match = max(progress.match, message.index)
            self._advance_commit()
        else:
            progress.sent = message.index
            progress.match = min(progress.match, message.index)
        if progress.match == self.log.last_index:
            progress.caught_up_ms = now
        if progress.sent < self.log.last_index:
            self._replicate(message.sender)

    def _advance_commit(self) -> None:
        matches = [self.log.saved_index, *(p.match for p in self.progress.values())]
        index = sorted(matches)[-self._majority]
        if index > self.commit and self.log.term_at(index) == self.log.term:
            self.commit = index
