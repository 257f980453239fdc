"""A consumer holds and hands out a bounded number of bytes, however well its records compress."""

import random
import tracemalloc

import pytest

from kcli import KafkaError, TopicPartition
from kcli.client.consumer.cursor import FetchCursor
from kcli.client.records.unpacking import read_records, split_fetched
from kcli_storage.records.batch import HEADER_BYTES, assemble, read_header
from kcli_storage.records.codec import Record, decode_records, encode_batch
from kcli_storage.records.compression import Codec

MIB = 1 << 20
PARTITION = TopicPartition("t", 0)
COMPRESSED = list(Codec)[1:]


def large(number):
    return (b"%d" % number).ljust(500_000, b".")


def read_all(data):
    return [r for pair in split_fetched(data) for r in read_records(PARTITION, *pair)]


def changed(batch, **fields):
    return assemble(read_header(batch)._replace(**fields), batch[HEADER_BYTES:])


@pytest.mark.parametrize("call", ["poll", "poll_batches"])
def test_a_poll_is_bounded_by_its_bytes_once_decompressed(ours, topic, call):
    ours.create(topic)
    ours.write(topic, map(large, range(100)), properties={"compression.type": "zstd"})
    with ours.our_consumer() as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        count = 0
        while count < 100:
            polled = getattr(consumer, call)(60)
            records = polled if call == "poll" else [r for b in polled for r in b.records()]
            assert 0 < sum(len(record.value) for record in records) < 10 * MIB
            assert all(r.value == large(n) for n, r in enumerate(records, count))
            count += len(records)
            assert consumer.positions() == {(topic, 0): count}


@pytest.mark.parametrize("codec", COMPRESSED)
@pytest.mark.parametrize("gaps", [0, 5], ids=["whole", "compacted"])
def test_one_huge_batch_is_never_held_whole(codec, gaps):
    batch = encode_batch([Record(0, 1, None, large(n)) for n in range(128)], codec=codec)
    cursor = FetchCursor(PARTITION, 3)
    tracemalloc.start()
    try:
        cursor.add(memoryview(changed(batch, last_offset_delta=127 + gaps)), (), check_crcs=True)
        offsets = []
        while cursor.open_next():
            for record in cursor.take(3).records():
                assert record.value == large(record.offset)
                offsets.append(record.offset)
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (offsets, cursor.position, cursor.error) == (list(range(3, 128)), 128 + gaps, None)
    assert most < 128 * 500_000 * 3 // 4


@pytest.mark.parametrize("codec", COMPRESSED)
def test_the_parts_of_a_batch_are_the_batch(codec):
    dice = random.Random(codec)
    sizes = [*dice.choices([0, 1, 63, 64, 9000, 300_000], k=80), 5 * MIB, 7]
    records = [
        Record(0, dice.randrange(9999), dice.choice([None, b"k"]), bytes([n]) * size, headers)
        for n, size in enumerate(sizes)
        for headers in [dice.choice([(), (("h", None),)])]
    ]
    batch = encode_batch(records, codec=codec)
    assert read_all(batch) == decode_records(batch)
    for count in (len(records) - 1, len(records) + 1):
        with pytest.raises(KafkaError, match=f"t-0 at offset 0.*the {count} records"):
            read_all(changed(batch, record_count=count))


def test_tiny_records_count_for_what_they_take_in_memory(ours, topic):
    ours.create(topic)
    batching = {"batch.num.messages": 100_000, "batch.size": 2 * MIB, "linger.ms": 1000}
    limits = {"message.max.bytes": 2 * MIB, "queue.buffering.max.messages": 200_000}
    ours.write(topic, [b""] * 200_000, properties={"compression.type": "zstd"} | batching | limits)
    with ours.our_consumer() as consumer:
        consumer.assign([TopicPartition(topic, 0)])
        offsets = []
        while len(offsets) < 200_000:
            polled = [offset for batch in consumer.poll_batches(60) for offset in batch.offsets]
            assert 0 < len(polled) < 140_000
            offsets += polled
    assert offsets == list(range(200_000))


def test_paused_partitions_do_not_each_keep_a_decompressed_batch(ours, topic):
    ours.create(topic, 40)
    producer = ours.producer(**{"compression.type": "zstd", "linger.ms": 1000})
    for partition in range(40):
        for number in range(2):
            producer.produce(topic, large(number)[:450_000], partition=partition)
    assert producer.flush(60) == 0
    with ours.our_consumer(**{"max.poll.records": 1}) as consumer:
        consumer.assign(consumer.partitions_for(topic))
        for offset in range(2):
            tracemalloc.start()
            try:
                for _ in range(40):
                    (record,) = consumer.poll(60)
                    assert (record.offset, record.value[:1]) == (offset, b"%d" % offset)
                    consumer.pause(TopicPartition(topic, record.partition))
                held, _ = tracemalloc.get_traced_memory()
            finally:
                tracemalloc.stop()
            assert held < 40 * 900_000
            consumer.resume()


def test_a_batch_that_does_not_decompress_stops_the_cursor_at_its_offset():
    good = encode_batch([Record(0, 1, None, b"a")], codec=Codec.GZIP)
    bad = assemble(read_header(good)._replace(base_offset=1), good[HEADER_BYTES:-5])
    cursor = FetchCursor(PARTITION, 0)
    cursor.add(memoryview(good + bad + changed(good, base_offset=2)), (), check_crcs=True)
    assert cursor.open_next() and cursor.take(9).values() == [b"a"]
    assert (cursor.open_next(), cursor.position) == (None, 1)
    assert "t-0 at offset 1" in str(cursor.error)
