"""Apache Kafka reads our files, and we read its."""

import random
import re
import shutil
from pathlib import Path

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from kcli_storage.cleaner import compaction
from kcli_storage.directory.data_directory import DataDirectory
from kcli_storage.errors import DirectoryError
from kcli_storage.records.codec import decode_records
from kcli_storage.segment.files import OpenFiles
from tests.storage.support import NOW, batch, end, finish, segment_files, transactional
from tests.support.clusters import REFERENCE
from tests.support.tools import require, run

pytestmark = pytest.mark.slow

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]


@pytest.fixture(scope="module")
def kafka_tool():
    require("java", "mvn")
    home = Path(run(*REFERENCE, "home", timeout=170).stdout.strip())
    return lambda name, *flags, **options: run(home / "bin" / name, *flags, **options)


def test_kafka_dump_log_reads_our_segments_and_indexes(new_store, kafka_tool):
    rng = random.Random(1)
    store = new_store(segment_bytes=60_000, index_interval_bytes=500)
    expected = []
    for number in range(1500):
        if number == 1000:
            store.restart().truncate(1900)
            del expected[1900:]
        offset = store.log.end_offset
        times = [NOW + number + rng.randint(-50, 50) for _ in range(2)]
        texts = [f"v{offset}", "long" * (20_000 if number % 101 == 0 and number % 5 else 1)]
        data = batch(*map(str.encode, texts), at=times, codec=number % 5, producer=(1, 0, offset))
        store.log.append(data, number // 400, NOW)
        expected += [(str(offset + n), str(times[n]), texts[n]) for n in range(2)]
    store.stop()

    segments = segment_files(store.log)
    indexes = sorted(store.log.path.glob("*index"))
    assert len(indexes) == 2 * len(segments) > 4
    files = ",".join(map(str, segments + indexes))
    dump = kafka_tool("kafka-dump-log", "--print-data-log", "--files", files)
    record = r"\| offset: (\d+) CreateTime: (\d+) .* payload: (\w+)"
    assert re.findall(record, dump.stdout) == expected
    assert set(re.findall(r"isvalid: (\w+)", dump.stdout)) == {"true"}
    for suffix, entry_bytes, line in ((".index", 8, "offset"), (".timeindex", 12, "timestamp")):
        size = sum(path.stat().st_size for path in indexes if path.suffix == suffix)
        assert len(re.findall(rf"^{line}: ", dump.stdout, re.MULTILINE)) == size // entry_bytes
    # It lists bad index entries here. It also remarks on any segment, Kafka's own too, whose
    # first offset is not 0.
    assert (
        re.sub(r"Non-consecutive offsets in .*\n  -1 is followed by \d+\n", "", dump.stderr) == ""
    )


def test_we_read_segments_that_kafka_wrote(new_cluster, kafka_tool, tmp_path):
    cluster = new_cluster(program=REFERENCE)
    address = {"bootstrap.servers": cluster.bootstrap}
    admin = AdminClient(address)
    topics = [NewTopic(codec, 1, 1, config={"compression.type": codec}) for codec in CODECS[1:]]
    topics.append(NewTopic("none", 1, 1, config={"segment.bytes": str(1 << 20)}))
    for created in admin.create_topics(topics).values():
        created.result()
    # The broker compresses these itself, so they are in Java's framings.
    producer = Producer(address | {"enable.idempotence": True, "batch.size": 100_000})
    sent = [(n, NOW + n, b"%d" % n, b"value %d" % n * 60, (("h", None),)) for n in range(3000)]
    for topic in CODECS:
        for _, timestamp, key, value, headers in sent:
            producer.produce(topic, value, key, timestamp=timestamp, headers=list(headers))
    assert producer.flush(60) == 0
    cluster.kill()

    theirs = Path(cluster.status()["nodes"][0]["log_dir"])
    with pytest.raises(DirectoryError, match="formatted by Apache Kafka"):
        DataDirectory(theirs, OpenFiles(8))
    for topic in CODECS:
        shutil.copytree(theirs / f"{topic}-0", tmp_path / "ours" / f"{topic}-0")
    directory = DataDirectory(tmp_path / "ours", OpenFiles(8))
    directory.load()
    assert len(segment_files(directory.logs["none", 0])) > 1
    for number, topic in enumerate(CODECS):
        log = directory.logs[topic, 0]
        assert {header.codec for header, _ in log.batches(0)} == {number}
        assert [record for _, data in log.batches(0) for record in decode_records(data)] == sent
        assert log.find_time(NOW + 1234, 3000) == (1234, NOW + 1234, 0)
        assert [each.last_sequence for each in log.producers()] == [2999]
    directory.close({})


def test_kafka_dump_log_reads_compacted_segments(new_store, kafka_tool):
    store = new_store(compact=True, segment_bytes=3000, index_interval_bytes=100)
    log, latest = store.log, {}
    for number in range(200):
        key, value = f"k{number % 47}", f"v{number}" if number % 5 else None
        data = transactional(number, value and value.encode(), key=key.encode(), codec=number % 4)
        offset = log.append(data, 0, NOW).base_offset
        end(log, number, committed=number % 3 > 0)
        if number % 3:
            latest[key] = (str(offset), str(NOW), key, value or "")
    log.roll()
    finish(compaction.compact(log, log.end_offset, NOW, Path.unlink))
    store.stop()

    files = ",".join(map(str, segment_files(log) + sorted(log.path.glob("*index"))))
    dump = kafka_tool("kafka-dump-log", "--print-data-log", "--files", files)
    record = r"\| offset: (\d+) CreateTime: (\d+) .* key: (\w+)(?: payload: (\w+))?"
    assert re.findall(record, dump.stdout) == sorted(latest.values(), key=lambda r: int(r[0]))
    assert set(re.findall(r"isvalid: (\w+)", dump.stdout)) == {"true"}
    assert len(re.findall("endTxnMarker: (?:ABORT|COMMIT)", dump.stdout)) == 200
    assert f"deleteHorizonMs: OptionalLong[{NOW + log.config.delete_retention_ms}]" in dump.stdout
    gaps = r"Non-consecutive offsets in .*|-?\d+ is followed by \d+"  # As in any compacted log.
    assert not re.sub(gaps, "", dump.stderr).strip()
