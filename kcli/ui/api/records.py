"""Reading and sending records."""

import codecs
import re
from typing import Literal

from kcli.client.admin.offsets import EARLIEST, LATEST
from kcli.client.admin.selection import resolve
from kcli.client.producer import Producer
from kcli.client.types import TopicPartition
from kcli.errors import KcliError
from kcli.ui.api.calls import Arguments, Call, Index, Json, Name, Offset
from kcli.ui.api.topics import find_topic
from kcli.ui.lanes import Lane
from kcli.ui.scan import Place, Search, scan
from kcli.ui.target import Client
from kcli_storage.records import Record

PAGE_RECORDS = 50
_PREVIEW_BYTES = 240
_PREVIEW_HEADERS = 4
_SEND_TIMEOUT_MS = 20_000
# The last two make a browser draw what follows them in another order.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202d\u202e]")


class Reading(Arguments):
    """From an `offset` or a time it reads forwards, and otherwise newest first.

    `cursor` is that of the page before. `after` is the `ends` of an earlier page, and leaves out
    what was there by then.
    """

    topic: Name
    partition: Index | None = None
    offset: Offset | None = None
    timestamp_ms: Offset | None = None
    search: str = ""
    place: Place = "anywhere"
    cursor: dict[int, Offset] | None = None
    after: dict[int, Offset] | None = None


class OneRecord(Arguments):
    topic: Name
    partition: Index
    offset: Offset


class Field(Arguments):
    encoding: Literal["text", "hex"]
    data: str


class NewRecord(Arguments):
    topic: Name
    partition: Index | None = None
    key: Field | None = None
    value: Field | None = None
    headers: tuple[tuple[str, Field | None], ...] = ()


def read_records(client: Client, asked: Reading) -> Json:
    chosen = None if asked.partition is None else [asked.partition]
    partitions = list(resolve(client.admin, {asked.topic: chosen}))
    starts = client.admin.offsets.at(partitions, EARLIEST).offsets
    ends = client.admin.offsets.at(partitions, LATEST).offsets
    firsts = _first_offsets(client, asked, partitions)
    lanes = []
    for partition in partitions:
        start, end = starts.get(partition), ends.get(partition)
        if start is not None and end is not None:
            lanes.append(_lane(asked, partition, start, end, firsts))
    unread = sum(lane.left for lane in lanes)
    found = scan(client.brokers, lanes, Search(asked.search, asked.place), PAGE_RECORDS)
    left = sum(lane.left for lane in lanes)
    readable = {lane.partition for lane in lanes}
    return {
        "records": [_record(partition, record, whole=False) for partition, record in found],
        "cursor": (asked.cursor or {})
        | {lane.partition.partition: lane.position for lane in lanes},
        "ends": (asked.after or {}) | {p.partition: ends[p] for p in readable},
        "scanned": unread - left,
        "left": left,
        "offline": [p.partition for p in partitions if p not in readable],
    }


def read_record(client: Client, asked: OneRecord) -> Json:
    partition = TopicPartition(asked.topic, asked.partition)
    start = client.admin.offsets.all_at([partition], EARLIEST)[partition] or 0
    end = client.admin.offsets.all_at([partition], LATEST)[partition] or 0
    lane = Lane(partition, max(start, asked.offset), min(end, asked.offset + 1), backwards=False)
    for index, record in scan(client.brokers, [lane], Search("", "anywhere"), 1):
        return _record(index, record, whole=True)
    raise KcliError(f"Partition {partition} has no record at offset {asked.offset}.")


def send_record(client: Client, asked: NewRecord) -> Json:
    key, value = _decode(asked.key, "The key"), _decode(asked.value, "The value")
    headers = [(name, _decode(field, f"Header {name!r}")) for name, field in asked.headers]
    # Looking first also keeps the producer from creating the topic anew.
    if find_topic(client.admin, asked.topic).internal:
        raise KcliError(f"Topic {asked.topic!r} is internal: only the cluster writes to it.")
    limits = {
        "max.request.size": 32 << 20,  # The topic's own limit decides.
        "linger.ms": 0,
        "request.timeout.ms": _SEND_TIMEOUT_MS // 2,
        "delivery.timeout.ms": _SEND_TIMEOUT_MS,
        "max.block.ms": _SEND_TIMEOUT_MS,
    }
    with Producer(client.properties | limits) as producer:
        sent = producer.send(
            asked.topic, value, key=key, headers=headers, partition=asked.partition
        )
        stored = sent.result()
    return {"partition": stored.partition, "offset": stored.offset}


def _first_offsets(
    client: Client, asked: Reading, partitions: list[TopicPartition]
) -> dict[TopicPartition, int | None] | None:
    """Where reading forwards begins, or None for newest first."""
    if asked.timestamp_ms is not None:
        return client.admin.offsets.at(partitions, asked.timestamp_ms).offsets
    return None if asked.offset is None else dict.fromkeys(partitions, asked.offset)


def _lane(
    asked: Reading,
    partition: TopicPartition,
    start: int,
    end: int,
    firsts: dict[TopicPartition, int | None] | None,
) -> Lane:
    position = (asked.cursor or {}).get(partition.partition)
    low = max(start, (asked.after or {}).get(partition.partition, 0))
    if firsts is None:
        return Lane(partition, low, end if position is None else min(end, position), backwards=True)
    first = firsts.get(partition) if position is None else position
    return Lane(partition, end if first is None else max(low, first), end, backwards=False)


def _record(partition: int, record: Record, *, whole: bool) -> Json:
    most = None if whole else _PREVIEW_BYTES
    headers = list(record.headers)[: None if whole else _PREVIEW_HEADERS]
    return {
        "partition": partition,
        "offset": record.offset,
        "timestamp": record.timestamp,
        "key": _encode(record.key, most),
        "value": _encode(record.value, most),
        "headers": [(name[:most], _encode(value, most)) for name, value in headers],
    }


def _encode(data: bytes | None, most: int | None) -> Json | None:
    """Bytes as text if they are UTF-8 that a person could read, and otherwise as hex."""
    if data is None:
        return None
    shown = data[:most]
    try:
        # A preview may end in the middle of a character.
        text = codecs.getincrementaldecoder("utf-8")().decode(shown, final=len(shown) == len(data))
    except UnicodeDecodeError:
        text = None
    if text is None or _CONTROL_CHARACTER.search(text):
        return {"encoding": "hex", "data": shown.hex(), "bytes": len(data)}
    return {"encoding": "text", "data": text, "bytes": len(data)}


def _decode(field: Field | None, what: str) -> bytes | None:
    if field is None:
        return None
    try:
        return field.data.encode() if field.encoding == "text" else bytes.fromhex(field.data)
    except ValueError:
        raise KcliError(f"{what} is not hex: give two digits for each byte, as in 00 ff.") from None


CALLS = (
    Call(read_records, writes=False),
    Call(read_record, writes=False),
    Call(send_record, writes=True),
)
