"""Records to text, as Kafka's message formatters print them."""

from collections.abc import Callable, Sequence
from typing import cast

from kcli.client.records.reported import NO_TIMESTAMP_TYPE, ConsumerBatch, ConsumerRecord
from kcli.formats.formatters.deserializers import deserializer_for
from kcli.formats.options import Options


class Formatter:
    """Gives each record one entry of output, or none. The caller ends each with `terminator`."""

    terminator = b"\n"

    def format(self, record: ConsumerRecord) -> bytes | None:
        """Raises ValueError, with the cause, if the record is not of the expected type."""
        raise NotImplementedError

    def format_batch(self, batch: ConsumerBatch) -> Sequence[bytes] | None:
        """Return an entry for every record, if there is a way that is faster than one by one."""
        return None


class DefaultFormatter(Formatter):
    """Prints the fields that `print.*` ask for, in a fixed order."""

    def __init__(self, options: Options) -> None:
        self.terminator = options.data("line.separator", b"\n")
        self._separator = options.data("key.separator", b"\t")
        self._headers_separator = options.data("headers.separator", b",")
        self._null = options.data("null.literal", b"null")
        self._key_deserializer = deserializer_for("key", options)
        self._value_deserializer = deserializer_for("value", options)
        self._headers_deserializer = deserializer_for("headers", options)
        columns: dict[str, Callable[[Sequence[ConsumerRecord]], list[bytes]]] = {
            "timestamp": _timestamps,
            "partition": lambda records: [b"Partition:%d" % r.partition for r in records],
            "offset": lambda records: [b"Offset:%d" % r.offset for r in records],
            "delivery": lambda records: [b"Delivery:NOT_PRESENT"] * len(records),
            "epoch": _epochs,
            "headers": lambda records: [self._headers(r) for r in records],
            "key": lambda records: self._texts([r.key for r in records], self._key_deserializer),
            "value": lambda records: self._values([r.value for r in records]),
        }
        printed = [name for name in columns if options.flag(f"print.{name}", name == "value")]
        self._columns = [columns[name] for name in printed]
        self._only_values = printed == ["value"]
        if not printed:
            self.terminator = b""

    def format(self, record: ConsumerRecord) -> bytes | None:
        return self._separator.join(column([record])[0] for column in self._columns)

    def format_batch(self, batch: ConsumerBatch) -> Sequence[bytes] | None:
        if not self._columns:
            return [b""] * len(batch)
        try:
            if self._only_values:
                return self._values(batch.values())
            records = batch.records()
            rows = zip(*(column(records) for column in self._columns), strict=True)
            return list(map(self._separator.join, rows))
        except ValueError:
            return None  # Going one by one finds the record that is to blame.

    def _values(self, values: list[bytes | None]) -> list[bytes]:
        return self._texts(values, self._value_deserializer)

    def _texts(
        self, fields: list[bytes | None], deserialize: Callable[[bytes], bytes] | None
    ) -> list[bytes]:
        if deserialize is None and all(fields):
            return cast(list[bytes], fields)
        deserialize = deserialize or bytes
        return [self._null if field is None else deserialize(field) for field in fields]

    def _headers(self, record: ConsumerRecord) -> bytes:
        if not record.headers:
            return b"NO_HEADERS"
        values = self._texts([value for _, value in record.headers], self._headers_deserializer)
        return self._headers_separator.join(
            b"%b:%b" % (name.encode(errors="surrogateescape"), value)
            for (name, _), value in zip(record.headers, values, strict=True)
        )


def _timestamps(records: Sequence[ConsumerRecord]) -> list[bytes]:
    return [
        b"NO_TIMESTAMP"
        if r.timestamp_type == NO_TIMESTAMP_TYPE
        else f"{r.timestamp_type}:{r.timestamp}".encode()
        for r in records
    ]


def _epochs(records: Sequence[ConsumerRecord]) -> list[bytes]:
    epochs = (record.leader_epoch for record in records)
    return [b"Epoch:NOT_PRESENT" if epoch is None else b"Epoch:%d" % epoch for epoch in epochs]


class NoOpFormatter(Formatter):
    terminator = b""

    def format(self, record: ConsumerRecord) -> bytes | None:
        return None

    def format_batch(self, batch: ConsumerBatch) -> Sequence[bytes] | None:
        return [b""] * len(batch)


class LoggingFormatter(Formatter):
    """Prints as the default formatter does, and logs each record too."""

    def __init__(self, options: Options, log: Callable[[str], None]) -> None:
        self._default, self._log = DefaultFormatter(options), log
        self.terminator = self._default.terminator

    def format(self, record: ConsumerRecord) -> bytes | None:
        entry = self._default.format(record)
        key, value = (
            "null" if field is None else field.decode(errors="backslashreplace")
            for field in (record.key, record.value)
        )
        kind = record.timestamp_type
        time = "" if kind == NO_TIMESTAMP_TYPE else f"{kind}:{record.timestamp}, "
        self._log(f"{time}key:{key}, value:{value}")
        return entry
