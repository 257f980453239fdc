"""One accepted connection: requests take effect one by one, and are answered in order."""

import logging
import socket
from collections import deque
from collections.abc import Callable, Coroutine, Mapping
from types import CoroutineType
from typing import TYPE_CHECKING, Any, NamedTuple

from kcli.broker.handlers.cluster.api_versions import advertise
from kcli.broker.requests.api import Api, CloseConnection
from kcli.common.clock import Timer
from kcli.common.pending import Pending, start
from kcli.protocol import framing
from kcli.protocol.apis import ApiKey
from kcli.protocol.errors import ErrorCode, ProtocolError
from kcli.protocol.framing import RequestHeader
from kcli.server.channel import Stream
from kcli.server.loop import Loop
from kcli_storage.errors import StorageError

if TYPE_CHECKING:
    from kcli.broker.broker import Broker

logger = logging.getLogger(__name__)

MAX_WAITING_REPLIES = 32


class Service(NamedTuple):
    """What a listener serves. `context` makes the first argument of a handler."""

    apis: Mapping[int, Api]
    context: Callable[["Connection", RequestHeader], object]
    on_closed: Callable[["Connection"], object] | None = None
    broker: "Broker | None" = None  # Whose quotas apply.


class Connection(Stream):
    def __init__(
        self, loop: Loop, sock: socket.socket, max_request_bytes: int, service: Service, host: str
    ) -> None:
        super().__init__(loop, sock, max_request_bytes)
        self.host = host
        self._service = service
        self._waiting: deque[tuple[Api, RequestHeader, Pending[Any]]] = deque()
        self._is_held = False
        self._muted: Timer | None = None

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def wants_frames(self) -> bool:
        is_paused = self._is_held or self._muted or self._outbox
        return not (is_paused or len(self._waiting) >= MAX_WAITING_REPLIES)

    def on_frame(self, frame: memoryview) -> None:
        try:
            self._serve(frame)
        except Exception as error:
            self._give_up(error)

    def on_oversized(self, size: int) -> None:
        self._give_up(
            ProtocolError(
                f"a request of {size} bytes is past socket.request.max.bytes, or not Kafka's"
            )
        )

    def on_closed(self) -> None:
        waiting, self._waiting = self._waiting, deque()
        for *_, reply in waiting:
            if reply.on_abandon:
                reply.on_abandon()
        if self._muted:
            self._muted.cancel()
        if self._service.on_closed:
            self._service.on_closed(self)

    def _serve(self, frame: memoryview) -> None:
        header = framing.decode_request_header(frame)
        api = self._service.apis.get(header.api_key)
        if api is None:
            raise ProtocolError(f"API {header.api_key} is not served")
        if api.min_version <= header.version <= api.max_version:
            request = framing.decode_request(api.request, header, frame)
            if (broker := self._service.broker) and broker.image.quotas:
                self._mute(broker.throttle.on_request(header.client_id, request, len(frame)))
            result = api.handle(self._service.context(self, header), request)
        elif header.api_key == ApiKey.API_VERSIONS:
            result, header = (
                advertise([api], ErrorCode.UNSUPPORTED_VERSION),
                header._replace(version=0),
            )
        else:
            raise ProtocolError(f"{api.request.API.name} v{header.version} is not served")
        if type(result) is CoroutineType:
            result = start(self._hold_for(result))
        if type(result) is Pending:
            self._waiting.append((api, header, result))
            result.then(self._on_reply)
        elif self._waiting:
            self._waiting.append((api, header, Pending.of(result)))
        else:
            self._respond(api, header, result)

    async def _hold_for(self, handling: Coroutine[Any, Any, object]) -> object:
        self._is_held = True
        try:
            return await handling
        except Exception as error:
            self._give_up(error)
            return None
        finally:
            self._is_held = False

    def _on_reply(self, _: object) -> None:
        try:
            while self._waiting and self._waiting[0][2].done:
                api, header, reply = self._waiting.popleft()
                self._respond(api, header, reply.value)
        except Exception as error:
            self._give_up(error)
        # Whoever resolved the reply is still at work, so the next request waits for the loop.
        self.flush_and_pump_soon()

    def _respond(self, api: Api, header: RequestHeader, response: Any) -> None:
        if (broker := self._service.broker) and broker.image.quotas:
            self._mute(broker.throttle.on_response(header.client_id, response))
        if response is not None:
            self.send(
                framing.encode_response(
                    api.request, response, header.version, header.correlation_id
                )
            )

    def _mute(self, delay_ms: int) -> None:
        """Take no request for a while, as a client may ignore the throttle time it is told."""
        if delay_ms and self.is_open:
            if self._muted:
                self._muted.cancel()
            self._muted = self.loop.call_later(delay_ms, self._unmute)

    def _unmute(self) -> None:
        self._muted = None
        self.pump()

    def _give_up(self, error: Exception) -> None:
        if isinstance(error, ProtocolError | CloseConnection | StorageError):
            logger.warning("Closing a connection from %s: %s", self.host, error)
        else:
            logger.error("Closing a connection from %s after a bug", self.host, exc_info=error)
        self.close()
