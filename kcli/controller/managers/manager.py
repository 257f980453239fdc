"""What the active controller asks of the manager of each part of the image."""

from collections.abc import Callable
from typing import Any, Protocol

from kcli.controller.policy import ControllerResult
from kcli.protocol.schema import Request

AdminDecisions = dict[type[Request[Any]], Callable[[Any], ControllerResult[Any]]]


class ControlManager(Protocol):
    """Reads the image and returns records. It never changes the image: their replay does."""

    def admin_decisions(self) -> AdminDecisions:
        """The requests that brokers forward for it to decide (KIP-590)."""
