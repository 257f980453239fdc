"""What a broker needs of other nodes. The daemon supplies sockets; a simulation, its own."""

from collections.abc import Callable
from typing import Protocol

from kcli.common.pending import Pending
from kcli.protocol.schema import Request, S

Address = tuple[str, int]
# The client id of a node's requests is this, and then the id of its cluster.
NODE_CLIENT_ID = "kcli-node:"


class Link(Protocol):
    """A connection that opens when it is used."""

    on_close: Callable[[], object] | None

    def call(self, request: Request[S], timeout_ms: int) -> Pending[S | None]:
        """Resolves with None if the connection fails or time runs out, which also closes it.

        A response's records are valid only while its callbacks run.
        """

    def close(self) -> None: ...


Connect = Callable[[Address], Link]


def is_stranger(client_id: str, cluster_id: str) -> bool:
    """Whether a request is from a node of another cluster, one of whose ports we now have.

    Nothing else in it may tell: a copy of a cluster has the same topic ids and epochs.
    """
    theirs = client_id.startswith(NODE_CLIENT_ID) and client_id.removeprefix(NODE_CLIENT_ID)
    return bool(theirs and cluster_id) and theirs != cluster_id
