"""Finds out which brokers answer. The metadata lags: for seconds, or while no controller runs."""

import threading
import time
from collections.abc import Iterable

from kcli.client.errors import SecurityError
from kcli.client.network.connection import BrokerConnection, connect
from kcli.client.settings import ClientSettings
from kcli.client.types import Address
from kcli.common.errors import KcliError
from kcli.protocol.messages.api_versions import ApiVersionsRequest

_SILENCE_S = 1.5
# One that was silent last time gets only this long, so that it does not slow every call.
_RECOVERY_S = 0.05


class LivenessCheck:
    """Threads may share it."""

    def __init__(self, settings: ClientSettings) -> None:
        self._settings = settings
        self._pings: dict[Address, _Ping] = {}
        self._lock = threading.Lock()

    @property
    def addresses(self) -> list[Address]:
        return list(self._pings)

    def expect(self, addresses: Iterable[Address]) -> None:
        """Take the brokers that the cluster lists, and ask those that are new."""
        with self._lock:
            pings = self._pings
            self._pings = {a: pings.get(a) or _Ping(a, self._settings) for a in addresses}
            for address in pings.keys() - self._pings.keys():
                pings[address].close()

    def ping_again(self) -> None:
        with self._lock:
            self._pings = {address: ping.again() for address, ping in self._pings.items()}

    def silent_addresses(self) -> set[Address]:
        """Nobody, if nobody answers: the client's own errors then say more of the cause."""
        pings = self._pings
        silent = {address for address, ping in pings.items() if not ping.is_answered()}
        return silent if len(silent) < len(pings) else set()


class _Ping(threading.Thread):
    def __init__(
        self,
        address: Address,
        settings: ClientSettings,
        connection: BrokerConnection | None = None,
        patience_s: float = _SILENCE_S,
    ) -> None:
        super().__init__(name="kcli-ping", daemon=True)
        self._address, self._settings, self._connection = address, settings, connection
        self._deadline = time.monotonic() + patience_s
        self._has_answer = False
        self.start()

    def run(self) -> None:
        try:
            if self._connection and self._connection.is_usable():
                self._connection.call(ApiVersionsRequest(), (0, 0))
            else:
                self._connection = connect([self._address], self._settings)
        except SecurityError:
            pass  # A refusal is an answer, and the call that meets it will tell the user.
        except KcliError:
            return
        self._has_answer = True

    def is_answered(self) -> bool:
        self.join(max(0.0, self._deadline - time.monotonic()))
        return self._has_answer

    def again(self) -> "_Ping":
        if self.is_alive():
            return self
        patience_s = _SILENCE_S if self._has_answer else _RECOVERY_S
        return _Ping(self._address, self._settings, self._connection, patience_s)

    def close(self) -> None:
        if self._connection and not self.is_alive():
            self._connection.close()
