"""Each partitioner as a function, by the name that the producer's settings give it.

The producer itself needs none for "murmur2" and "sticky": its accumulator does those in bulk.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import count

import mmh3

from kcli.client.producer.partitioner import Partitioner, partition_for
from kcli.client.producer.settings import ProducerSettings
from kcli.common.errors import ConfigError

_POSITIVE = 1 << 31
_FNV_START, _FNV_PRIME = 0x811C9DC5, 0x01000193


def named_partitioner(name: str) -> Partitioner:
    return _PARTITIONERS[name]()


def choose_partitioner(settings: ProducerSettings, own: Partitioner | None = None) -> Partitioner:
    """Where a producer with these settings puts a record. None is left to the sticky turns."""
    name = settings.partitioner
    if own is None:
        return named_partitioner("sticky" if name == "murmur2" and settings.ignore_keys else name)
    if not callable(own):
        raise ConfigError("A partitioner is a function. Name a built-in one in partitioner.class.")
    if name != "murmur2":
        raise ConfigError("Give either a partitioner or partitioner.class, not both.")
    return own


def _hashing_keys(hash_of: Callable[[bytes], int]) -> Partitioner:
    return lambda topic, key, value, n: None if key is None else hash_of(key) % n


def _hashing_nulls_too(hash_of: Callable[[bytes], int]) -> Partitioner:
    return lambda topic, key, value, n: hash_of(key or b"") % n


def _consistent_random() -> Partitioner:
    """librdkafka's default, which alone takes an empty key for none."""
    return lambda topic, key, value, n: zlib.crc32(key) % n if key else None


def _fnv1a(key: bytes) -> int:
    """As librdkafka and Sarama use it: the size of the hash, taken as a signed number."""
    hashed = _FNV_START
    for byte in key:
        hashed = (hashed ^ byte) * _FNV_PRIME & 0xFFFF_FFFF
    return min(hashed, (1 << 32) - hashed)


def _murmur2() -> Partitioner:
    return lambda topic, key, value, n: None if key is None else partition_for(key, n)


def _sticky() -> Partitioner:
    return lambda topic, key, value, n: None


def _murmur3() -> Partitioner:
    return _hashing_keys(lambda key: mmh3.hash(key) % _POSITIVE)


def _round_robin() -> Partitioner:
    turns: defaultdict[str, count[int]] = defaultdict(count)
    return lambda topic, key, value, n: next(turns[topic]) % n


def _refuse_keys(topic: str, key: bytes | None, value: bytes | None, partitions: int) -> None:
    if key is not None:
        raise ConfigError(
            "A record with a key must name its partition, since partitioner.class is none "
            "or a Java class that kcli cannot load.",
            hint="Name a partition, or set partitioner.class=murmur2 to hash keys as Java does "
            "by default.",
        )


_PARTITIONERS: dict[str, Callable[[], Partitioner]] = {
    "consistent": partial(_hashing_nulls_too, zlib.crc32),
    "consistent_random": _consistent_random,
    "fnv1a": partial(_hashing_nulls_too, _fnv1a),
    "fnv1a_random": partial(_hashing_keys, _fnv1a),
    "murmur2": _murmur2,
    "murmur2_with_nulls": partial(_hashing_nulls_too, partial(partition_for, count=_POSITIVE)),
    "murmur3": _murmur3,
    "none": lambda: _refuse_keys,
    "round-robin": _round_robin,
    "sticky": _sticky,
}
