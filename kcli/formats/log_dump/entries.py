"""The entries of a partition's files, each as Kafka's lines and as a JSON object."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from kcli.client.records import legacy
from kcli.client.records.reported import timestamp_type
from kcli.common.errors import KcliError
from kcli.formats.log_dump import log_files
from kcli.formats.log_dump.decoders import Decoder
from kcli.formats.log_dump.log_files import Batch
from kcli.protocol.errors import ProtocolError
from kcli_storage.errors import StorageError
from kcli_storage.records.batch import DELETE_HORIZON, BatchHeader
from kcli_storage.records.codec import Record, decode_records

_CODECS = dict(enumerate(("none", "gzip", "snappy", "lz4", "zstd")))
_CONTROLS = (
    *("ABORT", "COMMIT", "LEADER_CHANGE", "SNAPSHOT_HEADER"),
    *("SNAPSHOT_FOOTER", "KRAFT_VERSION", "KRAFT_VOTERS"),
)


class DumpEntry(NamedTuple):
    """One with no `data` is only a remark among the lines."""

    lines: list[str]
    data: dict[str, Any] | None = None


class Choices(NamedTuple):
    """With a `decoder`, records' contents are shown."""

    deep: bool = False
    decoder: Decoder | None = None
    skip_metadata: bool = False
    verify_only: bool = False
    sanity_only: bool = False
    max_bytes: int | None = None
    max_batch_bytes: int | None = None


