"""The settings of a topic, and the broker settings that give them their defaults."""

from collections.abc import Mapping
from typing import Any

from kcli.common.errors import ConfigError
from kcli.config.settings import (
    LONG_MAX,
    Setting,
    Settings,
    boolean,
    double,
    int32,
    int64,
    optional,
    split_list,
    string,
    strings,
)

_MINUTE_MS = 60_000
_HOUR_MS = 60 * _MINUTE_MS
_DAY_MS = 24 * _HOUR_MS
_LARGEST_ARRAY = 2**31 - 9


def _gzip_level(name: str, help: str) -> Setting[int]:
    in_range = int32(name, -1, help, minimum=-1, maximum=9).convert

    def convert(text: str) -> int:
        if (level := in_range(text)) == 0:
            raise ValueError("from 1 to 9, or -1")
        return level

    return Setting(name, "int", -1, help, convert, "1 to 9, or -1")


def _replica_list(name: str, help: str) -> Setting[tuple[str, ...]]:
    allowed = "* or a list of PARTITION:BROKER"

    def convert(text: str) -> tuple[str, ...]:
        items = tuple(filter(None, split_list(text)))
        halves = (half for item in items for half in item.partition(":")[::2])
        if items != ("*",) and not all(h.isascii() and h.isdigit() and len(h) < 11 for h in halves):
            raise ValueError(allowed)
        return items

    return Setting(name, "list", (), help, convert, allowed)


class TopicConfig(Settings):
    """A topic's effective values. Build one with `resolve_topic_config`."""

    noun = "topic config"

    cleanup_policy = strings(
        "cleanup.policy",
        ("delete",),
        "How old records go. A compacted topic refuses records that have no key.",
        choices=("compact", "delete"),
    )
    compression_type = string(
        "compression.type",
        "producer",
        "The codec of stored batches.",
        choices=("uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"),
    )
    compression_gzip_level = _gzip_level("compression.gzip.level", "The level for gzip.")
    compression_lz4_level = int32(
        "compression.lz4.level", 9, "The level for lz4.", minimum=1, maximum=17
    )
    compression_zstd_level = int32(
        "compression.zstd.level", 3, "The level for zstd.", minimum=-131072, maximum=22
    )
    delete_retention_ms = int64(
        "delete.retention.ms", _DAY_MS, "How long compaction keeps a tombstone.", minimum=0
    )
    dead_letter_queue = boolean(
        "errors.deadletterqueue.group.enable", False, "Take the dead letters of share groups."
    )
    file_delete_delay_ms = int64(
        "file.delete.delay.ms", _MINUTE_MS, "How long a dropped segment stays on disk.", minimum=0
    )
    flush_messages = int64(
        "flush.messages", LONG_MAX, "Sync to disk after this many records.", minimum=1
    )
    flush_ms = int64("flush.ms", LONG_MAX, "Sync to disk this long after a write.", minimum=0)
    follower_throttled_replicas = _replica_list(
        "follower.replication.throttled.replicas", "Replicas whose fetching is throttled."
    )
    leader_throttled_replicas = _replica_list(
        "leader.replication.throttled.replicas", "Replicas whose serving of followers is throttled."
    )
    index_interval_bytes = int32(
        "index.interval.bytes", 4096, "Bytes of log between two index entries.", minimum=0
    )
    internal_segment_bytes = optional(
        int32("internal.segment.bytes", 0, "Replaces segment.bytes, with no floor.", minimum=1)
    )
    local_retention_bytes = int64(
        "local.retention.bytes", -2, "Bytes kept locally under tiered storage.", minimum=-2
    )
    local_retention_ms = int64(
        "local.retention.ms", -2, "Time kept locally under tiered storage.", minimum=-2
    )
    max_compaction_lag_ms = int64(
        "max.compaction.lag.ms", LONG_MAX, "The longest a record waits for compaction.", minimum=1
    )
    max_decompressed_message_bytes = int32(
        "max.decompressed.message.bytes",
        _LARGEST_ARRAY,
        "The most that the broker decompresses of a batch; never over 256 MiB.",
        minimum=1,
        maximum=_LARGEST_ARRAY,
    )
    max_message_bytes = int32(
        "max.message.bytes", 1048588, "The largest batch, after compression.", minimum=0
    )
    message_timestamp_after_max_ms = int64(
        "message.timestamp.after.max.ms",
        _HOUR_MS,
        "How far ahead of the broker's clock a record's timestamp may be.",
        minimum=0,
    )
    message_timestamp_before_max_ms = int64(
        "message.timestamp.before.max.ms",
        LONG_MAX,
        "How far behind the broker's clock a record's timestamp may be.",
        minimum=0,
    )
    message_timestamp_type = string(
        "message.timestamp.type",
        "CreateTime",
        "Whether records carry the producer's time or the broker's.",
        choices=("CreateTime", "LogAppendTime"),
    )
    min_cleanable_dirty_ratio = double(
        "min.cleanable.dirty.ratio", 0.5, "The uncompacted share of a log that starts compaction."
    )
    min_compaction_lag_ms = int64(
        "min.compaction.lag.ms", 0, "How long a record is safe from compaction.", minimum=0
    )
    min_insync_replicas = int32(
        "min.insync.replicas",
        1,
        "In-sync replicas that acks=all needs; capped at the topic's replica count.",
        minimum=1,
    )
    preallocate = boolean("preallocate", False, "Give a new segment its full size at once.")
    remote_copy_lag_bytes = int64(
        "remote.copy.lag.bytes", -1, "Bytes held back from tiered storage.", minimum=-1
    )
    remote_copy_lag_ms = int64(
        "remote.copy.lag.ms", 0, "Time held back from tiered storage.", minimum=-1
    )
    remote_log_copy_disable = boolean(
        "remote.log.copy.disable", False, "Stop copying to tiered storage."
    )
    remote_log_delete_on_disable = boolean(
        "remote.log.delete.on.disable", False, "Delete tiered data when tiering is switched off."
    )
    remote_storage_enable = boolean(
        "remote.storage.enable", False, "Use tiered storage. kcli refuses true."
    )
    retention_bytes = int64("retention.bytes", -1, "Bytes that a partition keeps; -1 is all.")
    retention_ms = int64(
        "retention.ms", 7 * _DAY_MS, "How long records are kept; -1 is for ever.", minimum=-1
    )
    segment_bytes = int32(
        "segment.bytes", 1 << 30, "The size at which a new segment starts.", minimum=1 << 20
    )
    segment_index_bytes = int32(
        "segment.index.bytes", 10 << 20, "The index size at which a new segment starts.", minimum=4
    )
    segment_jitter_ms = int64(
        "segment.jitter.ms", 0, "The most that is taken off segment.ms at random.", minimum=0
    )
    segment_ms = int64(
        "segment.ms", 7 * _DAY_MS, "The age at which a new segment starts.", minimum=1
    )
    unclean_leader_election_enable = boolean(
        "unclean.leader.election.enable",
        False,
        "Let a replica that may lack records lead when no other can.",
    )

    def __init__(self, values: Mapping[str, object] | None = None) -> None:
        super().__init__(values)
        self.compacted = "compact" in self.cleanup_policy
        self.log_append_time = self.message_timestamp_type == "LogAppendTime"
        self.roll_bytes = self.internal_segment_bytes or self.segment_bytes

    def undeclared(self, name: str, text: str) -> None:
        if name in TOPIC_NAMES:
            raise ConfigError(f"{name} is a broker's setting. Did you mean {TOPIC_NAMES[name]}?")
        super().undeclared(name, text)


