"""A leader counts itself by `saved_index`, which must never cover an entry that the disk lacks."""

from kcli.controller.raft.log import NOBODY, RaftLog, Write
from kcli.protocol.internal.control import RaftEntry, Snapshot


def saved_log(*terms):
    entries = [RaftEntry(term=term, data=b"") for term in terms]
    return RaftLog([Write(term=terms[-1], voted_for=NOBODY, first_index=1, entries=entries)])


def test_an_entry_that_replaces_a_saved_one_is_not_saved():
    log = saved_log(1, 1, 1)
    log.put(2, RaftEntry(term=2, data=b""))
    assert log.saved_index == 1


def test_a_sync_does_not_cover_an_entry_that_was_replaced_meanwhile():
    log = saved_log(1)
    log.put(2, RaftEntry(term=1, data=b""))
    log.take_write()
    log.put(2, RaftEntry(term=2, data=b""))
    log.saved()
    assert log.saved_index == 1
    assert log.take_write().entries == [RaftEntry(term=2, data=b"")]


def test_nothing_is_saved_of_a_log_that_a_snapshot_has_replaced():
    log = saved_log(1, 1, 1)
    log.install(Snapshot(index=2, term=2))
    assert log.saved_index == 0


def test_a_vote_in_a_term_that_is_already_saved_is_written():
    log = saved_log(1)
    assert log.take_write() is None
    log.voted_for = 2
    assert log.take_write().voted_for == 2
