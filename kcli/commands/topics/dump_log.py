"""kafka-dump-log."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import click

from kcli.client.types import name_some
from kcli.commands.framework.checks import at_most_one, given, not_with
from kcli.commands.framework.exits import FAILED, report_error
from kcli.commands.framework.options import output_option, whole
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.output.render import Renderer
from kcli.commands.output.terminal import Styled, Table
from kcli.common.errors import KcliError
from kcli.config.settings import LONG_MAX
from kcli.formats.log_dump import decoders
from kcli.formats.log_dump.entries import Choices, Dump, DumpEntry

_STRING = "StringDecoder"
_CLASSES = ("--key-decoder-class", "--value-decoder-class")
_DECODERS: dict[str, decoders.Decoder] = {
    "--offsets-decoder": decoders.decode_group_record,
    "--transaction-log-decoder": decoders.decode_transaction_record,
}
_REFUSED = {
    "--cluster-metadata-decoder": "Apache Kafka's metadata log",
    "--remote-log-metadata-decoder": "tiered storage",
    "--share-group-state-decoder": "share groups",
}
# A log is printed as it is read, this many batches at a time.
_PAGE = 200


@tool(
    examples=[
        "kafka-dump-log --files orders-0/00000000000000000000.log --print-data-log",
        "kafka-dump-log --files orders-0/00000000000000000000.index --verify-index-only",
        "kafka-dump-log --offsets-decoder --files __consumer_offsets-*/*.log",
    ]
)
@flag("--files", required=True, metavar="FILE,...", help="Segments, indexes and snapshots.")
@flag("--deep-iteration", is_flag=True, help="Show each record, not only each batch.")
@flag("--print-data-log", is_flag=True, help="Show each record with its key and value.")
@flag("--skip-record-metadata", is_flag=True, help="Of records, show only keys and values.")
@flag(
    "--key-decoder-class",
    bare=_STRING,
    metavar="[CLASS]",
    help="StringDecoder, IntegerDecoder, LongDecoder, or DefaultDecoder for hexadecimal.",
)
@flag("--value-decoder-class", bare=_STRING, metavar="[CLASS]", help="Likewise, for values.")
@flag("--offsets-decoder", is_flag=True, help="Decode the records of __consumer_offsets.")
@flag("--transaction-log-decoder", is_flag=True, help="Decode those of __transaction_state.")
@flag("--cluster-metadata-decoder", is_flag=True, hidden=True)
@flag("--remote-log-metadata-decoder", is_flag=True, hidden=True)
@flag("--share-group-state-decoder", is_flag=True, hidden=True)
@flag("--max-bytes", type=whole(0, LONG_MAX), help="Read only this much of each segment.")
@flag(
    "--verify-index-only", is_flag=True, help="Check an index against its log, and print no entry."
)
@flag("--index-sanity-check", is_flag=True, help="Check only an index's size and order.")
@flag("--max-message-size", type=whole(), help="Report an index entry whose batch is larger.")
@click.argument("more_files", nargs=-1, metavar="[FILE]...")
@output_option
def command(out: Renderer, files: str, more_files: tuple[str, ...], **flags: Any) -> None:
    """Print and check the files of a partition's log. It needs no broker."""
    choices = _choices(flags)
    if not (paths := [Path(name) for name in (*files.split(","), *more_files) if name]):
        raise click.UsageError("--files names no file.")
    documents, failed = [], False
    for path in paths:
        dump = Dump(path, choices)
        entries = _until_failure(dump)
        if out.mode == "json":
            found = [entry.data for entry in entries if entry.data]
            documents.append({"file": str(path), "entries": found, "problems": dump.problems})
        else:
            try:
                _print(out, path, entries)
            except BrokenPipeError:
                if not (failed or dump.problems):  # Damage that was found must still be reported.
                    raise
        if dump.problems:
            failed = True
            report_error(f"{path}: {name_some(dump.problems, 5)}.")
    if out.mode == "json":
        out.show(plain=[], data=documents)
    if failed:
        raise SystemExit(FAILED)