ACTED_ON = frozenset(
    {
        "cleanup.policy",
        "compression.gzip.level",
        "compression.lz4.level",
        "compression.type",
        "compression.zstd.level",
        "delete.retention.ms",
        "file.delete.delay.ms",
        "flush.messages",
        "flush.ms",
        "follower.replication.throttled.replicas",
        "index.interval.bytes",
        "internal.segment.bytes",
        "leader.replication.throttled.replicas",
        "max.compaction.lag.ms",
        "max.decompressed.message.bytes",
        "max.message.bytes",
        "message.timestamp.after.max.ms",
        "message.timestamp.before.max.ms",
        "message.timestamp.type",
        "min.cleanable.dirty.ratio",
        "min.compaction.lag.ms",
        "min.insync.replicas",
        "retention.bytes",
        "retention.ms",
        "segment.bytes",
        "segment.index.bytes",
        "segment.jitter.ms",
        "segment.ms",
        "unclean.leader.election.enable",
    }
)
"""The topic configs that take full effect. The others are checked, stored and reported."""

SYNONYMS: dict[str, tuple[str, ...]] = {
    "cleanup.policy": ("log.cleanup.policy",),
    "compression.gzip.level": ("compression.gzip.level",),
    "compression.lz4.level": ("compression.lz4.level",),
    "compression.type": ("compression.type",),
    "compression.zstd.level": ("compression.zstd.level",),
    "delete.retention.ms": ("log.cleaner.delete.retention.ms",),
    "file.delete.delay.ms": ("log.segment.delete.delay.ms",),
    "flush.messages": ("log.flush.interval.messages",),
    "flush.ms": ("log.flush.interval.ms", "log.flush.scheduler.interval.ms"),
    "index.interval.bytes": ("log.index.interval.bytes",),
    "local.retention.bytes": ("log.local.retention.bytes",),
    "local.retention.ms": ("log.local.retention.ms",),
    "max.compaction.lag.ms": ("log.cleaner.max.compaction.lag.ms",),
    "max.decompressed.message.bytes": ("max.decompressed.message.bytes",),
    "max.message.bytes": ("message.max.bytes",),
    "message.timestamp.after.max.ms": ("log.message.timestamp.after.max.ms",),
    "message.timestamp.before.max.ms": ("log.message.timestamp.before.max.ms",),
    "message.timestamp.type": ("log.message.timestamp.type",),
    "min.cleanable.dirty.ratio": ("log.cleaner.min.cleanable.ratio",),
    "min.compaction.lag.ms": ("log.cleaner.min.compaction.lag.ms",),
    "min.insync.replicas": ("min.insync.replicas",),
    "preallocate": ("log.preallocate",),
    "remote.copy.lag.bytes": ("log.remote.copy.lag.bytes",),
    "remote.copy.lag.ms": ("log.remote.copy.lag.ms",),
    "retention.bytes": ("log.retention.bytes",),
    "retention.ms": ("log.retention.ms", "log.retention.minutes", "log.retention.hours"),
    "segment.bytes": ("log.segment.bytes",),
    "segment.index.bytes": ("log.index.size.max.bytes",),
    "segment.jitter.ms": ("log.roll.jitter.ms", "log.roll.jitter.hours"),
    "segment.ms": ("log.roll.ms", "log.roll.hours"),
    "unclean.leader.election.enable": ("unclean.leader.election.enable",),
}
"""The broker settings behind a topic config, strongest first. Only the first may be dynamic."""

