"""A broker's link to the controller in its own process."""

from collections.abc import Callable
from typing import Any

from kcli.common.clock import Clock, with_deadline
from kcli.common.pending import Pending
from kcli.controller.node import ControllerNode


class LocalLink:
    """It is also the controller's peer, and one that never closes."""

    is_open = True

    def __init__(self, clock: Clock, controller: ControllerNode) -> None:
        self.on_close: Callable[[], object] | None = None
        self._clock, self._controller = clock, controller

    def call(self, request: Any, timeout_ms: int) -> Pending[Any]:
        reply: Pending[Any] = Pending()

        # Each hop waits for the loop, as over a socket, so neither side runs inside the other.
        def answer(response: object) -> None:
            self._clock.call_later(0, lambda: reply.resolve(response))

        self._clock.call_later(0, lambda: self._controller.request(request, self).then(answer))
        return with_deadline(self._clock, reply, timeout_ms, None)

    def close(self) -> None:
        pass
