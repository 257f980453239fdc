"""A leader's view of its followers: the high watermark, and who belongs in the ISR. No I/O.

The leader only proposes a change of the ISR, and the controller makes it (KIP-497). The high
watermark stands still below `min.insync.replicas` (KIP-966).
"""

from collections.abc import Callable

from kcli.metadata.records import PartitionRecord
from kcli.protocol.internal.control import IsrChange, IsrMember

LONG_AGO = -(2**62)


class FollowerState:
    __slots__ = ("broker_epoch", "caught_up_ms", "end_offset", "fetched_ms", "leader_end")

    def __init__(self, caught_up_ms: int) -> None:
        self.broker_epoch = self.end_offset = -1
        self.caught_up_ms = caught_up_ms
        self.fetched_ms, self.leader_end = LONG_AGO, -1  # As of its last fetch.


class Leadership:
    """Lives for one leader epoch, which began when the log ended at `epoch_start_offset`.

    `proposal` is a change of the ISR for the controller. It stands until the partition's epoch
    moves, and until then the high watermark waits for the members of both sets, the maximal ISR.
    """

    def __init__(self, state: PartitionRecord, epoch_start_offset: int, max_lag_ms: int) -> None:
        self.state, self.epoch_start_offset = state, epoch_start_offset
        self.proposal: IsrChange | None = None
        self.has_min_isr = False
        self._max_lag_ms = max_lag_ms
        self._followers: dict[int, FollowerState] = {}
        self._maximal_isr: list[FollowerState] = []

    def update(self, state: PartitionRecord, min_isr: int, now: int) -> None:
        if state.partition_epoch != self.state.partition_epoch:
            self.proposal = None
        self.state = state
        self.has_min_isr = len(state.isr) >= min(min_isr, len(state.replicas))
        for broker in state.replicas:
            if broker != state.leader and broker not in self._followers:
                self._followers[broker] = FollowerState(now if broker in state.isr else LONG_AGO)
        self._update_maximal_isr()

    def high_watermark(self, log_end: int) -> int:
        """How far the whole maximal ISR reaches; -1 while the watermark must stand still."""
        if not self.has_min_isr:
            return -1
        for follower in self._maximal_isr:
            log_end = min(log_end, follower.end_offset)
        return log_end

    def appended(self, old_end: int, now: int) -> None:
        # An idle follower sends nothing about this partition; it was caught up until now.
        for follower in self._followers.values():
            if follower.end_offset == old_end:
                follower.caught_up_ms = now

    def fetched(self, broker: int, broker_epoch: int, offset: int, log_end: int, now: int) -> None:
        follower = self._followers[broker]
        if offset >= log_end:
            follower.caught_up_ms = now
        elif offset >= follower.leader_end:
            follower.caught_up_ms = max(follower.caught_up_ms, follower.fetched_ms)
        follower.broker_epoch, follower.end_offset = broker_epoch, offset
        follower.fetched_ms, follower.leader_end = now, log_end

    def expand_isr(
        self, log_end: int, high_watermark: int, is_live: Callable[[int, int], bool], now: int
    ) -> bool:
        """Propose to add those that have all that may have been committed. Return if it did."""
        joining = [
            IsrMember(broker_id=broker, broker_epoch=follower.broker_epoch)
            for broker, follower in self._followers.items()
            if broker not in self.state.isr
            and follower.end_offset >= max(high_watermark, self.epoch_start_offset)
            and not self._lags(follower, log_end, now)
            and is_live(broker, follower.broker_epoch)
        ]
        return bool(joining) and self._propose(self.state.isr, joining)

    def shrink_isr(self, log_end: int, now: int) -> bool:
        """Propose to drop those that lag. Return whether it did."""
        lagging = {b for b, each in self._followers.items() if self._lags(each, log_end, now)}
        staying = [broker for broker in self.state.isr if broker not in lagging]
        return len(staying) < len(self.state.isr) and self._propose(staying, [])

    def _lags(self, follower: FollowerState, log_end: int, now: int) -> bool:
        return follower.end_offset != log_end and now - follower.caught_up_ms > self._max_lag_ms

    def _propose(self, staying: list[int], joining: list[IsrMember]) -> bool:
        if self.proposal:
            return False
        state = self.state
        self.proposal = IsrChange(
            topic_id=state.topic_id,
            index=state.index,
            partition_epoch=state.partition_epoch,
            isr=[IsrMember(broker_id=broker, broker_epoch=-1) for broker in staying] + joining,
        )
        self._update_maximal_isr()
        return True

    def _update_maximal_isr(self) -> None:
        proposed = [member.broker_id for member in self.proposal.isr] if self.proposal else []
        members = {*self.state.isr, *proposed}
        self._maximal_isr = [each for broker, each in self._followers.items() if broker in members]