def _choices(flags: dict[str, Any]) -> Choices:
    decoder = None
    if name := at_most_one(*_DECODERS, *_REFUSED):
        if name in _REFUSED:
            raise KcliError(
                f"{name} is not supported: kcli does not know the records of {_REFUSED[name]}.",
                hint="Use Kafka's own tool for them, or --deep-iteration for their sizes.",
            )
        not_with(name, *_CLASSES)
        decoder = _DECODERS[name]
    elif given("--print-data-log", *_CLASSES):
        classes = flags["key_decoder_class"] or _STRING, flags["value_decoder_class"] or _STRING
        decoder = decoders.class_decoder(*classes)
    return Choices(
        deep=flags["deep_iteration"] or decoder is not None,
        decoder=decoder,
        skip_metadata=flags["skip_record_metadata"],
        verify_only=flags["verify_index_only"],
        sanity_only=flags["index_sanity_check"],
        max_bytes=flags["max_bytes"],
        max_batch_bytes=flags["max_message_size"],
    )


def _until_failure(dump: Dump) -> Iterator[DumpEntry]:
    """A file that cannot be read does not stop the others, or hide what was read of it."""
    try:
        yield from dump.entries()
    except OSError as error:
        dump.problems.append(f"cannot read {error.filename or 'it'}: {error.strerror}")
    except KcliError as error:
        dump.problems.append(str(error).rstrip("."))


def _print(out: Renderer, path: Path, entries: Iterator[DumpEntry]) -> None:
    out.show(plain=[f"Dumping {path}"], tables=[Table([], [], title=str(path))], data=None)
    while page := list(islice(entries, _PAGE)):
        tables = (
            _tables([entry.data for entry in page if entry.data]) if out.mode == "table" else []
        )
        out.show(plain=(line for entry in page for line in entry.lines), tables=tables, data=None)


def _tables(entries: list[dict[str, Any]]) -> list[Table]:
    if not entries:
        return []
    if "records" in entries[0]:
        rows = [_record_row(batch, record) for batch in entries for record in batch["records"]]
        return [Table(["OFFSET", "TIME (UTC)", "KEY", "VALUE"], rows)]
    if "crc" in entries[0]:
        columns = ["OFFSETS", "COUNT", "BYTES", "TIME (UTC)", "PRODUCER", "NOTES"]
        return [Table(columns, list(map(_batch_row, entries)))]
    if "last_sequence" in entries[0]:
        fields = ("producer_id", "producer_epoch", "last_sequence", "last_offset")
        rows = [[*(e[f] for f in fields), e["transaction_start_offset"]] for e in entries]
        return [Table(["PRODUCER", "EPOCH", "SEQUENCE", "LAST OFFSET", "OPEN FROM OFFSET"], rows)]
    columns = [name.replace("_", " ").upper() for name in entries[0]]
    return [Table(columns, [list(entry.values()) for entry in entries])]


def _batch_row(batch: dict[str, Any]) -> list[object]:
    notes = [batch["compression"]] if batch["compression"] != "none" else []
    notes += ["marker"] if batch["control"] else ["txn"] if batch["transactional"] else []
    return [
        f"{batch['base_offset']}-{batch['last_offset']}",
        batch["count"],
        batch["size"],
        _time(batch["timestamp_ms"]),
        batch["producer_id"] if batch["producer_id"] >= 0 else None,
        notes if batch["valid"] else Styled("CORRUPT", "red"),
    ]


def _record_row(batch: dict[str, Any], record: dict[str, Any]) -> list[object]:
    cells: Iterable[object] = (
        record.get(field, Styled(f"{size} bytes", "dim")) if size >= 0 else record.get(field)
        for field, size in (("key", record["key_size"]), ("value", record["value_size"]))
    )
    if "control" in record:
        cells = [None, Styled(f"{record['control']} by producer {batch['producer_id']}", "dim")]
    return [record["offset"], _time(record["timestamp_ms"]), *cells]


def _time(timestamp_ms: int) -> str | None:
    if timestamp_ms == -1:  # As in message format 0.
        return None
    try:
        return f"{datetime.fromtimestamp(timestamp_ms // 1000, UTC):%Y-%m-%d %H:%M:%S}"
    except (ValueError, OverflowError, OSError):
        return str(timestamp_ms)
