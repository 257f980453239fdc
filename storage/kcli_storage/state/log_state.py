"""The state that replaying a log's batch headers and markers builds."""

from collections.abc import Iterator

from kcli_storage.records.batch import CONTROL, TRANSACTIONAL, BatchHeader
from kcli_storage.records.markers import Marker
from kcli_storage.state.epochs import LeaderEpochCache
from kcli_storage.state.producers import ProducerStateManager
from kcli_storage.state.transactions import TransactionIndex


class LogState:
    """A log's leader epochs, producers and transactions."""

    def __init__(self, encoded: bytes = b"") -> None:
        parts = list(_split(encoded))
        self.epochs = LeaderEpochCache(*parts[:1])
        self.producers = ProducerStateManager(*parts[1:3])
        self.transactions = TransactionIndex(*parts[3:])

    def encode(self) -> bytes:
        parts = (self.epochs.encode(), *self.producers.encode(), *self.transactions.encode())
        return b"".join(len(part).to_bytes(4) + part for part in parts)

    def record(self, header: BatchHeader, base_offset: int, leader_epoch: int) -> None:
        """Take in a batch that was stored with this offset and epoch."""
        if leader_epoch > self.epochs.latest:
            self.epochs.begin(leader_epoch, base_offset)
        if header.producer_id >= 0:
            self.producers.record(header, base_offset)
            if header.attributes & (TRANSACTIONAL | CONTROL) == TRANSACTIONAL:
                self.transactions.open.setdefault(header.producer_id, base_offset)

    def forget_before(self, start_offset: int) -> None:
        """Drop what only a reader under the log's start could ask for."""
        self.epochs.forget_before(start_offset)
        self.transactions.forget_aborted(start_offset)

    def record_marker(self, header: BatchHeader, base_offset: int, marker: Marker) -> None:
        """Take in the content of a control batch, after `record` has had its header."""
        self.producers.record_marker(header, base_offset, marker.coordinator_epoch)
        self.transactions.end(header.producer_id, base_offset, marker.committed)


def _split(encoded: bytes) -> Iterator[bytes]:
    end = 0
    while end < len(encoded):
        start = end + 4
        end = start + int.from_bytes(encoded[end:start])
        yield encoded[start:end]
