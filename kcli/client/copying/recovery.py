"""Which of the records that an interrupted copy was sending have arrived.

The target itself is the witness. Transactions would spare us the question, but would show the
aborted half of an interrupted copy to every consumer that has Kafka's default isolation level.
"""

import hashlib
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from kcli.client.network.brokers import Brokers
from kcli.client.network.list_offsets import DEBUGGER, LATEST, list_offsets
from kcli.client.network.routing import route
from kcli.client.offset_ranges import OffsetLookup, Offsets
from kcli.client.records.reported import ConsumerRecord
from kcli.client.settings import ClientSettings
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli_storage.records.codec import Headers, encode_record

_QUIET_S = 1.0


def settled_ends(
    properties: Mapping[str, str],
    offset_lookup: OffsetLookup,
    partitions: Collection[TopicPartition],
    *,
    is_numbered: bool,
) -> Offsets:
    """Wait until all that the leaders have stored can be read. Return the ends then."""
    with Brokers(ClientSettings(properties)) as brokers:
        if not is_numbered:
            # Nothing would stop a late request, so each leader gets time to read its sockets.
            brokers.retry(lambda: _log_ends(brokers, partitions))
            time.sleep(_QUIET_S)
        written = brokers.retry(lambda: _log_ends(brokers, partitions))

        def readable() -> Offsets:
            ends = offset_lookup.ends(partitions)
            # A new leader may have less than the last one had.
            now = _log_ends(brokers, partitions)
            for partition in partitions:
                if ends[partition] < min(written[partition], now[partition]):
                    message = f"The replicas of {partition} have not caught up with its leader"
                    raise KafkaError(ErrorCode.NOT_ENOUGH_REPLICAS, message)
            return ends

        return brokers.retry(readable)


def _log_ends(brokers: Brokers, partitions: Collection[TopicPartition]) -> Offsets:
    """The partitions are of one topic."""
    (topic,) = {partition.topic for partition in partitions}
    brokers.forget_topic(topic)
    routes, ends = route(brokers, partitions, create=False), {}
    for error in routes.failures.values():
        raise error
    for node_id, led in routes.by_leader.items():
        times, timeout_ms = dict.fromkeys(led, LATEST), brokers.settings.request_timeout_ms
        answers = list_offsets(brokers, node_id, times, timeout_ms=timeout_ms, replica_id=DEBUGGER)
        for partition, code, offset in answers:
            if code:
                raise KafkaError(code, f"Cannot find the end of {partition}")
            ends[partition] = offset
    return ends


class RecordFingerprint(NamedTuple):
    """What tells a record from others, in little memory. `key` and `content` are digests."""

    partition: int
    offset: int
    timestamp: int
    key: bytes
    content: bytes

    @classmethod
    def of(cls, record: ConsumerRecord) -> "RecordFingerprint":
        _, partition, offset, timestamp, _, key, value, headers, _ = record
        content = digest(partition, key, value, headers)
        return cls(partition, offset, timestamp, digest(partition, key), content)


def digest(
    partition: int, key: bytes | None, value: bytes | None = None, headers: Headers = ()
) -> bytes:
    return hashlib.blake2b(
        encode_record(partition, 0, key, value, headers), digest_size=16
    ).digest()


def not_arrived(
    sent: Sequence[RecordFingerprint],
    found: Iterable[RecordFingerprint],
    *,
    compacted: bool,
    keeps_timestamps: bool,
) -> list[RecordFingerprint]:
    """Return those of `sent` that `found` lacks. It may have other producers' records too."""

    def content(fingerprint: RecordFingerprint) -> object:
        return (
            (fingerprint.timestamp, fingerprint.content)
            if keeps_timestamps
            else fingerprint.content
        )

    wanted = set(map(content, sent))
    arrivals = Counter(filter(wanted.__contains__, map(content, found)))
    missing, last_of_key = [], {}
    for fingerprint in sent:
        if arrivals[content(fingerprint)]:
            arrivals[content(fingerprint)] -= 1
            last_of_key[fingerprint.key] = fingerprint.offset
        else:
            missing.append(fingerprint)
    if compacted:
        # Sending a record that was compacted away would put an old value after the new one.
        return [
            fingerprint
            for fingerprint in missing
            if fingerprint.offset > last_of_key.get(fingerprint.key, -1)
        ]
    return missing
