"""A client's picture of a cluster, less the brokers that do not answer the roll call."""

from collections.abc import Mapping

from kcli.client.admin import AdminClient
from kcli.client.network.brokers import NO_LEADER, Brokers
from kcli.client.network.connection import BrokerConnection
from kcli.client.settings import ClientSettings
from kcli.client.types import Address
from kcli.common.errors import KcliError
from kcli.protocol.messages.metadata import MetadataResponse
from kcli.ui.liveness import LivenessCheck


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
