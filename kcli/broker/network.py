"""What a broker needs of other nodes. The daemon supplies sockets; a simulation, its own."""

from collections.abc import Callable
from typing import Protocol

from kcli.common.pending import Pending
from kcli.protocol.schema import Request, S

Address = tuple[str, int]


class Link(Protocol):
    """A connection that opens when it is used."""

    on_close: Callable[[], object] | None

    def call(self, request: Request[S], timeout_ms: int) -> Pending[S | None]:
        """Resolves with None if the connection fails or time runs out, which also closes it.

        A response's records are valid only while its callbacks run.
        """

    def close(self) -> None: ...


Connect = Callable[[Address], Link]
