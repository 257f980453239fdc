"""Find, among several addresses, the first at which something answers."""

import errno
import os
import select
import socket
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

from kcli.client.errors import SecurityError
from kcli.client.settings import ClientSettings
from kcli.client.types import Address

if TYPE_CHECKING:
    from kcli.client.security.tls import TlsSocket

Socket: TypeAlias = "socket.socket | TlsSocket"

# A silent address gets this head start before the next is tried beside it.
HEAD_START_S = 0.2


class Dialer:
    """Connects to every IP address of each name, and sends each a greeting.

    A frozen broker still accepts connections, so only an answer counts as success. Attempts
    overlap, so a silent address delays the next by a moment, not by a whole timeout.
    """

    def __init__(
        self, addresses: Sequence[Address], greeting: bytes, settings: ClientSettings
    ) -> None:
        self.failures: dict[Address, str] = {}
        self.refusal: SecurityError | None = None
        self._greeting, self._settings = greeting, settings
        self._unresolved = deque(addresses)
        self._untried: deque[tuple[Address, int, Any]] = deque()
        self._open: dict[int, tuple[Address, Socket]] = {}
        self._greeted: set[int] = set()
        self._poll = select.poll()

    def answers(self) -> Iterator[tuple[Address, Socket]]:
        """Yield each non-blocking socket that has something to read. The caller then owns it."""
        timeout_s = self._settings.setup_timeout_ms / 1000
        deadline = 0.0
        while self._unresolved or self._untried or self._open:
            if self._start_next():
                deadline = time.monotonic() + timeout_s
            more = self._unresolved or self._untried
            until = min(deadline, time.monotonic() + HEAD_START_S) if more else deadline
            while self._open and (events := self._poll.poll(milliseconds_until(until))):
                for descriptor, _ in events:
                    if descriptor in self._greeted:
                        yield self._take(descriptor)
                    else:
                        self._greet(descriptor)
            if not more:
                self.close(f"no answer within {timeout_s:g} s")

    def close(self, reason: str = "") -> None:
        for descriptor in list(self._open):
            self._fail(descriptor, reason)

    def _start_next(self) -> bool:
        if not self._untried and self._unresolved:
            self._resolve(self._unresolved.popleft())
        if not self._untried:
            return False
        address, family, target = self._untried.popleft()
        try:
            sock = self._new_socket(family)
        except OSError as error:
            self.failures.setdefault(address, describe(error))
            return False
        self._open[sock.fileno()] = address, sock
        self._poll.register(sock, select.POLLOUT)
        if (code := sock.connect_ex(target)) not in (0, errno.EINPROGRESS):
            self._fail(sock.fileno(), os.strerror(code).lower())
        return True

    def _resolve(self, address: Address) -> None:
        # Bytes spare the import of the IDNA codec.
        host = address.host.encode() if address.host.isascii() else address.host
        try:
            found = socket.getaddrinfo(host, address.port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            self.failures[address] = "its host name does not resolve"
        else:
            # IPv4 first: it is what most brokers listen on.
            found.sort(key=lambda entry: entry[0] != socket.AF_INET)
            self._untried.extend((address, entry[0], entry[4]) for entry in found)

    def _new_socket(self, family: int) -> socket.socket:
        sock = socket.socket(family, socket.SOCK_STREAM)
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, size in (
            (socket.SO_SNDBUF, self._settings.send_buffer_bytes),
            (socket.SO_RCVBUF, self._settings.receive_buffer_bytes),
        ):
            if size > 0:
                with suppress(OSError):  # Linux caps a size that is too large; macOS refuses it.
                    sock.setsockopt(socket.SOL_SOCKET, option, size)
        return sock

    def _greet(self, descriptor: int) -> None:
        """Take a socket a step on: from connected, through any handshake, to greeted."""
        address, sock = self._open[descriptor]
        try:
            if isinstance(sock, socket.socket):
                if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    raise OSError(code, os.strerror(code))
                if self._settings.tls:
                    sock = self._settings.tls.wrap(sock, address)
                    self._open[descriptor] = address, sock
            if not isinstance(sock, socket.socket) and (need := sock.shake_hands()):
                self._poll.modify(descriptor, select.POLLIN if need == "read" else select.POLLOUT)
                return
            unsent = self._greeting
            while unsent:
                unsent = unsent[sock.sendmsg([unsent]) :]
        except SecurityError as error:
            self.refusal = error
            self._fail(descriptor, str(error))
        except OSError as error:
            self._fail(descriptor, describe(error))
        else:
            self._greeted.add(descriptor)
            self._poll.modify(descriptor, select.POLLIN)

    def _take(self, descriptor: int) -> tuple[Address, Socket]:
        self._poll.unregister(descriptor)
        self._greeted.discard(descriptor)
        return self._open.pop(descriptor)

    def _fail(self, descriptor: int, reason: str) -> None:
        address, sock = self._take(descriptor)
        sock.close()
        # Of a name's IP addresses, one that got as far as silence says most.
        if address not in self.failures or reason.startswith("no answer"):
            self.failures[address] = reason


def milliseconds_until(deadline: float) -> float:
    return min(max(0.0, deadline - time.monotonic()) * 1000, 2**31 - 1)


def describe(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
