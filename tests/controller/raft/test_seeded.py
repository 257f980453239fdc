"""Raft alone, under moves drawn from a seed. It meets far more elections than a whole cluster."""

from random import Random

import pytest

from kcli.controller.raft import core
from kcli.controller.raft.core import Role
from tests.controller.raft.voters import Voters

MOVES = 400
HEALING_TICKS, TICK_MS = 200, 100


def play(seed, monkeypatch):
    random = Random(seed)
    monkeypatch.setattr(core, "MAX_ENTRIES_PER_MESSAGE", random.choice([1, 2, 64]))
    voters = Voters(random.choice([3, 3, 4, 5]), seed)
    try:
        for _ in range(MOVES):
            _move(voters, random.choice(list(voters)), random)
        _heal(voters)
    except AssertionError as error:
        error.add_note(f"seed {seed}")
        raise


def _move(voters, voter, random):
    raft, draw = voter.raft, random.random()
    if draw < 0.6 and voters.in_flight:
        _carry(voters, random)
    elif not raft:
        voters.restart(voter)
    elif voter.saving and draw < 0.8:
        voters.sync(voter)
    elif draw < 0.8:
        voters.time_out(voter)
    elif draw < 0.88 and raft.role is Role.LEADER:
        voters.propose(voter)
    elif draw < 0.92:
        voters.lose_peer(voter, random.choice([each for each in voters if each is not voter]))
    elif draw < 0.95:
        voter.is_stalled = not voter.is_stalled
    elif draw < 0.96:
        voters.compact(voter)
    else:
        voters.crash(voter)


def _carry(voters, random):
    """Recent messages mostly arrive. The rest come late, twice or never."""
    flying = voters.in_flight
    for _ in range(random.randint(1, 4)):
        if flying:
            place = max(0, len(flying) - 1 - int(random.expovariate(0.5)))
            to, message = flying[place] if random.random() < 0.05 else flying.pop(place)
            if random.random() < 0.85:
                voters.deliver(to, message)


def _heal(voters):
    for voter in voters:
        voter.is_stalled = False
        if not voter.raft:
            voters.restart(voter)
        elif voter.saving:
            voters.sync(voter)
    for _ in range(HEALING_TICKS):
        for voter in voters:
            voters.tick(voter, TICK_MS)
            while voters.in_flight:
                voters.deliver(*voters.in_flight.pop(0))
        ends = {end for each in voters for end in (each.raft.commit, each.raft.log.last_index)}
        if len(ends) == 1 and any(each.raft.role is Role.LEADER for each in voters):
            return
    raise AssertionError("the voters never agree")


@pytest.mark.parametrize("first", [0, 50])
def test_raft_is_safe_under_any_moves_and_agrees_once_they_end(first, monkeypatch):
    for seed in range(first, first + 50):
        play(seed, monkeypatch)
