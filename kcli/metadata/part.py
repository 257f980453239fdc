"""What every part of the metadata image does, and how a replay reports its changes."""

from collections.abc import Iterator
from typing import Protocol

from kcli.protocol.schema import Struct


class MetadataDelta:
    """What a replay touched, so that a broker need not look at the rest."""

    def __init__(self) -> None:
        self.topics: dict[bytes, None] = {}  # Ids in order, with those of deleted topics.
        self.configs = False  # The brokers' settings. A topic's own count as a change to it.
        self.brokers = False


class ImagePart(Protocol):
    """One subject of the metadata log. Only `apply` and `reset` change it."""

    @property
    def record_types(self) -> tuple[type[Struct], ...]:
        """The records that concern it."""

    def apply(self, record: Struct, delta: MetadataDelta) -> None:
        """Replay one of them."""

    def records(self) -> Iterator[Struct]:
        """The records that build this part from nothing, for a snapshot."""

    def reset(self, delta: MetadataDelta) -> None:
        """Forget everything, before a snapshot is replayed."""
