"""Simulated time, processes and network. Everything random comes from one seed."""

import heapq
import time
from itertools import count
from random import Random

from kcli.common.pending import Pending
from kcli.protocol.internal.replica_fetch import ReplicaFetchResponse
from tests.support.dispatch import StrictSession


class World:
    def __init__(self, seed):
        self.random = Random(seed)
        self.now = 0
        self.epoch_ms = int(time.time() * 1000)
        self.listening = {}  # Address to process.
        self.cuts = set()  # Pairs of node ids.
        self.is_stormy = False  # Messages are delayed, repeated and lost.
        self._events = []
        self._serial = count()

    def after(self, delay_ms, callback, process=None):
        event = Event(callback, process)
        heapq.heappush(self._events, (self.now + delay_ms, next(self._serial), event))
        return event

    def sleep(self, delay_ms):
        woken = Pending()
        self.after(delay_ms, lambda: woken.resolve(None))
        return woken

    def run(self, duration_ms, until=lambda: False):
        end = self.now + duration_ms
        while self._events and self._events[0][0] <= end:
            when, _, event = heapq.heappop(self._events)
            if when > self.now and until():
                heapq.heappush(self._events, (when, _, event))
                return True
            self.now = when
            event.fire()
        self.now = end
        return until()

    def latency(self):
        if self.is_stormy and self.random.random() < 0.1:
            return self.random.randint(20, 700)
        return 1 + int(3 * self.random.random())

    def mishap(self):
        return self.is_stormy and self.random.random() < 0.05

    def is_cut(self, one, other):
        return bool(self.cuts) and frozenset((one.node_id, other.node_id)) in self.cuts


class Event:
    __slots__ = ("callback", "process")

    def __init__(self, callback, process):
        self.callback, self.process = callback, process

    def cancel(self):
        self.callback = None

    def fire(self):
        process = self.process
        if self.callback is None or (process and not process.is_alive):
            return
        if process and process.paused_at is not None:
            process.deferred.append(self)
        else:
            self.callback()


class Process:
    """One run of a node. It is that node's Clock."""

    def __init__(self, world, node_id):
        self.world, self.node_id = world, node_id
        self.is_alive = True
        self.paused_at = None
        self.deferred = []
        self.connections = {}
        self._thread_free_at = 0

    def serve(self, request, session):
        """Return a Pending response."""
        raise NotImplementedError

    def disconnected(self, session):
        session.close()

    def now_ms(self):
        return self.world.now

    def wall_ms(self):
        return self.world.epoch_ms + self.world.now

    def call_later(self, delay_ms, callback):
        return self.world.after(delay_ms, callback, self)

    def in_thread(self, job):
        def run():
            job()
            finished.resolve(None)

        finished = Pending()
        self._thread_free_at = max(self._thread_free_at, self.world.now) + self.world.latency()
        self.call_later(self._thread_free_at - self.world.now, run)
        return finished

    def hold_disk(self, duration_ms):
        """Jobs that its thread is given from now on take this long at least."""
        self._thread_free_at = max(self._thread_free_at, self.world.now + duration_ms)

    def connect(self, address):
        return Link(self, address)

    def pause(self):
        self.paused_at = self.world.now

    def resume(self):
        """All its timers are now overdue at once, which is harsher than the daemon's clock."""
        self.paused_at = None
        for event in self.deferred:
            self.world.after(0, event.fire)
        self.deferred = []

    def die(self):
        self.is_alive = False
        for connection in list(self.connections):
            connection.close(self)


class Connection:
    """Ordered in each direction, as TCP is. A cut holds its traffic up."""

    def __init__(self, link, client, server):
        self.link, self.client, self.server = link, client, server
        self.session = StrictSession()  # The server's view of it.
        self.calls = []
        self._queues = {client: [], server: []}
        client.connections[self] = server.connections[self] = None

    def carry(self, to, arrive):
        self._queues[to].append(arrive)
        if len(self._queues[to]) == 1:
            to.call_later(to.world.latency(), lambda: self._arrive(to))

    def close(self, by):
        by.connections.pop(self, None)
        if by is self.client:
            self.carry(self.server, self._closed_at_server)
        else:
            self.carry(self.client, lambda: self.link.drop(self))

    def _closed_at_server(self):
        self.server.connections.pop(self, None)
        self.server.disconnected(self.session)

    def _arrive(self, to):
        if to.world.is_cut(self.client, self.server):
            to.call_later(200, lambda: self._arrive(to))
            return
        arrivals, self._queues[to] = self._queues[to], []
        for arrive in arrivals:
            arrive()


def _closed_session():
    """That of the long-closed connection that a repeated message comes on."""
    session = StrictSession()
    session.close()
    return session


class Link:
    def __init__(self, process, address):
        self.on_close = None
        self._process, self._world, self._address = process, process.world, address
        self._connection = None

    def call(self, request, timeout_ms):
        reply = Pending()
        if not (connection := self._open()):
            self._process.call_later(1, lambda: reply.resolve(None))
            return reply
        timer = self._process.call_later(timeout_ms, lambda: self.drop(connection))
        reply.then(lambda _: timer.cancel())
        connection.calls.append(reply)

        def answer(response):
            _read_slices(response)
            connection.carry(self._process, lambda: arrive(response))

        def arrive(response):
            if reply in connection.calls:
                connection.calls.remove(reply)
                reply.resolve(response)

        server, session = connection.server, connection.session
        connection.carry(server, lambda: server.serve(request, session).then(answer))
        self._maybe_repeat(request)
        if self._world.mishap():
            self._process.call_later(self._world.latency(), lambda: self.drop(connection))
        return reply

    def send(self, message):
        if not self._world.mishap() and (connection := self._open()):
            server = connection.server
            connection.carry(server, lambda: server.serve(message, connection.session))
            self._maybe_repeat(message)

    def close(self):
        if self._connection:
            self.drop(self._connection)

    def drop(self, connection):
        if connection is self._connection:
            self._connection = None
            connection.close(self._process)
            if self.on_close:
                self.on_close()
            while connection.calls:
                connection.calls.pop(0).resolve(None)

    def _open(self):
        server = self._world.listening.get(self._address)
        if not self._connection and server and server.is_alive:
            self._connection = Connection(self, self._process, server)
        return self._connection

    def _maybe_repeat(self, request):
        def repeat():
            server = self._world.listening.get(self._address)
            if server:
                server.call_later(0, lambda: server.serve(request, _closed_session()))

        if self._world.mishap():
            self._world.after(self._world.random.randint(1, 3000), repeat)


def _read_slices(response):
    if isinstance(response, ReplicaFetchResponse):
        for data in response.partitions:
            if len(data.records):
                data.records = data.records.read()
