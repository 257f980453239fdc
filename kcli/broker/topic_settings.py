"""The settings in force on this broker: a topic's own, then the dynamic ones, then its file's."""

from collections.abc import Mapping
from functools import lru_cache

from kcli.broker.lifecycle import BrokerLifecycle
from kcli.config.dynamic import Throttles
from kcli.config.node import NodeConfig
from kcli.config.topic import TopicConfig, resolve_topic_config
from kcli.metadata.records import Resource
from kcli.metadata.topics import INTERNAL_TOPICS
from kcli_storage.config import LogConfig
from kcli_storage.records.compression import Codec

Items = tuple[tuple[str, str], ...]

# A coordinator reads all of its partitions when it starts, so they are not left to fill a segment.
INTERNAL_ROLL_BYTES = 64 * 1024

_CODECS = {codec.name.lower(): codec for codec in Codec} | {"uncompressed": Codec.NONE}


class TopicSettings:
    def __init__(self, config: NodeConfig, lifecycle: BrokerLifecycle) -> None:
        self._config, self._lifecycle = config, lifecycle
        # Most topics have the same settings, and so share one object.
        self._resolve = lru_cache(maxsize=256)(self._resolve_afresh)

    def dynamic(self) -> tuple[Mapping[str, str], Mapping[str, str]]:
        """This broker's dynamic settings, and the cluster's."""
        configs = self._lifecycle.image.configs.of
        return configs(Resource.BROKER, str(self._lifecycle.id)), configs(Resource.BROKER, "")

    def throttles(self) -> Throttles:
        own, cluster = self.dynamic()
        return Throttles({**cluster, **own})

    def cleaner_backoff_ms(self) -> int:
        own, cluster = self.dynamic()
        setting = NodeConfig.log_cleaner_backoff_ms
        text = own.get(setting.name, cluster.get(setting.name))
        return self._config.log_cleaner_backoff_ms if text is None else setting.parse(text)

    def of(self, topic: str) -> tuple[TopicConfig, LogConfig]:
        layers = (self._lifecycle.image.configs.of(Resource.TOPIC, topic), *self.dynamic())
        return self._resolve(topic in INTERNAL_TOPICS, *(tuple(layer.items()) for layer in layers))

    def _resolve_afresh(self, is_internal: bool, *layers: Items) -> tuple[TopicConfig, LogConfig]:
        overrides, own, cluster = map(dict, layers)
        config = resolve_topic_config(overrides, own, cluster, self._config.given)
        deletes = "delete" in config.cleanup_policy
        roll_bytes = INTERNAL_ROLL_BYTES if is_internal else LogConfig().compaction_roll_bytes
        return config, LogConfig(
            segment_bytes=config.roll_bytes,
            segment_ms=config.segment_ms,
            segment_jitter_ms=config.segment_jitter_ms,
            segment_index_bytes=config.segment_index_bytes,
            index_interval_bytes=config.index_interval_bytes,
            max_message_bytes=config.max_message_bytes,
            max_decompressed_bytes=config.max_decompressed_message_bytes,
            codec=_CODECS.get(config.compression_type),
            compression_level={
                "gzip": config.compression_gzip_level,
                "lz4": config.compression_lz4_level,
                "zstd": config.compression_zstd_level,
            }.get(config.compression_type),
            log_append_time=config.log_append_time,
            compact=config.compacted,
            retention_ms=config.retention_ms if deletes else -1,
            retention_bytes=config.retention_bytes if deletes else -1,
            delete_retention_ms=config.delete_retention_ms,
            min_compaction_lag_ms=config.min_compaction_lag_ms,
            max_compaction_lag_ms=config.max_compaction_lag_ms,
            min_dirty_ratio=config.min_cleanable_dirty_ratio,
            compaction_roll_bytes=roll_bytes,
            timestamp_before_max_ms=config.message_timestamp_before_max_ms,
            timestamp_after_max_ms=config.message_timestamp_after_max_ms,
            producer_expiration_ms=self._config.producer_id_expiration_ms,
        )
