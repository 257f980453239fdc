"""The manager of brokers: registration, fencing, and the elections that follow (KIP-631)."""

from collections.abc import Collection
from typing import Protocol

from kcli.config.node import NodeConfig
from kcli.controller.managers.manager import AdminDecisions
from kcli.controller.partitions.elections import recover
from kcli.controller.partitions.partition_change import PartitionChange, without
from kcli.controller.policy import ControllerResult, Policy
from kcli.metadata.records import NO_LEADER, BrokerRecord, PartitionRecord, RemoveBrokerRecord
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.internal.control import (
    BrokerHeartbeatRequest,
    Condition,
    ControlResponse,
    LogEnd,
    RegisterRequest,
    Tail,
)
from kcli.protocol.messages.unregister_broker import (
    UnregisterBrokerRequest,
    UnregisterBrokerResponse,
)
from kcli.protocol.schema import Struct, replace

RECONNECT_GRACE_MS = 100
# Replicas that start together all report within this time, so the longest log can be chosen.
RECOVERY_WAIT_MS = 500
FIRST_GENERATED_ID = 1001


class Peer(Protocol):
    """The connection that a request came on."""

    @property
    def is_open(self) -> bool: ...


class BrokerSession:
    """What the active controller remembers, and never writes, of one broker's epoch."""

    def __init__(self, broker_epoch: int, deadline_ms: int) -> None:
        self.broker_epoch, self.deadline_ms = broker_epoch, deadline_ms
        self.peers: list[Peer] = []
        self.is_caught_up = self.wants_to_stop = False
        self.log_ends: dict[tuple[bytes, int], LogEnd] = {}
        self.reported_ms = 0

    def attach(self, peer: Peer) -> None:
        self.peers = [each for each in self.peers if each.is_open and each is not peer] + [peer]

    @property
    def is_connected(self) -> bool:
        return any(peer.is_open for peer in self.peers)


