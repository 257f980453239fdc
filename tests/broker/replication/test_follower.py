"""A follower's rules for what it takes from its leader, and what it cuts (KIP-101, KIP-279)."""

import pytest


def follow(broker, leader_epoch):
    """Make the other broker lead, and return the fetch that it gets."""
    broker.change(leader=2, leader_epoch=leader_epoch)
    return broker.other.fetches[-1]


def test_a_cut_goes_back_to_where_the_shared_epoch_ends_in_either_log(broker):
    broker.append(2)
    broker.change(leader_epoch=2)
    broker.append(2)
    broker.other.answer(follow(broker, 3), diverging_epoch=0, diverging_end=3)
    assert broker.partition.log.end_offset == 2


def test_the_high_watermark_stays_within_the_log(broker):
    broker.append(2)
    fetch = follow(broker, 1)
    broker.other.answer(fetch, high_watermark=5)
    assert broker.partition.high_watermark == 2
    broker.other.answer(fetch, diverging_epoch=0, diverging_end=1)  # After an unclean election.
    assert broker.partition.high_watermark == 1


@pytest.mark.parametrize("stale", [{"leader_epoch": 1}, {"offset": 1}])
def test_an_answer_to_an_earlier_fetch_is_ignored(broker, stale):
    broker.append(2)
    broker.other.answer(follow(broker, 2), diverging_epoch=0, diverging_end=0, **stale)
    assert broker.partition.log.end_offset == 2


def test_a_flush_that_is_due_comes_before_the_next_fetch(broker):
    broker.configure("flush.messages", "1")
    fetch = follow(broker, 1)
    broker.process.hold_disk(100)
    broker.other.answer(fetch, records=Stored(broker.batch()))
    assert (broker.partition.log.end_offset, broker.other.fetches[-1].offset) == (1, 0)
    broker.world.run(100)
    assert broker.other.fetches[-1].offset == 1


class Stored(bytes):
    """A leader's records are a slice of a file."""

    def read(self):
        return bytes(self)
