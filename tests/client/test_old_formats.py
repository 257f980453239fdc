"""Message formats 0 and 1, as kafka-python builds them and as Kafka 2.8 stores them."""

import json
import random
import struct
import zlib

import lz4.frame
import pytest
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from kcli import Admin, KafkaError, TopicPartition
from kcli.client.consumer.cursor import FetchCursor
from kcli.client.records.unpacking import read_records, split_fetched
from kcli_storage.errors import StorageError
from kcli_storage.records.compression import Codec
from tests.client.peers import Peers, take
from tests.client.test_cursor import batch, drain, fetched
from tests.commands.console.support import Console
from tests.support.clusters import REFERENCE
from tests.support.kafka_2_8 import running_kafka_2_8
from tests.support.tools import run

PARTITION = TopicPartition("t", 0)
CODECS = [Codec.NONE, Codec.GZIP, Codec.SNAPPY, Codec.LZ4]
KINDS = [(magic, codec) for magic in (0, 1) for codec in CODECS]


def sealed(offset, body):
    return struct.pack(">qiI", offset, len(body) + 4, zlib.crc32(body)) + body


def messages(magic, codec, offsets, value=lambda offset: b"%d" % offset, key=None):
    """What a log holds at these offsets. The timestamps are 1000 more."""
    is_odd_lz4 = (magic, codec) == (0, Codec.LZ4)
    builder = LegacyRecordBatchBuilder(magic, 0 if is_odd_lz4 else int(codec), 1 << 30)
    for offset in offsets:
        written = offset - offsets[0] if magic and codec else offset
        builder.append(written, 1000 + offset, key, value(offset))
    data = bytes(builder.build())
    if is_odd_lz4:
        frame = bytearray(lz4.frame.compress(data, block_linked=False, store_size=False))
        frame[6] = 0x1A  # What Kafka 0.9 takes for the checksum of this header.
        return sealed(offsets[-1], struct.pack(">bbii", 0, codec, -1, len(frame)) + frame)
    return offsets[-1].to_bytes(8) + data[8:] if codec else data


def records_of(data):
    cursor, records = fetched(0, data), []
    while cursor.open_next():
        records += cursor.take(100).records()
    assert cursor.error is None
    return records


@pytest.mark.parametrize(("magic", "codec"), KINDS)
def test_every_field_is_read_with_the_gaps_that_compaction_left(magic, codec):
    values = {5: b"", 6: None, 9: b"\xff" * 200}
    data = messages(magic, codec, list(values), values.get, key=b"k")
    kind = "CreateTime" if magic else "NoTimestampType"
    assert records_of(data) == [
        ("t", 0, offset, 1000 + offset if magic else -1, kind, b"k", value, (), None)
        for offset, value in values.items()
    ]
    ((header, _),) = split_fetched(data)
    assert (header.base_offset, header.end_offset, header.record_count) == (5, 10, 3)


def test_the_time_of_a_wrapper_stands_for_all_if_it_is_the_brokers():
    wrapper = messages(1, Codec.GZIP, [3, 4])
    stamped = sealed(4, struct.pack(">bbq", 1, Codec.GZIP | 8, 77) + wrapper[26:])
    assert [r[3:5] for r in records_of(stamped)] == [(77, "LogAppendTime")] * 2


def test_a_fetch_may_mix_formats_begin_inside_a_wrapper_and_end_anywhere():
    log = [messages(*kind, range(3 * n, 3 * n + 3)) for n, kind in enumerate(KINDS)]
    data = b"".join([*log, batch(24, range(3)), messages(1, Codec.NONE, [27])])
    for start in range(28):
        assert drain(fetched(start, data)) == list(range(start, 28))
    counts = set()
    for size in range(0, len(data), 3):
        cursor = fetched(0, data[:size])
        offsets = drain(cursor, 50)
        assert (offsets, cursor.error) == (list(range(cursor.position)), None)
        counts.add(len(offsets))
    assert counts == {0, 1, 2, *range(3, 28, 3), 13, 14}


@pytest.mark.parametrize(("magic", "codec"), KINDS)
def test_damage_stops_the_reading_after_the_good_messages(magic, codec):
    good, bad = messages(magic, codec, [0, 1]), bytearray(messages(magic, codec, [2]))
    bad[-1] ^= 1
    cursor = fetched(0, good, bad, messages(magic, codec, [3]))
    assert (drain(cursor), cursor.position) == ([0, 1], 2)
    assert "offset 2" in str(cursor.error)


@pytest.mark.parametrize(("magic", "codec"), KINDS)
def test_any_changed_byte_is_read_or_refused(magic, codec):
    dice, data = random.Random(codec), messages(magic, codec, [7, 8], key=b"key")
    refused = 0
    for place in range(len(data)):
        changed = bytearray(data)
        changed[place] ^= dice.randrange(1, 256)
        try:
            for header, view in split_fetched(changed, check_crcs=False):
                assert len(list(read_records(PARTITION, header, view))) == header.record_count
        except (StorageError, KafkaError):
            refused += 1
    assert refused > 10


