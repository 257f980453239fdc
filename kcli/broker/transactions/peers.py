"""Links to the other brokers, for one kind of request."""

from kcli.broker.network import Address, Connect, Link
from kcli.config.node import NodeConfig
from kcli.metadata.image import MetadataImage
from kcli.protocol.schema import Request, S

# Replies come in order, so with one link a slow partition would hold up every transaction.
MAX_LINKS = 4
CALL_TIMEOUT_MS = 6000


class Peers:
    def __init__(self, config: NodeConfig, image: MetadataImage, connect: Connect) -> None:
        self._config, self._image, self._connect = config, image, connect
        self._calls: dict[Address, dict[Link, int]] = {}  # How many each link has under way.

    async def call(self, broker_id: int, request: Request[S]) -> S | None:
        """Returns None if the broker does not answer."""
        if not self._image.brokers.is_live(broker_id):
            return None
        broker = self._image.brokers[broker_id]
        endpoint = broker.endpoint(self._config.inter_broker_listener) or broker.endpoints[0]
        address = endpoint.host, endpoint.port
        calls = self._calls.setdefault(address, {})
        if all(calls.values()) and len(calls) < MAX_LINKS:
            calls[self._connect(address)] = 0
        link = min(calls, key=calls.__getitem__)
        calls[link] += 1
        response = await link.call(request, CALL_TIMEOUT_MS)
        calls[link] -= 1
        return response
