"""Keeps a client to one cluster, whatever comes to answer at its addresses."""

import time

from kcli.client.errors import WrongClusterError
from kcli.client.types import Address

# No cluster is replaced this soon after it answered, so a client's start costs no extra request.
_FRESH_S = 0.1


class ClusterCheck:
    """Shared by the threads of one client. With no id given, one that `learns` keeps its first."""

    def __init__(self, cluster_id: str, name: str, *, learns: bool) -> None:
        self.name = name
        self._id, self._is_given, self._learns = cluster_id, bool(cluster_id), learns
        self._confirmed_at = 0.0

    @property
    def is_due(self) -> bool:
        """Whether a new connection must be asked for its cluster before it is used."""
        is_stale = time.monotonic() - self._confirmed_at > _FRESH_S
        return self._is_given or (bool(self._id) and is_stale)

    def confirm(self, found: str | None, address: Address) -> None:
        """Take the cluster id that a broker gave. Raises WrongClusterError."""
        if self._learns and not self._id:
            self._id = found or ""
        if found and found == self._id:
            self._confirmed_at = time.monotonic()
        elif found and self._id:
            raise self._mismatch(found, address)

    def _mismatch(self, found: str, address: Address) -> WrongClusterError:
        wanted = f"{self.name} (id {self._id})" if self.name else f"cluster {self._id}"
        message = f"The broker at {address} belongs to cluster {found}, not to {wanted}"
        if self._is_given:
            hint = "That cluster is stopped or has moved, and another has its address."
            return WrongClusterError(f"{message}.", hint=hint)
        hint = "Another cluster has taken the address. To use that one, start the client anew."
        return WrongClusterError(f"{message}, which this client began with.", hint=hint)
