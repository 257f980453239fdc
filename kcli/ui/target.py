"""The cluster that the view shows, and connections to it for the threads that answer calls."""

import contextlib
from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kcli.client.admin import Admin
from kcli.client.admin.leaders import reusing_leaders
from kcli.client.brokers import Brokers
from kcli.client.settings import ClientSettings
from kcli.cluster.folder import ClusterFolder

# A page asks again every second, so it is better told of trouble than kept waiting.
_READ_TIMEOUT_MS = 3_000
_WRITE_TIMEOUT_MS = 20_000


class Target:
    """`folder` is that of a local cluster, whose nodes can be stopped and started."""

    def __init__(self, properties: Mapping[str, str], folder: ClusterFolder | None) -> None:
        ClientSettings(properties)  # Bad properties are refused now, and not by each call.
        self.folder = folder
        self.address = properties["bootstrap.servers"]
        # The brokers last seen, which stand in for the given address if its broker dies.
        self.known_brokers: list[str] = []
        self._properties = properties
        self._idle: deque[tuple[dict[str, str], Admin]] = deque()

    @contextlib.contextmanager
    def client(self, *, writes: bool) -> Iterator["Client"]:
        """Lend connections. Those of a call that failed are not used again."""
        if writes:
            properties, admin = self._connect(_WRITE_TIMEOUT_MS)
            with admin, reusing_leaders(admin) as brokers:
                yield Client(self, properties, admin, brokers)
            return
        try:
            properties, admin = self._idle.pop()
        except IndexError:
            properties, admin = self._connect(_READ_TIMEOUT_MS)
        try:
            with reusing_leaders(admin) as brokers:
                yield Client(self, properties, admin, brokers)
        except BaseException:
            admin.close()
            raise
        self._idle.append((properties, admin))

    def _connect(self, timeout_ms: int) -> tuple[dict[str, str], Admin]:
        if self.folder:  # A local cluster can come back on other ports.
            self.address = self.folder.manifest().bootstrap or self.address
        addresses = dict.fromkeys([*self.address.split(","), *self.known_brokers])
        timeouts = dict.fromkeys(("default.api.timeout.ms", "request.timeout.ms"), str(timeout_ms))
        properties = {**timeouts, **self._properties, "bootstrap.servers": ",".join(addresses)}
        return properties, Admin(properties)


class Client(NamedTuple):
    """What a call has to itself while it runs. `admin` and `brokers` share what they learn."""

    target: Target
    properties: dict[str, str]
    admin: Admin
    brokers: Brokers
