"""One event's worth of decisions about a group, for its manager to carry out."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import GroupMetadataValue

T = TypeVar("T")

Caller = Callable[[T], object]
"""Where a response goes. Decisions keep and name callers; only the manager calls them."""


class Save(NamedTuple):
    """A group's record. `then` is the next event, once it is committed or has failed."""

    value: GroupMetadataValue
    then: Callable[[ErrorCode, "Step"], None] | None = None


class Step:
    """The time of an event, and the records and replies that come of it."""

    __slots__ = ("now_ms", "replies", "saves", "wall_ms")

    def __init__(self, now_ms: int, wall_ms: int) -> None:
        self.now_ms, self.wall_ms = now_ms, wall_ms
        self.saves: list[Save] = []
        self.replies: list[tuple[Caller[Any], Any]] = []

    def reply(self, caller: Caller[T], response: T) -> None:
        self.replies.append((caller, response))
