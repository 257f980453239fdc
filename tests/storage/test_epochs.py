"""The table of leader epochs is bounded by the records that are left."""

from kcli_storage.cleaner import compaction
from kcli_storage.log import retention
from kcli_storage.segment.summary import read_summary
from kcli_storage.state.epochs import RECENT
from tests.storage.support import NOW, batch, finish, segment_files, values

ELECTIONS = 300


def state_bytes(store):
    store.restart()
    return len(read_summary(segment_files(store.log)[-1]).state)


def compact(log, **options):
    log.roll()
    finish(compaction.compact(log, log.end_offset, NOW, lambda path: path.unlink(), **options))


def test_epochs_go_with_retention(new_store):
    store = new_store(segment_bytes=500)
    for epoch in range(ELECTIONS):
        store.log.append(batch(), epoch, NOW)
        finish(retention.drop_segments(store.log, epoch - 10, lambda path: path.unlink()))
    assert state_bytes(store) < 500
    log = store.log
    kept = range(log.start_offset, ELECTIONS)
    assert [log.epoch_at(offset) for offset in kept] == [*kept]
    # A reader that is at the start has not diverged, and one that claims more of its epoch has.
    assert log.end_of_epoch(log.start_offset - 1) == (log.start_offset - 1, log.start_offset)
    assert log.end_of_epoch(3)[1] <= log.start_offset


def test_epochs_go_with_deleted_records(new_store):
    store = new_store()
    for epoch in range(ELECTIONS):
        store.log.append(batch(), epoch, NOW)
    store.log.advance_start(ELECTIONS - 1)
    assert state_bytes(store) < 100


def test_epochs_go_with_compaction_once_every_replica_is_in_sync(new_store):
    store = new_store()
    for epoch in range(ELECTIONS):
        store.log.append(batch(b"%d" % epoch, key=b"rare" if epoch == 7 else b"k"), epoch, NOW)
    compact(log := store.log)
    assert len(list(log.batches(0))) == ELECTIONS
    log.append(batch(b"last"), ELECTIONS - 1, NOW)
    compact(log, is_in_sync=True)
    assert values(log) == [b"7", b"last"]
    left = [7, *range(ELECTIONS - RECENT, ELECTIONS)]
    assert sorted({header.leader_epoch for header, _ in log.batches(0)}) == left
    assert [log.epoch_at(offset) for offset in left] == left
    log.append(batch(), ELECTIONS - 1, NOW)
    assert state_bytes(store) < 100 + 12 * len(left)
