"""What every type of group has in common. Offsets, expiry and listings know no more than this."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import OffsetCommitValue

Offsets = dict[TopicPartition, OffsetCommitValue]


class Committer(NamedTuple):
    member_id: str
    instance_id: str | None
    generation: int  # In a consumer group, the member's epoch.
    producer: tuple[int, int] | None = None  # Its id and epoch, in a transaction.
    knows_epochs: bool = True


class Group(ABC):
    """A group at one moment. The GroupManager of its type changes it."""

    type: ClassVar[str]  # As ListGroups names it.
    id: str
    protocol_type: str | None

    @property
    @abstractmethod
    def state_name(self) -> str: ...

    @property
    @abstractmethod
    def is_empty(self) -> bool:
        """Only then may it be deleted, or have its offsets set by one who is no member."""

    @abstractmethod
    def next_deadline_ms(self) -> int | None: ...

    @abstractmethod
    def validate_offset_commit(
        self, committer: Committer, offsets: Offsets, now_ms: int
    ) -> ErrorCode: ...

    @abstractmethod
    def validate_offset_fetch(self, member_id: str | None, epoch: int) -> ErrorCode: ...

    @abstractmethod
    def validate_offset_delete(self) -> ErrorCode: ...

    @abstractmethod
    def subscribed_topics(self) -> set[str] | None:
        """The topics whose offsets neither expire nor may be deleted. None stands for all."""

    @abstractmethod
    def expiry_base_ms(self) -> int | None:
        """When it emptied, or -1 if only an offset's own age counts. None keeps all offsets."""
