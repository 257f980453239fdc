"""Proposals for a reassignment."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from kcli.common.topic_partition import TopicPartition
from kcli.operations.reassignment.placement import propose


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(1, 40), st.integers(1, 3), st.integers(1, 3), st.integers(1, 3), st.randoms())
def test_proposals_are_even_and_span_racks(partitions, factor, rack_count, per_rack, random):
    racks = {broker: f"r{broker % rack_count}" for broker in range(rack_count * per_rack)}
    factor = min(factor, len(racks))
    current = {TopicPartition("t", i): random.sample(range(9), factor) for i in range(partitions)}
    proposal = propose(current, racks)
    leads = Counter(replicas[0] for replicas in proposal.values())
    holds = Counter(broker for replicas in proposal.values() for broker in replicas)
    assert max(leads.values()) - min(leads[broker] for broker in racks) <= 1
    assert max(holds.values()) - min(holds[broker] for broker in racks) <= 2
    for replicas in proposal.values():
        assert len(set(replicas)) == factor
        assert len({racks[broker] for broker in replicas}) == min(factor, rack_count)
