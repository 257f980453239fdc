"""Kafka's formatters for `__consumer_offsets` and `__transaction_state`."""

import json
from typing import ClassVar

from kcli.client.records.reported import ConsumerRecord
from kcli.formats.formatters.internal_records import json_fields, transaction_fields
from kcli.formats.formatters.standard import Formatter
from kcli.protocol import group_records, transaction_records
from kcli.protocol.errors import ProtocolError
from kcli.protocol.schema import Struct


class _InternalFormatter(Formatter):
    """Prints the records of one kind as JSON, and passes over the others."""

    def format(self, record: ConsumerRecord) -> bytes | None:
        key, value = record.key, record.value
        try:
            if key is None or (key_fields := self._key_fields(key)) is None:
                return None
            shown_value = None
            if value is not None:
                version = int.from_bytes(value[:2])
                shown_value = {"version": version, "data": self._value_fields(value, version)}
        except ProtocolError as error:
            raise ValueError(str(error)) from None
        shown = {"key": {"type": int.from_bytes(key[:2]), "data": key_fields}, "value": shown_value}
        text = json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="surrogateescape")

    def _key_fields(self, data: bytes) -> dict[str, object] | None:
        """None for a record of another kind."""
        raise NotImplementedError

    def _value_fields(self, data: bytes, version: int) -> dict[str, object]:
        raise NotImplementedError


class _GroupRecordFormatter(_InternalFormatter):
    KEY: ClassVar[type[Struct]]
    VALUE: ClassVar[type[Struct]]

    def _key_fields(self, data: bytes) -> dict[str, object] | None:
        key = group_records.decode_key(data)
        return json_fields(key, 0) if isinstance(key, self.KEY) else None

    def _value_fields(self, data: bytes, version: int) -> dict[str, object]:
        return json_fields(group_records.decode_value(self.VALUE, data), version)


class OffsetsFormatter(_GroupRecordFormatter):
    KEY = group_records.OffsetCommitKey
    VALUE = group_records.OffsetCommitValue


class GroupMetadataFormatter(_GroupRecordFormatter):
    KEY = group_records.GroupMetadataKey
    VALUE = group_records.GroupMetadataValue


class TransactionLogFormatter(_InternalFormatter):
    def _key_fields(self, data: bytes) -> dict[str, object] | None:
        name = transaction_records.decode_key(data)
        return None if name is None else {"transactionalId": name}

    def _value_fields(self, data: bytes, version: int) -> dict[str, object]:
        value = transaction_records.decode_value(data)
        return transaction_fields(value, version, unknown_status=str(value.status))