class Dump:
    """Reads one file. Damage that it can read past is added to `problems`; other damage raises."""

    def __init__(self, path: Path, choices: Choices) -> None:
        self.problems: list[str] = []
        self._path, self._choices = path, choices

    def entries(self) -> Iterator[DumpEntry]:
        readers: dict[str, Callable[[], Iterator[DumpEntry]]] = {
            ".log": self._log,
            ".checkpoint": self._log,
            ".index": self._offset_index,
            ".timeindex": self._time_index,
            ".txnindex": self._aborted,
            ".snapshot": self._producers,
        }
        if self._path.suffix not in readers:
            hint = f"These can be: {', '.join(readers)}."
            raise KcliError(f"{self._path} is not a kind of file that can be dumped.", hint=hint)
        return readers[self._path.suffix]()

    def _log(self) -> Iterator[DumpEntry]:
        path, limit, end = self._path, self._choices.max_bytes, 0
        with path.open("rb") as file:
            yield DumpEntry(_log_heading(path))
            for batch in log_files.batches(file):
                end = batch.position + batch.header.size
                if limit is not None and end > limit:
                    return
                yield self._batch(batch)
            if count := log_files.invalid_tail(file, end):
                self.problems.append(f"its last {count} bytes, from byte {end}, are not a batch")
                yield DumpEntry([f"Found {count} invalid bytes at the end of {path.name}"])

    def _batch(self, batch: Batch) -> DumpEntry:
        header, data = batch.header, _batch_data(batch)
        if not data["valid"]:
            self.problems.append(f"the batch at offset {header.base_offset} fails its checksum")
        if header.magic in legacy.MAGICS:
            return self._message(batch, data)
        lines = [_batch_line(header, data)]
        if self._choices.deep:
            try:
                records = decode_records(batch.data)
            except StorageError as error:
                records = []
                self.problems.append(str(error))
            data["records"] = [self._record(header, record) for record in records]
            lines += (self._record_line(header, record) for record in data["records"])
        return DumpEntry(lines, data)

    def _message(self, batch: Batch, data: dict[str, Any]) -> DumpEntry:
        """A message of format 0 or 1, which tells its count and first offset only if unwrapped."""
        header, records = batch.header, []
        offsets: list[int] = []
        try:
            for message in legacy.unwrap(legacy.read_message(memoryview(batch.data))):
                offsets.append(message.offset)
                if self._choices.deep:
                    checksum = {"valid": message.is_valid, "crc": message.crc}
                    records.append(self._record(header, message.record()) | checksum)
        except StorageError as error:
            self.problems.append(str(error))
        data |= {"base_offset": min(offsets, default=header.base_offset), "count": len(offsets)}
        if self._choices.deep:
            data["records"] = records
        line = f"offset: {header.last_offset} {_envelope_words(header, data)}"
        return DumpEntry([line, *(self._record_line(header, record) for record in records)], data)

    def _record(self, header: BatchHeader, record: Record) -> dict[str, Any]:
        offset, timestamp, key, value, headers = record
        data = {
            "offset": offset,
            "timestamp_ms": timestamp,
            "key_size": -1 if key is None else len(key),
            "value_size": -1 if value is None else len(value),
            "sequence": _sequence(header, offset - header.base_offset),
            "header_keys": [name for name, _ in headers],
        }
        if header.is_control:
            return data | _control(key or b"", value or b"")
        if self._choices.decoder:
            try:
                data["key"], data["value"] = self._choices.decoder(key, value)
            except (ValueError, ProtocolError) as error:
                self.problems.append(f"the record at offset {offset} cannot be decoded: {error}")
        return data

    def _record_line(self, header: BatchHeader, record: dict[str, Any]) -> str:
        if self._choices.skip_metadata and header.is_control:
            return ""
        words = []
        if not self._choices.skip_metadata:
            words.append(
                f"offset: {record['offset']} {timestamp_type(header)}: {record['timestamp_ms']} "
                f"keySize: {record['key_size']} valueSize: {record['value_size']}"
            )
            if header.magic in legacy.MAGICS:
                words.append(f"isValid: {_word(record['valid'])} crc: {record['crc']}")
            else:
                names = ",".join(record["header_keys"])
                words.append(f"sequence: {record['sequence']} headerKeys: [{names}]")
        if "coordinator_epoch" in record:
            epoch = record["coordinator_epoch"]
            words.append(f"endTxnMarker: {record['control']} coordinatorEpoch: {epoch}")
        elif "control" in record:
            words.append(f"controlType: {record['control']}")
        labels = {"key": "key", "value": "payload"}
        words += (f"{labels[f]}: {record[f]}" for f in labels if record.get(f) is not None)
        return " ".join(["|", *words]) if words else ""

    def _offset_index(self) -> Iterator[DumpEntry]:
        if not (index := log_files.offset_index(self._path)):
            yield DumpEntry([f"{self._path} is empty."])
            return
        if self._choices.sanity_only:
            yield from self._sanity(index)
            return
        with self._path.with_suffix(".log").open("rb") as log:
            for offset, position in index:
                found = log_files.batch_at(log, position, offset)
                # An index with no entries yet starts with zeros.
                if position or offset != log_files.base_offset(self._path):
                    self._check_entry(offset, found)
                if not self._choices.verify_only:
                    line = f"offset: {offset} position: {position}"
                    yield DumpEntry([line], {"offset": offset, "position": position})

    def _time_index(self) -> Iterator[DumpEntry]:
        index = log_files.time_index(self._path)
        if self._choices.sanity_only:
            yield from self._sanity(index)
            return
        offsets = log_files.offset_index(self._path.with_suffix(".index"))
        self._check_order(index)
        with self._path.with_suffix(".log").open("rb") as log:
            for timestamp, offset in index:
                if timestamp or offset != log_files.base_offset(self._path):
                    self._check_entry(offset, log_files.batch_with(log, offsets, offset), timestamp)
                if not self._choices.verify_only:
                    line = f"timestamp: {timestamp} offset: {offset}"
                    yield DumpEntry([line], {"timestamp_ms": timestamp, "offset": offset})

    def _check_entry(self, offset: int, found: BatchHeader | None, time: int | None = None) -> None:
        entry, limit = f"the entry for offset {offset}", self._choices.max_batch_bytes
        if found is None:
            self.problems.append(f"{entry} leads to no batch")
        # Older Kafkas give the time index the offset of the latest record, wherever in its batch.
        elif found.last_offset != offset and (time is None or offset < found.base_offset):
            self.problems.append(f"{entry} leads to a batch that ends at {found.last_offset}")
        elif time not in (None, found.max_timestamp):
            self.problems.append(f"{entry} has the time {time}, not {found.max_timestamp}")
        elif limit is not None and found.size > limit:
            self.problems.append(f"{entry} leads to a batch of {found.size} bytes, over {limit}")

    def _check_order(self, index: list[tuple[int, int]]) -> None:
        if any(list(column) != sorted(column) for column in zip(*index, strict=True)):
            self.problems.append("its entries are out of order")

    def _sanity(self, index: list[tuple[int, int]]) -> Iterator[DumpEntry]:
        self._check_order(index)
        if not self.problems:
            yield DumpEntry([f"{self._path} passed sanity check."])

    def _aborted(self) -> Iterator[DumpEntry]:
        form = "version: {} producerId: {} firstOffset: {} lastOffset: {} lastStableOffset: {}"
        for aborted in log_files.aborted_transactions(self._path):
            yield DumpEntry([form.format(*aborted)], aborted._asdict())

    def _producers(self) -> Iterator[DumpEntry]:
        for p in log_files.producers(self._path):
            start = p.transaction_start_offset if p.transaction_start_offset >= 0 else None
            line = (
                f"producerId: {p.producer_id} producerEpoch: {p.producer_epoch} "
                f"coordinatorEpoch: {p.coordinator_epoch} "
                f"currentTxnFirstOffset: {_optional(start)} lastTimestamp: {p.timestamp_ms}"
            )
            if p.last_offset >= 0:
                line += (
                    f" firstSequence: {(p.last_sequence - p.offset_delta) % 2**31}"
                    f" lastSequence: {p.last_sequence} lastOffset: {p.last_offset}"
                    f" offsetDelta: {p.offset_delta} timestamp: {p.timestamp_ms}"
                )
            yield DumpEntry([line], p._asdict() | {"transaction_start_offset": start})


