from collections import Counter

import pytest

from kcli.controller.partitions.placement import Placer
from kcli.metadata.image import MetadataImage
from kcli.metadata.records import BrokerRecord
from kcli.protocol.errors import KafkaError


def image_of(racks, down=()):
    image = MetadataImage()
    for broker, rack in enumerate(racks, 1):
        image.brokers[broker] = BrokerRecord(id=broker, rack=rack, fenced=broker in down)
    return image


def spread(brokers, count):
    held = Counter(brokers)
    return max(held.values()) - min(held[broker] for broker in range(1, count + 1))


@pytest.mark.parametrize("brokers", range(1, 8))
def test_leaders_and_replicas_are_even(brokers):
    for partitions in range(1, 30):
        for copies in range(1, brokers + 1):
            placed = Placer(image_of([None] * brokers)).place(partitions, copies)
            assert [len(set(replicas)) for replicas in placed] == [copies] * partitions
            assert spread([replicas[0] for replicas in placed], brokers) <= 1
            assert spread([broker for replicas in placed for broker in replicas], brokers) <= 1


@pytest.mark.parametrize("racks", ["aabbcc", "abab", "aaab", "abcc"])
def test_a_partition_spans_as_many_racks_as_it_can(racks):
    for copies in (2, 3):
        placed = Placer(image_of(racks)).place(4 * len(racks), copies)
        for replicas in placed:
            assert len({racks[broker - 1] for broker in replicas}) == min(copies, len(set(racks)))
        assert spread([replicas[0] for replicas in placed], len(racks)) == 0


def test_small_topics_take_turns_to_lead():
    placer = Placer(image_of([None] * 3))
    assert Counter(placer.place(1, 2)[0][0] for _ in range(6)) == {1: 2, 2: 2, 3: 2}


def test_a_broker_that_is_down_is_used_last_and_never_leads():
    placer = Placer(image_of([None] * 3, down=[2]))
    assert all(2 not in replicas for replicas in placer.place(6, 2))
    assert all(replicas[-1] == 2 for replicas in placer.place(6, 3))
    with pytest.raises(KafkaError, match=r"has 3 \(2 running\)"):
        placer.place(1, 4)
