"""The settings of one log."""

from typing import NamedTuple

from kcli_storage.records.codec import MAX_DECOMPRESSED_BYTES

UNLIMITED_MS = 2**63 - 1


class LogConfig(NamedTuple):
    """A log's settings, with Kafka's defaults."""

    segment_bytes: int = 1024**3
    segment_ms: int = 7 * 24 * 3600 * 1000
    segment_jitter_ms: int = 0
    segment_index_bytes: int = 10 * 1024**2
    index_interval_bytes: int = 4096
    max_message_bytes: int = 1024**2 + 12
    max_decompressed_bytes: int = MAX_DECOMPRESSED_BYTES
    codec: int | None = None  # None keeps each producer's.
    compression_level: int | None = None
    log_append_time: bool = False
    compact: bool = False
    retention_ms: int = -1  # Unlike in Kafka, these two keep everything unless they are set.
    retention_bytes: int = -1
    delete_retention_ms: int = 24 * 3600 * 1000
    min_compaction_lag_ms: int = 0
    max_compaction_lag_ms: int = UNLIMITED_MS
    min_dirty_ratio: float = 0.5
    compaction_roll_bytes: int = 2**31  # An active segment this large is sealed to be compacted.
    timestamp_before_max_ms: int = UNLIMITED_MS
    timestamp_after_max_ms: int = 3600 * 1000
    producer_expiration_ms: int = 24 * 3600 * 1000

    @property
    def decompression_limit(self) -> int:
        """Kafka's setting allows 2 GB, which is more than a small broker should ever hold."""
        return min(self.max_decompressed_bytes, MAX_DECOMPRESSED_BYTES)
