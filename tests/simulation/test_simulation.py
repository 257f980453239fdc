import pytest

from kcli.broker.replication.leadership import Leadership
from kcli.controller.partitions.partition_change import PartitionChange
from kcli.controller.raft.core import Raft
from kcli_storage.directory import opening
from kcli_storage.directory.checkpoint import CheckpointedOffsets
from kcli_storage.log.log import Log
from tests.simulation.scenario import simulate

SEEDS_PER_CASE = 25


@pytest.mark.parametrize("first", range(0, 200, SEEDS_PER_CASE))
def test_the_cluster_keeps_its_promises_through_faults(first):
    faults = [name for seed in range(first, first + SEEDS_PER_CASE) for _, name in simulate(seed)]
    assert {"kill", "pause", "isolate", "storm", "lose_tail", "move"} <= set(faults)
    assert {"lose_replica", "damage_replica"} <= set(faults)


def test_a_seed_replays_the_same_faults():
    assert simulate(1) == simulate(1) != simulate(2)


BUGS = {
    # The leader then finds no divergence, and the follower only cuts what is past its end.
    "no truncation by epoch": (Log, "end_of_epoch", lambda log, epoch: (epoch, log.end_offset)),
    "no wait for followers": (Leadership, "high_watermark", lambda _, log_end: log_end),
    "a lost tail is trusted": (PartitionChange, "distrust", lambda *_: None),
    "a damaged replica is trusted": (
        opening,
        "expectation",
        lambda noted, _: CheckpointedOffsets(noted[0]),
    ),
    "votes for a stale log": (Raft, "_is_up_to_date", lambda *_: True),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug, monkeypatch):
    monkeypatch.setattr(*BUGS[bug])
    with pytest.raises(AssertionError):
        for seed in range(300):
            simulate(seed)
