"""Batches and directories for the storage tests."""

from kafka.record import MemoryRecords

from kcli_storage.config import LogConfig
from kcli_storage.directory.data_directory import DataDirectory
from kcli_storage.directory.identity import BOOT_FILE
from kcli_storage.errors import DamagedLogError
from kcli_storage.records.batch import HEADER, TRANSACTIONAL, crc32c, read_header
from kcli_storage.records.codec import Record, encode_batch
from kcli_storage.segment.files import OpenFiles

NOW = 1_700_000_000_000
TOPIC_ID = bytes(range(16))
KEY = ("orders", 0)


def batch(*values, at=NOW, key=b"k", producer=(-1, -1, -1), codec=0):
    """A client's batch. `at` is a time or one for each value; `producer` is id, epoch, sequence."""
    values = values or (b"value",)
    times = [at] * len(values) if isinstance(at, int) else at
    return encode_batch(
        [Record(0, time, key, value) for time, value in zip(times, values, strict=True)],
        codec=codec,
        producer_id=producer[0],
        producer_epoch=producer[1],
        base_sequence=producer[2],
    )


def altered(data, body=None, **fields):
    """A batch with other header fields or record bytes, and a right length and CRC."""
    body = data[HEADER.size :] if body is None else body
    header = read_header(data)._replace(**{"length": HEADER.size - 12 + len(body)} | fields)
    crc = crc32c(HEADER.pack(*header)[21:] + body)
    return HEADER.pack(*header._replace(crc=crc)) + body


def transactional(producer_id, *values, epoch=0, sequence=0, **options):
    data = batch(*values, producer=(producer_id, epoch, sequence), **options)
    return altered(data, attributes=read_header(data).attributes | TRANSACTIONAL)


def end(log, producer_id, committed=True, epoch=0, coordinator_epoch=0, at=NOW):
    return log.append_marker(producer_id, epoch, committed, coordinator_epoch, 0, at)


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 0x55]) + data[position + 1 :]


def independently_decoded(data):
    """The records of `data` according to kafka-python."""
    records = []
    for each in MemoryRecords(bytes(data)):
        assert each.validate_crc()
        records += [Record(r.offset, r.timestamp, r.key, r.value, tuple(r.headers)) for r in each]
    return records


def contents(log, offset=None):
    return b"".join(data for _, data in log.batches(log.start_offset if offset is None else offset))


def values(log):
    return [record.value for record in independently_decoded(contents(log))]


def segment_files(log):
    return sorted(log.path.glob("*.log"))


class Store:
    """A data directory with one log, which a test can restart."""

    def __init__(self, path, capacity=16, **settings):
        self.path, self.capacity, self.config = path, capacity, LogConfig(**settings)
        self.rolled = []
        self.open()

    def open(self):
        self.directory = DataDirectory(self.path, OpenFiles(self.capacity), self.rolled.append)
        self.directory.load()
        self.log = self.directory.logs.get(KEY)
        if self.log is None and (damage := self.directory.damaged.get(KEY)):
            raise DamagedLogError(damage.reason)
        if self.log is None:
            self.log = self.directory.create_log(*KEY, TOPIC_ID, self.config)
        self.log.config = self.config
        return self.log

    def stop(self, clean=True):
        if clean:
            self.directory.close({})
        else:
            self.directory.abandon()

    def lose_power(self):
        self.stop(clean=False)
        (self.path / BOOT_FILE).write_text("an earlier boot")

    def salvage(self):
        """Go on after `open` has raised DamagedLogError."""
        self.directory.salvage(KEY, 2**31 - 1)
        self.log = self.directory.logs[KEY]
        self.log.config = self.config
        return self.log

    def restart(self, clean=True):
        self.stop(clean)
        return self.open()


def finish(steps):
    """Take all of some work's steps, running its jobs in line."""
    for job in steps:
        if job:
            job()
