"""A change to one partition: every election and change of the ISR is worked out here (KIP-966)."""

from collections.abc import Callable, Collection, Iterable

from kcli.controller.policy import Policy
from kcli.metadata.records import NO_LEADER, PartitionRecord
from kcli.protocol.internal.control import Tail
from kcli.protocol.schema import replace


def without(brokers: Iterable[int], gone: Collection[int]) -> list[int]:
    return [broker for broker in brokers if broker not in gone]


class PartitionChange:
    """Change `new` through the methods, then call `finish`."""

    def __init__(
        self, old: PartitionRecord, policy: Policy, is_live: Callable[[int], bool] | None = None
    ) -> None:
        self.old, self.new = old, replace(old)
        self._min_isr = policy.min_isr(old.topic_id)
        self._is_live = is_live or policy.image.brokers.is_live

    def set_isr(self, isr: list[int]) -> None:
        self.new.elr = self.new.elr + without(self.new.isr, isr)
        self.new.isr = isr

    def distrust(self, broker: int, tail: Tail) -> None:
        """A broker is back from an unclean stop, or its log is damaged."""
        new = self.new
        was_complete = broker in (*new.isr, *new.elr, *new.last_known_elr)
        new.isr, new.elr = without(new.isr, [broker]), without(new.elr, [broker])
        new.last_known_elr = without(new.last_known_elr, [broker])
        if was_complete and tail is Tail.KILLED:
            new.last_known_elr.append(broker)
        if tail is Tail.UNKNOWN:
            new.damaged = [*without(new.damaged, [broker]), broker]

    def exclude(self, broker: int) -> None:
        """A replica is damaged. A new epoch makes the leader forget how far it had reached."""
        self.distrust(broker, Tail.UNKNOWN)
        self.new.leader_epoch = self.old.leader_epoch + 1

    def restart_under(self, leader: int) -> None:
        """Make a replica from outside the ISR lead. Its log is now the truth."""
        self.new.leader, self.new.isr = leader, [leader]
        self.new.elr, self.new.last_known_elr = [], []

    def keep_replicas(self, replicas: list[int]) -> None:
        """End a reassignment with these replicas."""
        new = self.new
        new.replicas, new.original, new.removing = replicas, [], []
        new.isr = [broker for broker in new.isr if broker in replicas]

    def finish(self) -> list[PartitionRecord]:
        """Return the record to write, or none if nothing has changed."""
        old, new = self.old, self.new
        self._complete_reassignment()
        if new.leader not in new.isr:
            self._elect()
        # At the minimum the high watermark moves again, and leaves those outside the ISR behind.
        outside = [] if self._is_enough(new.isr, new.replicas) else without(new.replicas, new.isr)
        new.elr = [broker for broker in new.elr if broker in outside]
        new.last_known_elr = [broker for broker in new.last_known_elr if broker in outside]
        new.damaged = [b for b in without(new.damaged, new.isr) if b in new.replicas]
        if new == old:
            return []
        new.partition_epoch += 1
        # A removed replica deletes its log, so the leader must forget how far that reached.
        if new.leader != old.leader or without(old.replicas, new.replicas):
            new.leader_epoch = old.leader_epoch + 1
        return [new]

    def _is_enough(self, isr: list[int], replicas: list[int]) -> bool:
        return len(isr) >= min(self._min_isr, len(replicas))

    def _complete_reassignment(self) -> None:
        new = self.new
        if new.original and not without(new.adding, new.isr):
            target = without(new.replicas, new.removing)
            if self._is_enough(without(new.isr, new.removing), target):
                self.keep_replicas(target)

    def _elect(self) -> None:
        new = self.new
        live = [broker for broker in new.replicas if self._is_live(broker)]
        in_sync = [broker for broker in live if broker in new.isr]
        eligible = [broker for broker in live if broker in new.elr]
        if in_sync:
            new.leader = in_sync[0]
        elif eligible:
            self.set_isr(eligible[:1])
            new.leader = eligible[0]
        elif live and len(new.replicas) == 1 and not new.damaged:
            self.restart_under(live[0])  # No other can have more.
        else:
            new.leader = NO_LEADER