class ClusterControl:
    """Made anew for each term in which this controller is active."""

    def __init__(self, policy: Policy, now: int) -> None:
        self._policy, self._image = policy, policy.image
        self._sessions = {
            broker.id: BrokerSession(broker.epoch, now + self._timeout_ms)
            for broker in self._image.brokers.values()
            if not broker.stopped
        }

    def admin_decisions(self) -> AdminDecisions:
        return {UnregisterBrokerRequest: self.unregister}

    @property
    def deadline_ms(self) -> int | None:
        """When `review` is next due."""
        return min((session.deadline_ms for session in self._sessions.values()), default=None)

    def register(
        self, request: RegisterRequest, peer: Peer, now: int
    ) -> ControllerResult[ControlResponse]:
        """Raises KafkaError."""
        self._check_history(request)
        brokers = self._image.brokers.values()
        known = next((each for each in brokers if each.incarnation == request.incarnation), None)
        records: list[Struct] = []
        if known is None:
            broker_id = request.broker_id if request.broker_id >= 0 else self._free_id()
            self._check_id_is_free(broker_id, request, now)
            known = BrokerRecord(
                id=broker_id,
                epoch=self._image.offset + 1,
                incarnation=request.incarnation,
                directories=request.directories,
                endpoints=request.endpoints,
                rack=request.rack,
                settings=request.settings,
            )
            records = [known, *self._distrust(known, self._tail_of(known, request))]
            self._sessions.pop(broker_id, None)
        self._renew(known, peer, now)
        cluster_id = self._image.cluster.cluster_id
        response = ControlResponse(cluster_id=cluster_id, broker_id=known.id, offset=known.epoch)
        return ControllerResult(records, response)

    def heartbeat(self, request: BrokerHeartbeatRequest, peer: Peer, now: int) -> bool:
        """Return whether a `review` is called for. Raises KafkaError."""
        broker = self._image.brokers.get(request.broker_id)
        if not broker or broker.epoch != request.broker_epoch:
            raise KafkaError(ErrorCode.STALE_BROKER_EPOCH)
        if request.metadata_offset > self._image.offset:
            raise KafkaError(ErrorCode.STALE_CONTROLLER_EPOCH)
        if broker.stopped:
            return False
        session = self._renew(broker, peer, now)
        session.is_caught_up = request.metadata_offset >= broker.epoch
        session.wants_to_stop |= request.stopping
        log_ends = {(end.topic_id, end.index): end for end in request.log_ends}
        if log_ends.keys() - session.log_ends.keys():
            session.reported_ms = now
        session.log_ends = log_ends
        return broker.fenced or request.stopping or bool(log_ends)

    def disconnected(self, peer: Peer, now: int) -> None:
        for session in self._sessions.values():
            if peer in session.peers and not session.is_connected:
                session.deadline_ms = min(session.deadline_ms, now + RECONNECT_GRACE_MS)

    def review(self, now: int) -> list[Struct]:
        """Exclude damaged replicas, or else fence and unfence brokers, or else recover."""
        if excluded := self._exclude_damaged():
            return list(excluded)
        leaving, changed = [], {}
        for broker_id, session in list(self._sessions.items()):
            broker = self._image.brokers.get(broker_id)
            if not broker or session.wants_to_stop or now >= session.deadline_ms:
                del self._sessions[broker_id]
                leaving.append(broker_id)
                if broker and (session.wants_to_stop or not broker.fenced):
                    changed[broker_id] = replace(broker, fenced=True, stopped=session.wants_to_stop)
            elif broker.fenced and session.is_caught_up:
                changed[broker_id] = replace(broker, fenced=False)
        if not leaving and not changed:
            return list(self._recover(now))
        joining = [broker.id for broker in changed.values() if not broker.fenced]
        return [*changed.values(), *self._move_leaderships(leaving, joining)]

    def unregister(
        self, request: UnregisterBrokerRequest
    ) -> ControllerResult[UnregisterBrokerResponse]:
        broker_id, session = request.broker_id, self._sessions.get(request.broker_id)
        if broker_id not in self._image.brokers:
            code, message = ErrorCode.BROKER_ID_NOT_REGISTERED, "is not registered."
        elif session and session.is_connected:
            code, message = ErrorCode.INVALID_REQUEST, "is running. Stop it first."
        else:
            self._sessions.pop(broker_id, None)
            records = [RemoveBrokerRecord(id=broker_id), *self._move_leaderships([broker_id], [])]
            return ControllerResult(records, UnregisterBrokerResponse())
        message = f"Broker {broker_id} {message}"
        return ControllerResult(
            [], UnregisterBrokerResponse(error_code=code, error_message=message)
        )

    def log_ends(self, partition: PartitionRecord) -> dict[int, LogEnd]:
        ends = {}
        for broker in filter(self._image.brokers.is_live, partition.replicas):
            session = self._sessions.get(broker)
            end = session.log_ends.get((partition.topic_id, partition.index)) if session else None
            if end and end.leader_epoch == partition.leader_epoch:
                ends[broker] = end
        return ends

    @property
    def _timeout_ms(self) -> int:
        return self._policy.from_files(NodeConfig.broker_session_timeout_ms)

    def _renew(self, broker: BrokerRecord, peer: Peer, now: int) -> BrokerSession:
        session = self._sessions.setdefault(broker.id, BrokerSession(broker.epoch, now))
        if session.broker_epoch != broker.epoch:
            # Its successor's registration is decided, though not yet in the image.
            raise KafkaError(ErrorCode.STALE_BROKER_EPOCH)
        session.attach(peer)
        session.deadline_ms = now + self._timeout_ms
        return session

    def _check_history(self, request: RegisterRequest) -> None:
        cluster_id = self._image.cluster.cluster_id
        if request.cluster_id not in (None, cluster_id):
            raise KafkaError(
                ErrorCode.INCONSISTENT_CLUSTER_ID,
                f"This broker's data directory belongs to another cluster, {request.cluster_id}; "
                f"the controller's cluster is {cluster_id}.",
            )
        if self._has_forgotten(request):
            raise KafkaError(
                ErrorCode.INVALID_REGISTRATION,
                "The controller's metadata log has gone backwards: it lacks records that this "
                f"broker has seen, up to offset {request.metadata_offset}. Restore its directory.",
            )

    def _has_forgotten(self, request: RegisterRequest) -> bool:
        """The log's length cannot tell alone, since each start of a controller adds to it."""
        image = self._image
        if request.metadata_offset > image.offset:
            return True
        if before := image.brokers.get(request.broker_id):
            return request.last_epoch > before.epoch
        is_blank = not (image.topics or image.topics.deleted)
        return is_blank and request.has_logs and request.metadata_offset > 0

    def _free_id(self) -> int:
        taken = {*self._image.brokers, *self._policy.config.voters, self._policy.config.node_id}
        return min(set(range(FIRST_GENERATED_ID, FIRST_GENERATED_ID + len(taken) + 1)) - taken)

    def _check_id_is_free(self, broker_id: int, request: RegisterRequest, now: int) -> None:
        holder, session = self._image.brokers.get(broker_id), self._sessions.get(broker_id)
        if holder is None or session is None:
            return
        if session.is_connected:
            address = f"{holder.endpoints[0].host}:{holder.endpoints[0].port}"
            message = f"Another running broker, at {address}, has the id {broker_id}."
            raise KafkaError(ErrorCode.DUPLICATE_BROKER_REGISTRATION, message)
        # With the same directory it holds the same lock, so the holder is dead.
        if now < session.deadline_ms and not set(holder.directories) & set(request.directories):
            message = f"Waiting for the session of the last broker {broker_id} to end."
            raise KafkaError(ErrorCode.REQUEST_TIMED_OUT, message)

    def _tail_of(self, broker: BrokerRecord, request: RegisterRequest) -> Tail:
        before = self._image.brokers.get(broker.id)
        if before is None or not set(before.directories) <= set(broker.directories):
            return Tail.UNKNOWN
        if request.tail == Tail.WHOLE and request.metadata_offset < before.epoch:
            return Tail.DOUBTFUL  # Its directory is a backup from before its last run.
        return Tail(request.tail)

    def _distrust(self, broker: BrokerRecord, tail: Tail) -> list[PartitionRecord]:
        if tail is Tail.WHOLE:
            return []  # It keeps its places, so a whole cluster restarts with no elections.
        records = []
        for old in self._image.topics.partitions():
            if broker.id in old.replicas:
                change = PartitionChange(
                    old, self._policy, lambda b: b != broker.id and self._image.brokers.is_live(b)
                )
                change.distrust(broker.id, tail)
                records += change.finish()
        return records

    def _exclude_damaged(self) -> list[PartitionRecord]:
        changes: dict[tuple[bytes, int], PartitionChange] = {}
        for broker, session in self._sessions.items():
            for key, end in session.log_ends.items():
                old = (
                    self._image.topics.partition(*key)
                    if end.condition == Condition.DAMAGED
                    else None
                )
                if old and old.leader_epoch == end.leader_epoch:
                    changes.setdefault(key, PartitionChange(old, self._policy)).exclude(broker)
        return [record for change in changes.values() for record in change.finish()]

    def _move_leaderships(
        self, leaving: Collection[int], joining: Collection[int]
    ) -> list[PartitionRecord]:
        live = {*without((each.id for each in self._image.brokers.live()), leaving), *joining}
        records = []
        for old in self._image.topics.partitions():
            isr = without(old.isr, leaving)
            if old.leader == NO_LEADER or len(isr) < len(old.isr):
                change = PartitionChange(old, self._policy, live.__contains__)
                change.set_isr(isr)
                records += change.finish()
        return records

    def _recover(self, now: int) -> list[PartitionRecord]:
        records = []
        for key in {key: None for each in self._sessions.values() for key in each.log_ends}:
            old = self._image.topics.partition(*key)
            if old and old.leader == NO_LEADER and (ends := self.log_ends(old)):
                waited_ms = now - min(self._sessions[broker].reported_ms for broker in ends)
                records += recover(self._policy, old, ends, waited_ms >= RECOVERY_WAIT_MS)
        return records
