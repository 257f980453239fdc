"""Which nodes were started from a home. Each holds a lock on a file named for its process."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kcli.cluster.folder.nodes import roles
from kcli.common.files import is_locked, lock_file
from kcli.config.node import NodeConfig
from kcli.config.properties import format_properties, parse_properties


class RosterEntry(NamedTuple):
    pid: int
    node_id: int | None
    roles: list[str]


class Roster:
    """The nodes of one `kind`, "kafka" or "zookeeper", as the start scripts name them."""

    def __init__(self, home: Path, kind: str) -> None:
        self._folder, self._kind = home / "run", kind

    @contextlib.contextmanager
    def enrolled(self, config: NodeConfig) -> Iterator[None]:
        """Be on the roster, until this ends or the process does."""
        self._folder.mkdir(exist_ok=True)
        entry = self._folder / f"{self._kind}-{os.getpid()}"
        draft = entry.with_name(f".{entry.name}")
        node_id = "" if config.node_id is None else config.node_id
        values = {"node.id": node_id, "roles": " ".join(roles(config))}
        with lock_file(draft) as file:
            file.truncate(0)
            file.write(format_properties(values).encode())
            file.flush()
            draft.replace(entry)  # Only now, so that nobody takes it for a dead node's.
            try:
                yield
            finally:
                entry.unlink(missing_ok=True)

    def members(self) -> list[RosterEntry]:
        """Return the nodes that are alive, and forget the others."""
        entries = sorted(self._folder.glob(f"{self._kind}-[0-9]*"))
        return [member for entry in entries if (member := _read_if_alive(entry))]


def _read_if_alive(entry: Path) -> RosterEntry | None:
    with contextlib.suppress(FileNotFoundError):
        if is_locked(entry):
            values = parse_properties(entry.read_text())
            node_id = int(values["node.id"]) if values["node.id"] else None
            return RosterEntry(int(entry.name.rpartition("-")[2]), node_id, values["roles"].split())
        entry.unlink()
    return None
