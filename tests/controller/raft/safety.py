"""Raft's guarantees (figure 3 of the paper), checked on the voters' memory and on their disks."""

from kcli.controller.raft.core import Role
from kcli.controller.raft.log import NOBODY


def holds(log, index, term):
    """A snapshot is made of committed entries, so it holds any that it covers."""
    return index < log.snapshot.index or log.term_at(index) == term


class RaftSafety:
    def __init__(self):
        self.committed = {}  # Index to entry.
        self._newest = None  # The last committed index, its term, and the term that committed it.
        self._leaders, self._votes, self._checked = {}, {}, {}

    def check_voter(self, raft):
        log, checked = raft.log, self._checked.get(raft, 0)
        assert checked <= raft.commit <= log.last_index, f"{raft.id} has a wrong commit index"
        after = max(checked, log.snapshot.index)
        for index, entry in enumerate(log.between(after, raft.commit), after + 1):
            assert self.committed.setdefault(index, entry) == entry, f"logs differ at {index}"
            if not self._newest or index > self._newest[0]:
                self._newest = (index, entry.term, log.term)
        self._checked[raft] = raft.commit
        if raft.role is Role.LEADER:
            assert self._leaders.setdefault(log.term, raft.id) == raft.id, "two leaders in a term"
            if self._newest and log.term >= self._newest[2]:
                assert holds(log, *self._newest[:2]), f"leader {raft.id} lacks a committed entry"

    def check_vote(self, voter, term, candidate):
        if candidate != NOBODY:
            assert self._votes.setdefault((voter, term), candidate) == candidate, "two votes"

    def check_disks(self, logs):
        """If all lost power now, no voter that lacks a committed entry could be elected."""
        if not self._newest:
            return
        index, term, _ = self._newest
        ends = sorted((log.last_term, log.last_index) for log in logs)
        for log in logs:
            could_win = (log.last_term, log.last_index) >= ends[len(logs) // 2]
            assert holds(log, index, term) or not could_win, f"entry {index} could be lost"
