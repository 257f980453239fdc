"""Sends leaders' ISR proposals to the controller until the metadata answers (KIP-497).

A follower that joins is named with its broker epoch, so that its next run cannot join in its
place (KIP-903).
"""

from kcli.broker.controllers import Purpose
from kcli.broker.lifecycle import REPLY_TIMEOUT_MS, BrokerLifecycle
from kcli.broker.replication.partition import Partition
from kcli.common.clock import Alarm, Clock
from kcli.common.pending import start
from kcli.common.topic_partition import TopicIdPartition
from kcli.protocol.internal.control import AlterIsrRequest

REPEAT_MS = 500


class AlterPartitionManager:
    def __init__(self, clock: Clock, lifecycle: BrokerLifecycle) -> None:
        self._lifecycle = lifecycle
        self._proposing: dict[TopicIdPartition, Partition] = {}
        self._is_sending = self._has_news = False
        self._next = Alarm(clock, lambda: start(self._send()))

    def proposed(self, partition: Partition) -> None:
        self._proposing[partition.key] = partition
        self._has_news = True
        if not self._is_sending:
            self._next.set()

    async def _send(self) -> None:
        changes = []
        for key, partition in list(self._proposing.items()):
            if partition.leadership and partition.leadership.proposal:
                changes.append(partition.leadership.proposal)
            else:
                del self._proposing[key]
        if not changes:
            return
        lifecycle, controllers = self._lifecycle, self._lifecycle.controllers
        request = AlterIsrRequest(
            controller_epoch=controllers.epoch,
            broker_id=lifecycle.id,
            broker_epoch=lifecycle.epoch,
            changes=changes,
        )
        self._is_sending, self._has_news = True, False
        reply = await controllers.call(Purpose.ISR, request, REPLY_TIMEOUT_MS)
        self._is_sending = False
        self._next.set(0 if self._has_news or reply is None else REPEAT_MS)
