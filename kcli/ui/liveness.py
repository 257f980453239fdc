"""Finds out which brokers answer, and leaves the others out of a client's picture of the cluster.

The metadata lags: for seconds, or for as long as no controller runs.
"""

import threading
import time
from collections.abc import Iterable, Mapping

from kcli.client.admin import AdminClient
from kcli.client.errors import SecurityError
from kcli.client.network.brokers import NO_LEADER, Brokers
from kcli.client.network.connection import BrokerConnection, connect
from kcli.client.settings import ClientSettings
from kcli.client.types import Address
from kcli.common.errors import KcliError
from kcli.protocol.messages.api_versions import ApiVersionsRequest
from kcli.protocol.messages.metadata import MetadataResponse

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


class LiveBrokers(Brokers):
    """A `silent` broker leads nothing and is in no ISR, so no call waits for it."""

    def __init__(self, settings: ClientSettings, liveness: LivenessCheck) -> None:
        super().__init__(settings)
        self.silent: dict[int, Address] = {}
        self._liveness = liveness
        self._dropped: set[Address] = set()

    def drop_silent(self) -> bool:
        """Hang up, and return True, if a broker has fallen silent since this was last called."""
        known, self._dropped = self._dropped, self._liveness.silent_addresses()
        if is_news := bool(self._dropped - known):
            self.close()
        return is_news

    def connection(self, node_id: int) -> BrokerConnection:
        node = self.nodes.get(node_id)
        # It may have come back since the call began, and then the metadata lists it again.
        if (
            node
            and node.address in self._dropped
            and node.address in self._liveness.silent_addresses()
        ):
            raise KcliError(f"Broker {node_id} is not answering.")
        return super().connection(node_id)

    def _learn_nodes(self, response: MetadataResponse) -> None:
        """Whoever asked for the metadata gets it as it is corrected here."""
        listed = {each.node_id: Address(each.host, each.port) for each in response.brokers}
        self._liveness.expect(listed.values())
        silent_addresses = self._liveness.silent_addresses()
        self.silent = {node: at for node, at in listed.items() if at in silent_addresses}
        response.brokers = [each for each in response.brokers if each.node_id not in self.silent]
        live = listed.keys() - self.silent.keys()
        for each in (each for topic in response.topics for each in topic.partitions):
            # An offline partition's ISR also keeps the last of its replicas to die.
            if self.silent or each.leader_id == NO_LEADER:
                each.isr_nodes = [node for node in each.isr_nodes if node in live]
                each.leader_id = each.leader_id if each.leader_id in live else NO_LEADER
        super()._learn_nodes(response)


class LiveAdminClient(AdminClient):
    def __init__(self, properties: Mapping[str, str], liveness: LivenessCheck) -> None:
        super().__init__(properties)
        self.brokers = self.session.brokers = LiveBrokers(self.session.settings, liveness)