TOPIC_NAMES = {synonym: name for name, synonyms in SYNONYMS.items() for synonym in synonyms}
_UNIT_MS = {"minutes": _MINUTE_MS, "hours": _HOUR_MS}


def _unit_ms(synonym: str) -> int | None:
    return _UNIT_MS.get(synonym.rpartition(".")[2])


def _broker_setting(synonym: str, of: Setting[Any]) -> Setting[Any]:
    help = f"The default of a topic's {of.name}."
    if unit := _unit_ms(synonym):
        least = {"segment.ms": 1, "segment.jitter.ms": 0}.get(of.name)
        setting = int32(synonym, of.default // unit, help, minimum=least)
    else:
        setting = Setting(synonym, of.type, of.default, help, of.convert, of.allowed)
    # Of several spellings, only the weakest has a default.
    return setting if synonym == SYNONYMS[of.name][-1] else optional(setting)


BROKER_SYNONYMS = {
    synonym: _broker_setting(synonym, TopicConfig.declared[name])
    for synonym, name in TOPIC_NAMES.items()
}


def validate_topic_config(overrides: Mapping[str, str | None]) -> None:
    """Raise `ConfigError` unless a topic can have exactly these overrides."""
    for name, value in overrides.items():
        if value is None:
            raise ConfigError(f"The topic config {name} has no value.")
    config = TopicConfig(overrides)
    if config.remote_storage_enable:
        raise ConfigError("remote.storage.enable cannot be true: kcli has no tiered storage.")
    if config.min_compaction_lag_ms > config.max_compaction_lag_ms:
        raise ConfigError(
            f"min.compaction.lag.ms ({config.min_compaction_lag_ms}) is greater than "
            f"max.compaction.lag.ms ({config.max_compaction_lag_ms})."
        )


def resolve_topic_config(overrides: Mapping[str, str], *layers: Mapping[str, str]) -> TopicConfig:
    """Return a topic's effective values.

    `layers` hold broker settings, strongest first: this broker's dynamic ones, the cluster's
    dynamic defaults, the node's file (`NodeConfig.given`).
    """
    broker = {name: text for layer in reversed(layers) for name, text in layer.items()}
    inherited: dict[str, object] = {}
    for name, synonyms in SYNONYMS.items():
        if synonym := next((synonym for synonym in synonyms if synonym in broker), None):
            unit = _unit_ms(synonym)
            inherited[name] = max(-1, int(broker[synonym]) * unit) if unit else broker[synonym]
    return TopicConfig({**inherited, **overrides})
