"""How `__consumer_offsets` holds a group of the new protocol, in Kafka's formats (KIP-848)."""

from kcli.protocol import codec
from kcli.protocol.errors import ProtocolError
from kcli.protocol.schema import Int8, Int32, Int64, Struct, Uuid, wire

RawRecord = tuple[bytes, bytes | None]


class GroupKey(Struct):
    group_id: str


class PartKey(Struct):
    group_id: str
    name: str  # A member's id, or a regular expression.


class GroupValue(Struct):
    epoch: Int32
    metadata_hash: Int64 = wire(tag=0)


class ClassicProtocol(Struct):
    name: str
    metadata: bytes


class ClassicMemberMetadata(Struct):
    MARKED_IN_TAG = True

    session_timeout_ms: Int32
    supported_protocols: list[ClassicProtocol]


class MemberValue(Struct):
    instance_id: str | None = None
    rack_id: str | None = None
    client_id: str = ""
    client_host: str = ""
    subscribed_topic_names: list[str] = wire()
    subscribed_topic_regex: str | None = ""
    rebalance_timeout_ms: Int32 = -1
    server_assignor: str | None = None
    classic: ClassicMemberMetadata | None = wire(None, tag=0)


class TargetEpochValue(Struct):
    assignment_epoch: Int32
    assignment_timestamp: Int64 = wire(tag=0)


class TargetTopic(Struct):
    topic_id: Uuid
    partitions: list[Int32]


class TargetValue(Struct):
    topic_partitions: list[TargetTopic]


class HeldTopic(Struct):
    topic_id: Uuid
    partitions: list[Int32]
    assignment_epochs: list[Int32] | None = wire(None, tag=0)


class CurrentValue(Struct):
    member_epoch: Int32
    previous_member_epoch: Int32
    state: Int8
    assigned_partitions: list[HeldTopic]
    partitions_pending_revocation: list[HeldTopic]


class RegexValue(Struct):
    topics: list[str]
    version: Int64
    timestamp: Int64


_TYPES: dict[type[Struct], int] = {
    GroupValue: 3,
    MemberValue: 5,
    TargetEpochValue: 6,
    TargetValue: 7,
    CurrentValue: 8,
    RegexValue: 16,
}
_VALUES = {number: cls for cls, number in _TYPES.items()}


def tombstone(cls: type[Struct], key: GroupKey | PartKey) -> RawRecord:
    return codec.prefixed(_TYPES[cls], codec.encode(key, 0)), None


def encode(key: GroupKey | PartKey, value: Struct) -> RawRecord:
    return tombstone(type(value), key)[0], codec.prefixed(0, codec.encode(value, 0, True))


def decode(key: bytes, value: bytes) -> tuple[PartKey, Struct] | None:
    """Return None for the records of other kinds of group. Raises ProtocolError."""
    if (cls := _VALUES.get(codec.read_int16(key, "group record key"))) is None:
        return None
    if version := codec.read_int16(value, cls.__name__):
        raise ProtocolError(f"Unknown version {version} of {cls.__name__}")
    if cls in (GroupValue, TargetEpochValue):
        named = PartKey(group_id=codec.decode(GroupKey, key, 0, start=2).group_id, name="")
    else:
        named = codec.decode(PartKey, key, 0, start=2)
    return named, codec.decode(cls, value, 0, True, start=2)
