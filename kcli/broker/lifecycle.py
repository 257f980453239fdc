"""A broker's place in its cluster: it registers, heartbeats, and follows the metadata (KIP-631)."""

import logging
from collections.abc import Callable
from random import Random

from kcli.broker.controllers import LONGEST_PAUSE_MS, Controllers, Purpose
from kcli.broker.logs import LogManager
from kcli.broker.network import Address, Connect
from kcli.common.clock import Clock, sleep
from kcli.common.errors import KcliError
from kcli.common.pending import Pending, start
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.metadata.names import DISK_IGNORES_CASE
from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import BrokerRecord
from kcli.protocol.errors import ErrorCode
from kcli.protocol.internal.control import (
    BrokerHeartbeatRequest,
    ControlResponse,
    Endpoint,
    FetchMetadataRequest,
    FileSetting,
    LogEnd,
    RegisterRequest,
)
from kcli_storage.errors import StorageError

logger = logging.getLogger(__name__)

METADATA_WAIT_MS = 3000
REPLY_TIMEOUT_MS = 2000
REGISTER_TIMEOUT_MS = 5000
HAND_OVER_MS = 5000
# The controller may take a moment to see that our last run's connection has closed.
DUPLICATE_PATIENCE_MS = 1000

# The controller decides by these, and takes them from a broker's file if its own lacks them.
CLUSTER_SETTINGS = (
    "auto.leader.rebalance.enable",
    "broker.session.timeout.ms",
    "default.replication.factor",
    "delete.topic.enable",
    "kcli.max.partitions",
    "leader.imbalance.check.interval.seconds",
    "min.insync.replicas",
    "num.partitions",
    "unclean.leader.election.enable",
)


