"""What a coordinator gives the runtime: a state machine for one partition of its topic."""

from abc import ABC, abstractmethod

from kcli.protocol.errors import ProtocolError


class CoordinatorShard(ABC):
    """It is replayed into, then loaded, and at last unloaded.

    While it is loaded it applies events, and writes through its CoordinatorContext.
    """

    @abstractmethod
    def replay(self, key: bytes, value: bytes) -> None:
        """Take in the last value of a key. Keys come in any order. Raises ProtocolError."""

    def replay_in_transaction(self, key: bytes, producer_id: int, value: bytes | None) -> None:
        """Take in a record of an open transaction. With no value, a later one has overwritten it.

        This and the next are for a shard that writes on a producer's behalf.
        """
        raise ProtocolError("A record is part of a transaction")

    def replay_marker(self, producer_id: int, committed: bool) -> None:  # noqa: B027
        """End a producer's transaction. A second replay of one marker must change nothing."""

    @abstractmethod
    def on_loaded(self) -> None:
        """Take up whatever the last coordinator left, and start the timers."""

    def on_unloaded(self) -> None:  # noqa: B027
        """Answer the requests that the shard itself has parked. Its context is closed by now."""
