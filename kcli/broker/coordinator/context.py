"""Writes to one partition of `__consumer_offsets`, and waits for what it wrote."""

from functools import partial

from kcli.broker.coordinator import loader
from kcli.broker.groups.journal import Journal
from kcli.broker.groups.offsets.manager import Entry, Shard
from kcli.common.clock import Clock, Timer
from kcli.common.pending import Pending
from kcli.config.node import NodeConfig
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import OffsetCommitKey, OffsetCommitValue


class Ledger:
    """An entry takes effect once it is appended.

    Whoever could see its effect, or its absence, gets an answer only when it is also committed.
    """

    def __init__(self, shard: Shard, journal: Journal, config: NodeConfig, clock: Clock) -> None:
        self.journal = journal
        self.closed = False
        self._shard, self._config, self._clock = shard, config, clock
        self._waits: dict[Pending[ErrorCode], Timer] = {}

    def close(self) -> None:
        self.closed = True
        for wait in list(self._waits):
            wait.resolve(ErrorCode.NOT_COORDINATOR)

    def append(
        self, records: list[loader.RawRecord], producer: tuple[int, int] | None = None
    ) -> ErrorCode:
        """Append, and leave it to the caller to change the shard."""
        if not records:
            return ErrorCode.NONE
        return loader.append(self.journal, records, self._clock.wall_ms(), producer)

    def write(self, entries: list[Entry], producer: tuple[int, int] | None = None) -> ErrorCode:
        if error := self.append(list(map(loader.encode, entries)), producer):
            return error
        for entry in entries:
            if producer is None:
                self._shard.replay(entry)
            else:
                key, value = entry
                assert isinstance(key, OffsetCommitKey)
                assert isinstance(value, OffsetCommitValue)
                self._shard.replay_in_transaction(key, producer[0], value)
        return ErrorCode.NONE

    def erase(self, tombstones: list[Entry]) -> ErrorCode:
        """Write tombstones, in as many batches as it takes."""
        error, half = self.write(tombstones), len(tombstones) // 2
        if error in loader.TOO_LARGE and half:
            return self.erase(tombstones[:half]) or self.erase(tombstones[half:])
        return error

    def finish(self, error: ErrorCode) -> Pending[ErrorCode]:
        return Pending.of(loader.client_error(error)) if error else self.committed()

    def committed(self) -> Pending[ErrorCode]:
        if self.closed:
            return Pending.of(ErrorCode.NOT_COORDINATOR)
        wait: Pending[ErrorCode] = Pending()
        self.journal.when_committed(lambda error: wait.resolve(loader.client_error(error)))
        if not wait.done:
            give_up = partial(wait.resolve, ErrorCode.COORDINATOR_NOT_AVAILABLE)
            timeout_ms = self._config.offsets_commit_timeout_ms
            self._waits[wait] = self._clock.call_later(timeout_ms, give_up)
            wait.then(lambda _: self._waits.pop(wait).cancel())
        return wait
