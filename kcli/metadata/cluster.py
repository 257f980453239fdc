"""The parts of the image that say which cluster this is, and which brokers it has."""

from collections.abc import Iterator

from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import BrokerRecord, ClusterRecord, RemoveBrokerRecord
from kcli.protocol.schema import Struct


class ClusterImage:
    record_types = (ClusterRecord,)

    def __init__(self) -> None:
        self.cluster_id, self.file_min_isr = "", 0

    def apply(self, record: Struct, delta: MetadataDelta) -> None:
        assert isinstance(record, ClusterRecord)
        self.cluster_id, self.file_min_isr = record.cluster_id, record.file_min_isr

    def records(self) -> Iterator[Struct]:
        yield ClusterRecord(cluster_id=self.cluster_id, file_min_isr=self.file_min_isr)

    def reset(self, delta: MetadataDelta) -> None:
        self.cluster_id, self.file_min_isr = "", 0


class BrokersImage(dict[int, BrokerRecord]):
    """The registered brokers by id, fenced ones too."""

    record_types = (BrokerRecord, RemoveBrokerRecord)

    def is_live(self, broker_id: int) -> bool:
        broker = self.get(broker_id)
        return broker is not None and not broker.fenced

    def live(self) -> list[BrokerRecord]:
        return [broker for _, broker in sorted(self.items()) if not broker.fenced]

    def apply(self, record: Struct, delta: MetadataDelta) -> None:
        match record:
            case BrokerRecord():
                self[record.id] = record
            case RemoveBrokerRecord():
                del self[record.id]
        delta.brokers = True

    def records(self) -> Iterator[Struct]:
        yield from self.values()

    def reset(self, delta: MetadataDelta) -> None:
        self.clear()
        delta.brokers = True
