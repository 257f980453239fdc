"""`produce --input json` creates no topic on which its keys hash elsewhere."""

import random
import zlib

import pytest

from kcli.client.producer.partitioner import partition_for
from kcli.operations.transfer.key_placement import KeyPlacement
from tests.operations.support import json_lines, keyed_records, tool
from tests.support.tools import run


def by_crc(key, count):
    return zlib.crc32(key) % count


def produce(peers, topic, records, status=0):
    flags = ("--topic", topic, "--input", "json")
    return tool("produce", peers, *flags, input=json_lines(records), status=status)


def test_the_next_record_of_each_key_lands_with_the_last(ours, topic):
    records = keyed_records(12, 10)
    produce(ours, topic, records)
    with ours.our_producer() as producer:
        for record in records:
            delivery = producer.send(topic, b"next", key=record["key"].encode())
            assert delivery.result().partition == record["partition"]


def test_keys_that_librdkafka_placed_get_their_count_too(ours, topic):
    produce(ours, topic, keyed_records(12, 10, by_crc))
    assert len(ours.leaders(topic)) == 12


def test_a_file_whose_keys_fit_no_count_creates_nothing(ours, topic, tmp_path):
    # The record that does not fit comes after more than is read at once.
    records = [{"key": "k", "value": "v" * 50_000, "partition": 0}] * 50
    (tmp_path / "in").write_text(json_lines([*records, records[0] | {"partition": 1}]))
    script = f"kcli produce --bootstrap-server {ours.address} --topic {topic} --input json < in"
    assert "kcli load" in run("sh", "-c", script, cwd=tmp_path, status=1).stderr
    assert not ours.leaders(topic)


@pytest.mark.parametrize("seed", range(5))
def test_a_fit_is_found_for_any_keys_and_only_grows(seed):
    source = random.Random(seed)
    for _ in range(40):
        count, placement, placed, last = source.randint(1, 64), KeyPlacement(), {}, 1
        for key in (source.randbytes(4) for _ in range(source.randint(1, 12))):
            placed[key] = partition_for(key, count)
            placement.add(key, placed[key])
            assert last <= (last := placement.fit(last)) <= count
            assert placed == {key: partition_for(key, last) for key in placed}