def _log_heading(path: Path) -> list[str]:
    if path.suffix == ".log":
        return [f"Log starting offset: {log_files.base_offset(path)}"]
    if path.name == "bootstrap.checkpoint":
        return ["KRaft bootstrap snapshot"]
    offset, _, epoch = path.stem.partition("-")
    if not (offset.isdecimal() and epoch.isdecimal()):
        raise KcliError(f"{path} is not named as a snapshot of Kafka's metadata is.")
    return [f"Snapshot end offset: {int(offset)}, epoch: {int(epoch)}"]


def _batch_data(batch: Batch) -> dict[str, Any]:
    header = batch.header
    return {
        "base_offset": header.base_offset,
        "last_offset": header.last_offset,
        "count": header.record_count,
        "base_sequence": header.base_sequence,
        "producer_id": header.producer_id,
        "producer_epoch": header.producer_epoch,
        "leader_epoch": header.leader_epoch,
        "transactional": header.is_transactional,
        "control": header.is_control,
        "position": batch.position,
        "timestamp_ms": header.max_timestamp,
        "size": header.size,
        "compression": _CODECS.get(header.codec, "unknown"),
        "crc": header.crc,
        "valid": batch.is_valid,
    }


def _batch_line(h: BatchHeader, data: dict[str, Any]) -> str:
    horizon = h.first_timestamp if h.attributes & DELETE_HORIZON else None
    return (
        f"baseOffset: {h.base_offset} lastOffset: {h.last_offset} count: {h.record_count} "
        f"baseSequence: {h.base_sequence} lastSequence: {_sequence(h, h.last_offset_delta)} "
        f"producerId: {h.producer_id} producerEpoch: {h.producer_epoch} "
        f"partitionLeaderEpoch: {h.leader_epoch} isTransactional: {_word(h.is_transactional)} "
        f"isControl: {_word(h.is_control)} deleteHorizonMs: {_optional(horizon)} "
        + _envelope_words(h, data)
    )


def _envelope_words(h: BatchHeader, data: dict[str, Any]) -> str:
    return (
        f"position: {data['position']} {timestamp_type(h)}: {h.max_timestamp} size: {h.size} "
        f"magic: {h.magic} compresscodec: {data['compression']} crc: {h.crc} "
        f"isvalid: {_word(data['valid'])}"
    )


def _control(key: bytes, value: bytes) -> dict[str, object]:
    kind = int.from_bytes(key[2:4])
    name = _CONTROLS[kind] if kind < len(_CONTROLS) else "UNKNOWN"
    if name in ("ABORT", "COMMIT"):
        return {"control": name, "coordinator_epoch": int.from_bytes(value[2:6], signed=True)}
    return {"control": f"{name}({kind})"}


def _sequence(header: BatchHeader, delta: int) -> int:
    return -1 if header.base_sequence == -1 else (header.base_sequence + delta) % 2**31


def _optional(number: int | None) -> str:
    return "OptionalLong.empty" if number is None else f"OptionalLong[{number}]"


def _word(truth: bool) -> str:
    return "true" if truth else "false"
