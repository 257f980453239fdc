"""Replicas whose logs are damaged. None leads or follows until the controller has decided on it."""

import logging
from collections.abc import Iterator

from kcli.broker.logs import LogManager
from kcli.broker.replication.partition import Partition
from kcli.common.topic_partition import TopicIdPartition
from kcli.metadata.records import NO_LEADER, PartitionRecord
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.internal.control import Condition, LogEnd
from kcli_storage.directory.inventory import Damage

logger = logging.getLogger(__name__)


class _StoppedReplica:  # No dataclass: importing that module is 5 ms of a node's start.
    def __init__(
        self, topic: str, state: PartitionRecord, damage: Damage, active_epoch: int = -1
    ) -> None:
        self.topic, self.state, self.damage = topic, state, damage
        # The last leader epoch in which it took part. That epoch's leader may still count on it.
        self.active_epoch = active_epoch
        self.was_excluded = False

    def is_excluded(self, broker_id: int) -> bool:
        return broker_id in self.state.damaged and self.state.leader_epoch > self.active_epoch


class DamagedReplicas:
    """A damaged log is refilled if another replica leads, and salvaged if it is elected itself."""

    def __init__(self, logs: LogManager) -> None:
        self._logs = logs
        self._stopped: dict[TopicIdPartition, _StoppedReplica] = {}

    def __bool__(self) -> bool:
        return bool(self._stopped)

    def stop(self, partition: Partition, reason: str) -> None:
        """Take a closed partition whose reader has met damage."""
        state, damage = partition.state, self._logs.stop(partition.log, reason)
        self._add(_StoppedReplica(partition.topic, state, damage, state.leader_epoch))

    def holds_back(self, topic: str, state: PartitionRecord, broker_id: int) -> bool:
        """Whether a replica cannot be opened yet. Raises StorageError."""
        key, name = (state.topic_id, state.index), (topic, state.index)
        if key not in self._stopped:
            damage = self._logs.damage(name, state.topic_id, is_suspect=broker_id in state.damaged)
            if damage is None:
                return False
            self._add(_StoppedReplica(topic, state, damage))
        stopped = self._stopped[key]
        stopped.state = state
        if stopped.is_excluded(broker_id):
            is_news, stopped.was_excluded = not stopped.was_excluded, True
            if state.leader == NO_LEADER:
                if is_news:
                    _tell_the_way_on(topic, state.index)
                return True
            kept = self._logs.dismiss(name)
            where = f". What was left of it is in {kept}" if kept else ""
            logger.warning("Copying %s-%d anew from broker %d%s", *name, state.leader, where)
        elif stopped.was_excluded and state.leader == broker_id:
            self._logs.salvage(name, state.leader_epoch)
            logger.warning("%s-%d goes on with what could be read of it", *name)
        else:
            return True
        del self._stopped[key]
        return False

    def forget(self, topic_id: bytes, index: int | None = None) -> None:
        """Delete the damaged logs of a topic, or one of them, that this broker no longer has."""
        for key in [key for key in self._stopped if key[0] == topic_id and index in (None, key[1])]:
            self._logs.discard_damaged((self._stopped.pop(key).topic, key[1]), keep_files=False)

    def refusal(self, state: PartitionRecord) -> KafkaError | None:
        if (stopped := self._stopped.get((state.topic_id, state.index))) is None:
            return None
        message = f"{stopped.topic}-{state.index} is damaged: {stopped.damage.reason}."
        return KafkaError(ErrorCode.KAFKA_STORAGE_ERROR, message)

    def log_ends(self, broker_id: int) -> Iterator[LogEnd]:
        for each in self._stopped.values():
            expected = each.damage.expected
            yield LogEnd(
                topic_id=each.state.topic_id,
                index=each.state.index,
                leader_epoch=each.state.leader_epoch,
                last_epoch=expected.last_epoch,
                end_offset=expected.end_offset,
                size_bytes=each.damage.size_bytes,
                condition=Condition.EXCLUDED if each.is_excluded(broker_id) else Condition.DAMAGED,
            )

    def _add(self, stopped: _StoppedReplica) -> None:
        state = stopped.state
        self._stopped[state.topic_id, state.index] = stopped
        logger.error("%s-%d is damaged: %s", stopped.topic, state.index, stopped.damage.reason)


def _tell_the_way_on(topic: str, index: int) -> None:
    logger.error(
        "%s-%d is offline until a replica that has all its records is running. If there is none, "
        "restore its files and restart this broker, or go on with what can be read: "
        "kafka-leader-election --election-type unclean --topic %s --partition %d",
        *(topic, index, topic, index),
    )
