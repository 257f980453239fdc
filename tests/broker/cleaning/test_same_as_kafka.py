"""The same batches, compacted by kcli and by Apache Kafka."""

import random
import time

import pytest

from tests.broker.cleaning.support import COMPACTED, DELETE_HORIZON
from tests.support.tools import wait_for
from tests.support.wire.batches import CODECS, T0, batch, header_of, records, split
from tests.support.wire.broker import Broker

pytestmark = pytest.mark.slow


def compacted(broker):
    """Each batch that has records left, and the first offsets of those that have none."""
    rng, now = random.Random(1), int(time.time() * 1000)
    topic = broker.create(configs={"segment.ms": 30_000})
    producer_id = broker.new_producer_id()
    broker.append(topic, batch(b"first", key=b"first"))
    broker.append(topic, batch(b"gone", key=b"0", producer=(producer_id, 0, 0)))
    for number in range(60):
        text = b"%d " % number * 50
        values = [text, rng.choice([text, None])]
        key, times = b"%d" % rng.randrange(12), [T0 + rng.randrange(99) for _ in values]
        codec, headers = rng.choice(CODECS), [("h", b"%d" % number)]
        broker.append(
            topic, batch(*values, key=key, timestamps=times, codec=codec, headers=headers)
        )
    broker.append(topic, batch(b"rolls the segment", key=b"0", timestamps=[now]))
    for name, value in COMPACTED.items():
        broker.alter_config(topic, name, str(value))
    wait_for(lambda: len(broker.values(topic)) < 20, timeout=90)
    kept, empty = [], []
    for data in split(broker.fetch(topic).records):
        header = header_of(data)
        if header.count:
            seen = [(r.offset, r.timestamp, r.key, r.value, r.headers) for r in records(data)]
            kept.append((header.base_offset, header.attributes, header.max_timestamp, seen))
        else:
            empty.append((header.base_offset, header.attributes, header.base_sequence))
    return kept, empty


def test_compaction_keeps_the_same_batches(eager, apache):
    with Broker(apache) as theirs:
        expected = compacted(theirs)
    assert compacted(eager) == expected
    assert any(attributes & DELETE_HORIZON for _, attributes, _, _ in expected[0])
    assert expected[1] == [(1, 0, 0)]
