"""The part of the image that holds the limits on clients (KIP-13)."""

from collections.abc import Iterator

from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import QuotaRecord
from kcli.protocol.schema import Struct


class ClientQuotasImage(dict[tuple[str | None, str], int]):
    """Bytes a second, by client id and the quota's key."""

    record_types = (QuotaRecord,)

    def apply(self, record: Struct, delta: MetadataDelta) -> None:
        assert isinstance(record, QuotaRecord)
        if record.rate:
            self[record.client_id, record.key] = record.rate
        else:
            self.pop((record.client_id, record.key), None)

    def records(self) -> Iterator[Struct]:
        for (client_id, key), rate in self.items():
            yield QuotaRecord(client_id=client_id, key=key, rate=rate)

    def reset(self, delta: MetadataDelta) -> None:
        self.clear()