def test_a_large_wrapper_is_read_in_parts():
    data = messages(1, Codec.LZ4, range(10, 50), lambda offset: bytes([offset]) * 500_000)
    cursor, offsets = FetchCursor(PARTITION, 0), []
    cursor.add(memoryview(data), (), check_crcs=True)
    while cursor.open_next():
        records = cursor.take(100).records()
        assert len(records) < 10
        assert all(record.value == bytes([record.offset]) * 500_000 for record in records)
        offsets += (record.offset for record in records)
    assert offsets == list(range(10, 50))


def test_dump_log_reads_them_and_names_damage(tmp_path):
    log = tmp_path / f"{0:020}.log"
    data = messages(0, Codec.NONE, [0]) + messages(1, Codec.GZIP, [1, 2]) + batch(3, [0])
    log.write_bytes(data)
    words = ("kafka-dump-log", "--files", log, "--print-data-log")
    crc = zlib.crc32(data[16:27])
    assert run(*words).stdout.splitlines()[2:4] == [
        "offset: 0 position: 0 NoTimestampType: -1 size: 27 magic: 0 compresscodec: none "
        f"crc: {crc} isvalid: true",
        "| offset: 0 NoTimestampType: -1 keySize: -1 valueSize: 1 isValid: true "
        f"crc: {crc} payload: 0",
    ]
    (document,) = json.loads(run(*words, "--output", "json").stdout)
    entries = [(e["base_offset"], [r["value"] for r in e["records"]]) for e in document["entries"]]
    assert entries == [(0, ["0"]), (1, ["1", "2"]), (3, ["3"])]
    log.write_bytes(data[:26] + b"9" + data[27:])
    assert "offset 0 fails its checksum" in run(*words, status=1).stderr


def test_a_reader_that_leaves_does_not_hide_damage_that_dump_log_found(tmp_path):
    log = tmp_path / f"{0:020}.log"
    log.write_bytes(messages(0, Codec.NONE, [0])[:-1] + b"9" + messages(0, 0, range(1, 5000)))
    words = ("bash", "-o", "pipefail", "-c", 'kafka-dump-log --files "$0" | head -n 3', log)
    assert "offset 0 fails its checksum" in run(*words, status=1).stderr


@pytest.mark.slow
def test_every_reader_against_kafka_2_8(tmp_path, ours, topic, group):
    with running_kafka_2_8(tmp_path) as address, Admin({"bootstrap.servers": address}) as admin:
        old, written = Peers(address), []
        old.create(topic, **{"message.format.version": "0.9.0", "index.interval.bytes": "1"})
        for version in ("0.9.0", "0.10.2", "2.8"):
            admin.configs.alter("topic", topic, {"message.format.version": version})
            for codec in ("none", "gzip", "snappy", "lz4"):
                values = [f"{version} {codec} {n}".encode().ljust(99, b".") for n in range(3)]
                sending = {"compression.type": codec, "linger.ms": 20}
                old.write(topic, values, key=codec.encode(), properties=sending)
                written += ((codec.encode(), value) for value in values)
        times = [message.timestamp()[1] or -1 for message in old.read(topic)]
        assert times[:12] == [-1] * 12

        for limit in (150, 1_000_000):  # The first cuts each fetch off inside a message.
            with old.our_consumer(**{"max.partition.fetch.bytes": limit}) as consumer:
                consumer.assign(consumer.partitions_for(topic))
                records = take(consumer, 36)
            assert [(r.key, r.value) for r in records] == written
            assert [(r.offset, r.timestamp) for r in records] == list(enumerate(times))

        console, stamps = Console(address, topic), ("--property", "print.timestamp=true")
        printed = console.consume(
            "--group", group, "--from-beginning", "--max-messages", 16, *stamps
        )
        first, *_, last = printed.stdout.splitlines()
        assert first == b"NO_TIMESTAMP\t" + written[0][1]
        assert last == b"CreateTime:%d\t%b" % (times[15], written[15][1])
        watch = ("kafka-consumer-groups", "--bootstrap-server", address, "--group", group)
        (lag,) = json.loads(run(*watch, "--wait-for-lag", 20, "--output", "json").stdout)
        assert (lag["lag"], lag["lag_ms"] > 0) == (20, True)

        run("kcli", "copy", "--from", address, "--to", ours.address, "--topic", topic)
        copies = ours.read(topic)
        assert [(message.key(), message.value()) for message in copies] == written
        assert [message.timestamp()[1] for message in copies[15:]] == times[15:]

    log = tmp_path / "data" / f"{topic}-0" / f"{0:020}.log"
    flags = ("--files", log, "--print-data-log")
    home = run(*REFERENCE, "home").stdout.strip()
    assert run("kafka-dump-log", *flags).stdout == run(f"{home}/bin/kafka-dump-log", *flags).stdout
    run("kafka-dump-log", "--files", log.with_suffix(".index"), log.with_suffix(".timeindex"))
