"""How a handler declares its API, and what it is given."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from kcli.protocol.schema import Request

if TYPE_CHECKING:
    from kcli.broker.broker import Broker

Handle = TypeVar("Handle", bound=Callable[..., Any])

# With no access control, every client may do all that applies to a resource. Bits are Kafka's.
TOPIC_OPERATIONS = 0b1101_1111_1000
CLUSTER_OPERATIONS = 0b1_1111_1010_0000
OPERATIONS_NOT_ASKED = -(2**31)


class Context(NamedTuple):
    broker: "Broker"
    version: int
    client_id: str
    client_host: str
    listener: str


class Api(NamedTuple):
    request: type[Request[Any]]
    min_version: int
    max_version: int
    handle: Callable[[Any, Any], Any]


class CloseConnection(Exception):
    """Raised by a handler when the protocol has no other way to refuse."""


DECLARED: dict[int, Api] = {}


def api(
    request: type[Request[Any]], min_version: int, max_version: int
) -> Callable[[Handle], Handle]:
    """Serve these versions of an API with `handle(ctx, request)`.

    A handler returns its response, or None to send none. It returns a Pending when the request
    has taken effect and only the reply must wait; the connection's next request then goes ahead.
    An `async def` handler holds later requests back until it returns.
    """

    def declare(handle: Handle) -> Handle:
        DECLARED[request.API] = Api(request, min_version, max_version, handle)
        return handle

    return declare
