"""tests/mutants/simulation.txt has the bugs that these seeds are known to catch."""

import pytest

from tests.simulation.scenario import simulate

SEEDS_PER_CASE = 25


@pytest.mark.parametrize("first", range(0, 200, SEEDS_PER_CASE))
def test_the_cluster_keeps_its_promises_through_faults(first):
    faults = [name for seed in range(first, first + SEEDS_PER_CASE) for _, name in simulate(seed)]
    assert {"kill", "pause", "isolate", "storm", "lose_tail", "move"} <= set(faults)
    assert {"lose_replica", "damage_replica", "topple"} <= set(faults)


def test_a_seed_replays_the_same_faults():
    assert simulate(1) == simulate(1) != simulate(2)
