"""Requests in flight to several brokers at once, on one thread."""

import math
import select
import time
from collections import deque
from functools import partial
from typing import Any, Generic, TypeVar

from kcli.client.errors import NetworkError
from kcli.client.network.brokers import SUSPICION_S, Brokers
from kcli.client.network.connection import BrokerConnection, Versions
from kcli.client.network.wakeup import Wakeup
from kcli.common.errors import KcliError
from kcli.protocol.schema import Request

C = TypeVar("C")


class _Link(Generic[C]):
    def __init__(self, connection: BrokerConnection) -> None:
        self.connection = connection
        self.contexts: deque[C] = deque()
        # The requests that wait for a throttle to end.
        self.held: deque[tuple[Request[Any], Versions]] = deque()
        self.parking_s = 0.0
        self.error: KcliError | None = None
        self.restart_clock()

    def restart_clock(self) -> None:
        self.silent_s = 0.0
        self.suspect_at_s = SUSPICION_S
        self.checked_at = time.monotonic()


class NetworkClient(Generic[C]):
    """Each request has a context, which comes back with its response or with an error."""

    def __init__(self, brokers: Brokers, wakeup: Wakeup) -> None:
        self._brokers, self._wakeup = brokers, wakeup
        self._links: dict[int, _Link[C]] = {}

    def in_flight(self, node_id: int) -> int:
        return len(self._links[node_id].contexts) if node_id in self._links else 0

    def has_room(self, node_id: int, most_in_flight: int) -> bool:
        if not (count := self.in_flight(node_id)):
            return True
        return count < most_in_flight and self._links[node_id].connection.may_overlap

    def connect(self, node_id: int) -> BrokerConnection:
        """Raises NetworkError, also once for a connection that was lost: leaders may have moved."""
        if (link := self._links.get(node_id)) is None:
            link = self._links[node_id] = _Link(self._brokers.connection(node_id))
        if not link.connection.is_usable():
            if not link.contexts:
                self.abandon(node_id)
            raise _lost(link.connection)
        return link.connection

    def connections(self) -> list[BrokerConnection]:
        return [link.connection for link in self._links.values()]

    def send(
        self,
        node_id: int,
        request: Request[Any],
        versions: Versions,
        context: C,
        *,
        parking_s: float = 0,
        reply: bool = True,
    ) -> bool:
        """Send after `connect`. `parking_s` is how long the broker may rightly hold the request.

        If this returns False, `wait` reports why, in its turn among the earlier requests. It is
        also `wait` that sends a request for which a throttle has to end first.
        """
        link = self._links[node_id]
        if reply and (link.held or link.connection.throttled_s):
            link.held.append((request, versions))
        else:
            self._write(link, request, versions, reply=reply)
        if not link.contexts:
            link.parking_s = parking_s
            link.restart_clock()
        if reply or link.error:
            link.contexts.append(context)
        return link.error is None

    def abandon(self, node_id: int) -> None:
        """Close a broker's connection. What was in flight on it is never reported."""
        if link := self._links.pop(node_id, None):
            link.connection.close()
        self._brokers.forget_node(node_id)

    def wait(self, timeout_s: float) -> list[tuple[C, Any]]:
        """Return what arrives within `timeout_s`. It may return early, and does on a wakeup."""
        busy = {node_id: link for node_id, link in self._links.items() if link.contexts}
        poller = select.poll()
        poller.register(self._wakeup, select.POLLIN)
        for link in busy.values():
            while link.held and not (link.connection.throttled_s or link.connection.closed):
                self._write(link, *link.held.popleft(), reply=True)
                link.restart_clock()
            if link.held:
                timeout_s = min(timeout_s, link.connection.throttled_s)
            if link.connection.closed or link.connection.arrived:
                timeout_s = 0
            else:
                poller.register(link.connection, select.POLLIN)
        wait_ms = math.ceil(max(0, min(timeout_s, SUSPICION_S / 4 if busy else 3600)) * 1000)
        readable = {descriptor for descriptor, _ in poller.poll(wait_ms)}
        if self._wakeup.fileno() in readable:
            self._wakeup.drain()
        outcomes: list[tuple[C, Any]] = []
        for node_id, link in busy.items():
            try:
                self._collect(link, link.connection.fileno() in readable, outcomes)
            except KcliError as error:
                outcomes += ((context, error) for context in link.contexts)
                self.abandon(node_id)
        return outcomes

    def _write(
        self, link: _Link[C], request: Request[Any], versions: Versions, *, reply: bool
    ) -> None:
        is_dropped = partial(self._brokers.is_dropped, link.connection)
        try:
            link.connection.send(request, versions, reply=reply, is_hopeless=is_dropped)
        except KcliError as error:
            link.error = error
            link.connection.close()

    def _collect(self, link: _Link[C], readable: bool, outcomes: list[tuple[C, Any]]) -> None:
        connection = link.connection
        readable |= bool(connection.arrived)
        while connection.arrived:
            outcomes.append((link.contexts.popleft(), connection.receive()))
        if connection.closed:
            raise link.error or _lost(connection)
        if not readable:
            self._watch(link)
            return
        link.restart_clock()
        while link.contexts and connection.ready():
            response = connection.receive()
            outcomes.append((link.contexts.popleft(), response))

    def _watch(self, link: _Link[C]) -> None:
        """Give up on a silent broker when its time is up, or sooner if the cluster has."""
        now = time.monotonic()
        # Time for which we were throttled, busy elsewhere or suspended does not count against it.
        since = max(link.checked_at, link.connection.throttled_until)
        if since > now or link.held:
            return
        link.silent_s += min(now - since, SUSPICION_S)
        link.checked_at = now
        if link.silent_s >= link.parking_s + self._brokers.settings.request_timeout_ms / 1000:
            raise link.connection.give_up(link.silent_s)
        if link.silent_s >= link.suspect_at_s:
            link.suspect_at_s = link.silent_s + SUSPICION_S
            if self._brokers.is_dropped(link.connection):
                raise link.connection.give_up(link.silent_s)


def _lost(connection: BrokerConnection) -> NetworkError:
    return NetworkError(f"Lost the connection to the broker at {connection.address}.")
