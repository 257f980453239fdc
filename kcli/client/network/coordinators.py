"""Ask which broker coordinates a group or a transactional id."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kcli.client.types import Node
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.find_coordinator import (
    FindCoordinatorCoordinator,
    FindCoordinatorRequest,
    FindCoordinatorResponse,
)

if TYPE_CHECKING:
    from kcli.client.network.brokers import Brokers

_BATCHED = 4


def find_coordinators(brokers: "Brokers", keys: list[str], kind: int) -> Iterator[tuple[str, Node]]:
    if brokers.any_connection().serves(FindCoordinatorRequest, since=_BATCHED):
        request = FindCoordinatorRequest(key_type=kind, coordinator_keys=keys)
        for found in brokers.call_any(request, (_BATCHED, request.VERSIONS[1])).coordinators:
            yield found.key, _node(found.key, found)
    else:
        for key in keys:
            request = FindCoordinatorRequest(key_type=kind, key=key)
            yield key, _node(key, brokers.call_any(request, (0, _BATCHED - 1)))


def _node(key: str, found: FindCoordinatorCoordinator | FindCoordinatorResponse) -> Node:
    if found.error_code:
        detail = f": {found.error_message.rstrip('.')}" if found.error_message else ""
        raise KafkaError(found.error_code, f"No coordinator was found for {key!r}{detail}")
    return Node(found.node_id, found.host, found.port)
