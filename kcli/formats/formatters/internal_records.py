"""The records of Kafka's internal topics, under the names that its JSON gives their fields."""

from binascii import b2a_base64

from kcli.protocol.ids import format_id
from kcli.protocol.schema import Struct, fields_of
from kcli.protocol.transaction_records import TransactionLogValue

_STATUSES = (
    *("Empty", "Ongoing", "PrepareCommit", "PrepareAbort"),
    *("CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence"),
)
# Kafka's name and place for each field of a transaction's record.
_TRANSACTION_FIELDS = {
    "producerId": "producerId",
    "previousProducerId": "previousProducerId",
    "nextProducerId": "nextProducerId",
    "producerEpoch": "producerEpoch",
    "timeoutMs": "transactionTimeoutMs",
    "status": "transactionStatus",
    "partitions": "transactionPartitions",
    "lastUpdateTimestampMs": "transactionLastUpdateTimestampMs",
    "startTimestampMs": "transactionStartTimestampMs",
    "clientTransactionVersion": "clientTransactionVersion",
}


def json_fields(struct: Struct, version: int, **renamed: str) -> dict[str, object]:
    """A struct as Kafka's JSON, which leaves out the tagged fields that have their default."""
    document = {}
    for field in fields_of(type(struct)):
        value = getattr(struct, field.name)
        if field.since <= version <= field.until and (field.tag is None or value != field.default):
            first, *others = field.name.split("_")
            name = renamed.get(field.name, first + "".join(map(str.title, others)))
            document[name] = format_id(value) if field.kind == "16s" else _plain(value, version)
    return document


def transaction_fields(
    value: TransactionLogValue, version: int, *, unknown_status: str | None
) -> dict[str, object]:
    status = _STATUSES[value.status] if 0 <= value.status < len(_STATUSES) else unknown_status
    fields = json_fields(value, version) | {"status": status}
    return {theirs: fields[ours] for ours, theirs in _TRANSACTION_FIELDS.items() if ours in fields}


def _plain(value: object, version: int) -> object:
    if isinstance(value, Struct):
        return json_fields(value, version)
    if isinstance(value, list):
        return [_plain(item, version) for item in value]
    return b2a_base64(value, newline=False).decode() if isinstance(value, bytes) else value
