"""Serves the metadata log to brokers, and knows how far each has replayed it."""

from typing import NamedTuple

from kcli.common.clock import Clock, sleep, with_deadline
from kcli.common.pending import Pending
from kcli.controller.quorum import QuorumVoter
from kcli.protocol.errors import ErrorCode
from kcli.protocol.internal.control import ControlResponse, FetchMetadataRequest
from kcli.protocol.messages import describe_quorum as wire

MAX_REPLAY_WAIT_MS = 2000
OBSERVER_EXPIRY_MS = 300_000


class Observer(NamedTuple):
    offset: int
    fetched_ms: int
    caught_up_ms: int


class Feed:
    """Made anew for each term in which this controller is active."""

    def __init__(self, quorum: QuorumVoter, clock: Clock) -> None:
        self._quorum, self._image, self._clock = quorum, quorum.image, clock
        self._observers: dict[int, Observer] = {}
        self._parked: dict[int, tuple[int, Pending[ControlResponse]]] = {}
        self._waits: list[tuple[int, Pending[None]]] = []

    def fetch(self, request: FetchMetadataRequest) -> Pending[ControlResponse]:
        if request.cluster_id != self._image.cluster.cluster_id:
            return Pending.of(ControlResponse(error_code=ErrorCode.INCONSISTENT_CLUSTER_ID))
        now, before = self._clock.now_ms(), self._observers.get(request.broker_id)
        is_behind = request.offset < self._image.offset
        caught_up_ms = before.caught_up_ms if before and is_behind else now
        self._observers[request.broker_id] = Observer(request.offset, now, caught_up_ms)
        reply: Pending[ControlResponse] = Pending()
        self._parked[request.broker_id] = (request.offset, reply)
        self.advance()
        nothing = ControlResponse(offset=request.offset)
        return with_deadline(self._clock, reply, request.max_wait_ms, nothing)

    def replayed_everywhere(self) -> Pending[None]:
        """Resolves once every live broker has replayed the log as it stands, or it is too late."""
        wait = sleep(self._clock, MAX_REPLAY_WAIT_MS)
        self._waits.append((self._image.offset, wait))
        self.advance()
        return wait

    def advance(self) -> None:
        for broker_id, (offset, reply) in list(self._parked.items()):
            if offset < self._image.offset:
                del self._parked[broker_id]
                if not reply.done:
                    reply.resolve(self._after(offset))
        if self._waits:
            observers = (self._observers.get(broker.id) for broker in self._image.brokers.live())
            least = min((each.offset if each else 0 for each in observers), default=2**63)
            waits, self._waits = self._waits, []
            for offset, wait in waits:
                if offset <= least:
                    wait.resolve(None)
                elif not wait.done:
                    self._waits.append((offset, wait))

    def close(self) -> None:
        for _, reply in self._parked.values():
            reply.resolve(ControlResponse(error_code=ErrorCode.NOT_CONTROLLER))

    def describe(self) -> wire.DescribeQuorumPartitionData:
        """The quorum, in DescribeQuorum's terms."""
        raft, now = self._quorum.raft, self._clock.now_ms()
        to_wall = self._clock.wall_ms() - now

        def state(replica: int, seen: Observer) -> wire.DescribeQuorumReplicaState:
            return wire.DescribeQuorumReplicaState(
                replica_id=replica,
                log_end_offset=seen.offset,
                last_fetch_timestamp=seen.fetched_ms + to_wall,
                last_caught_up_timestamp=seen.caught_up_ms + to_wall,
            )

        voters = {raft.id: Observer(raft.log.last_index, now, now)} | {
            voter: Observer(p.match, p.heard_ms, p.caught_up_ms)
            for voter, p in raft.progress.items()
        }
        return wire.DescribeQuorumPartitionData(
            leader_id=raft.id,
            leader_epoch=raft.log.term,
            high_watermark=raft.commit,
            current_voters=[state(*each) for each in sorted(voters.items())],
            observers=[
                state(broker, seen)
                for broker, seen in sorted(self._observers.items())
                if broker not in voters and now - seen.fetched_ms < OBSERVER_EXPIRY_MS
            ],
        )

    def _after(self, offset: int) -> ControlResponse:
        log, last = self._quorum.raft.log, self._image.offset
        # A broker that starts gets the present state, not the history that led to it.
        if offset == 0 or offset < log.snapshot.index:
            return ControlResponse(offset=last, snapshot=self._image.snapshot())
        return ControlResponse(offset=last, entries=log.between(offset, last))