class BrokerLifecycle:
    """`ready` resolves once the broker is unfenced, and `failed` with a reason to exit."""

    def __init__(
        self,
        config: NodeConfig,
        clock: Clock,
        random: Random,
        connect: Connect,
        controllers: list[Address],
        logs: LogManager,
    ) -> None:
        self.image = MetadataImage()
        self.id = next((i for i in (config.node_id, logs.node_id) if i is not None), -1)
        self.epoch = -1
        self.ready: Pending[None] = Pending()
        self.failed: Pending[Exception] = Pending()
        self.controllers = Controllers(controllers, connect, clock, self.beat_now)
        self._config, self._clock, self._logs = config, clock, logs
        self._incarnation = random.randbytes(16)
        self._handed_over: Pending[None] | None = None
        self._next_beat: Pending[None] = Pending()

    def start(
        self, on_metadata: Callable[[MetadataDelta], None], log_ends: Callable[[], list[LogEnd]]
    ) -> None:
        start(self._run(on_metadata, log_ends))

    def beat_now(self) -> None:
        self._next_beat.resolve(None)

    def hand_over(self) -> Pending[None]:
        """Give up every leadership and ISR place, if a controller and another broker are there."""
        others = [broker for broker in self.image.brokers.live() if broker.id != self.id]
        if not (others and self.ready.done and self._config.controlled_shutdown_enable):
            return Pending.of(None)
        self._handed_over = sleep(self._clock, HAND_OVER_MS)
        self.beat_now()
        return self._handed_over

    @property
    def _record(self) -> BrokerRecord | None:
        record = self.image.brokers.get(self.id)
        return record if record and record.epoch == self.epoch else None

    async def _run(
        self, on_metadata: Callable[[MetadataDelta], None], log_ends: Callable[[], list[LogEnd]]
    ) -> None:
        try:
            await self._register()
            start(self._follow_metadata(on_metadata))
            while True:
                await self._heartbeat_until_refused(log_ends)
                await sleep(self._clock, LONGEST_PAUSE_MS)
                await self._register()
        except (KcliError, StorageError) as error:
            self.failed.resolve(error)

    async def _register(self) -> None:
        first_refused_ms, has_said = None, False
        while True:
            request = self._registration()
            reply = await self.controllers.call(Purpose.SESSION, request, REGISTER_TIMEOUT_MS)
            if reply is None:
                if self.controllers.are_unreachable and not has_said:
                    logger.info("Waiting for a controller")
                    has_said = True
                continue
            if not reply.error_code:
                break
            now = self._clock.now_ms()
            if reply.error_code == ErrorCode.DUPLICATE_BROKER_REGISTRATION:
                first_refused_ms = first_refused_ms or now
                if now - first_refused_ms >= DUPLICATE_PATIENCE_MS:
                    raise KcliError(str(reply.error_message))
            elif reply.error_code != ErrorCode.REQUEST_TIMED_OUT:
                raise KcliError(str(reply.error_message))
            await sleep(self._clock, LONGEST_PAUSE_MS)
        self.id, self.epoch = reply.broker_id, reply.offset
        self._logs.registered(reply.cluster_id, self.id, self.epoch)

    def _registration(self) -> RegisterRequest:
        config, logs = self._config, self._logs
        settings = {name: config.given[name] for name in CLUSTER_SETTINGS if name in config.given}
        settings |= {DISK_IGNORES_CASE: "true"} if logs.ignores_case else {}
        return RegisterRequest(
            cluster_id=logs.cluster_id,
            broker_id=self.id,
            incarnation=self._incarnation,
            directories=logs.directory_ids,
            tail=logs.tail,
            metadata_offset=max(logs.metadata_offset, self.image.offset),
            last_epoch=logs.broker_epoch,
            has_logs=any(each.logs for each in logs.directories),
            endpoints=[
                Endpoint(listener=name, host=host, port=port)
                for name, host, port in config.advertised_listeners
            ],
            rack=config.rack,
            settings=[FileSetting(name=name, value=value) for name, value in settings.items()],
        )

    async def _heartbeat_until_refused(self, log_ends: Callable[[], list[LogEnd]]) -> None:
        timeout_ms = min(REPLY_TIMEOUT_MS, self._config.broker_session_timeout_ms // 2)
        while True:
            self._next_beat = sleep(self._clock, self._config.broker_heartbeat_interval_ms)
            request = BrokerHeartbeatRequest(
                controller_epoch=self.controllers.epoch,
                broker_id=self.id,
                broker_epoch=self.epoch,
                metadata_offset=self.image.offset,
                stopping=self._handed_over is not None,
                log_ends=log_ends(),
            )
            reply = await self.controllers.call(Purpose.SESSION, request, timeout_ms)
            if reply and reply.error_code:
                return
            if reply:
                await self._next_beat
            elif self._handed_over and self.controllers.are_unreachable:
                self._handed_over.resolve(None)

    async def _follow_metadata(self, on_metadata: Callable[[MetadataDelta], None]) -> None:
        while True:
            request = FetchMetadataRequest(
                controller_epoch=self.controllers.epoch,
                cluster_id=self._logs.cluster_id or "",
                broker_id=self.id,
                offset=self.image.offset,
                max_wait_ms=METADATA_WAIT_MS,
            )
            timeout_ms = METADATA_WAIT_MS + REPLY_TIMEOUT_MS
            reply = await self.controllers.call(Purpose.METADATA, request, timeout_ms)
            # Metadata from before our registration may give us roles that a lost tail has cost us.
            if reply and (reply.error_code or reply.offset < self.epoch):
                await sleep(self._clock, LONGEST_PAUSE_MS)
            elif reply and reply.offset > self.image.offset:
                on_metadata(self._replay(reply))
                self._check_standing()

    def _replay(self, reply: ControlResponse) -> MetadataDelta:
        changes = MetadataDelta()
        if reply.snapshot is not None:
            self.image.restore(reply.offset, reply.snapshot, changes)
        for entry in reply.entries:
            self.image.replay(entry.data, changes)
        return changes

    def _check_standing(self) -> None:
        record = self._record
        if record and record.stopped and self._handed_over:
            self._handed_over.resolve(None)
        elif record and not record.fenced:
            self.ready.resolve(None)
        else:
            self.beat_now()
