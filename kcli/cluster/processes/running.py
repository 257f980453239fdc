"""Finding and ending the processes of nodes.

psutil is imported where it is used: it is slow to load, and the start of a stopped cluster does
without it.
"""

import contextlib
import os
import re
import signal
import time
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from kcli.cluster.folder.cluster_folder import ClusterFolder
from kcli.cluster.folder.files import is_same
from kcli.cluster.folder.locks import is_unshared, lock_holders

_STOP_TIMEOUT_S = 30
_KILL_TIMEOUT_S = 10
_POLL_S = 0.005
_NODE_COMMAND = re.compile(r"(?s) -m kcli\.server (/.*)/node-([0-9]+)\.properties$")


class Process(NamedTuple):
    pid: int
    paused: bool
    command: str


def inspect(pid: int) -> Process | None:
    """Describe a process, unless it has ended."""
    import psutil

    try:
        found = psutil.Process(pid).as_dict(["status", "cmdline"])
    except psutil.NoSuchProcess:
        return None
    if found["status"] in (None, psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD):
        return None
    return Process(pid, found["status"] == psutil.STATUS_STOPPED, " ".join(found["cmdline"] or ()))


def running_nodes(folder: ClusterFolder, launched: Collection[int] = ()) -> dict[int, Process]:
    """Find the nodes that hold their locks. `launched` has the pids of those just started."""
    nodes: dict[int, Process] = {}
    for node_id, directory, pid in lock_holders(folder):
        if pid in launched:
            nodes[node_id] = Process(pid, False, "")
        elif node_id not in nodes and (process := _node(folder, node_id, directory, pid)):
            nodes[node_id] = process
    return nodes


def _node(folder: ClusterFolder, node_id: int, directory: Path, pid: int) -> Process | None:
    """A lock's holder that runs another file is a stranger, or a node of the folder's original."""
    if not ((process := inspect(pid)) and process.command):
        _wait([pid], _KILL_TIMEOUT_S)  # It is on its way out.
        return None
    file = folder.file(node_id)
    if _node_of(folder, process.command) == node_id or f" {file}" in process.command:
        return process
    # By its bare name, the file is known only if no other folder has this data.
    return process if file.name in process.command and is_unshared(folder, directory) else None


def launched_in(folder: ClusterFolder) -> dict[int, int]:
    """Find the processes that run a folder's node files, lock or no lock. Maps pids to nodes."""
    import psutil

    commands = {each.pid: each.info["cmdline"] or () for each in psutil.process_iter(["cmdline"])}
    nodes = {pid: _node_of(folder, " ".join(words)) for pid, words in commands.items()}
    return {pid: node_id for pid, node_id in nodes.items() if node_id is not None}


def _node_of(folder: ClusterFolder, command: str) -> int | None:
    match = _NODE_COMMAND.search(command)
    return int(match[2]) if match and is_same(Path(match[1]), folder.path) else None


def pause(pids: Collection[int]) -> None:
    _send(pids, signal.SIGSTOP)
    _wait(pids, _KILL_TIMEOUT_S, unless_paused=True)


def resume(pids: Collection[int]) -> None:
    _send(pids, signal.SIGCONT)


def kill(pids: Collection[int]) -> None:
    # Frozen first, so that none of them sees another die and acts on it.
    _send(pids, signal.SIGSTOP)
    _send(pids, signal.SIGKILL)
    _wait(pids, _KILL_TIMEOUT_S)


def stop(pids: Collection[int]) -> None:
    """End processes cleanly. One that takes too long is killed, with a warning."""
    _send(pids, signal.SIGTERM)
    resume(pids)
    stubborn = _wait(pids, _STOP_TIMEOUT_S)
    kill(stubborn)
    for pid in stubborn:
        late = f"Process {pid} did not stop in {_STOP_TIMEOUT_S} s, and was killed."
        warnings.warn(late, stacklevel=1)


def stop_in_order(controllers: Collection[int], everyone: Collection[int]) -> None:
    """With no controller left, the brokers stop without elections, and resume as they were."""
    stop(controllers)
    stop([pid for pid in everyone if pid not in controllers])


def _send(pids: Collection[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def _wait(pids: Collection[int], timeout_s: float, *, unless_paused: bool = False) -> list[int]:
    """Wait for processes to end, and return those that did not."""
    deadline = time.monotonic() + timeout_s
    left = list(pids)
    while True:
        left = [pid for pid in left if _lingers(pid, unless_paused)]
        if not left or time.monotonic() > deadline:
            return left
        time.sleep(_POLL_S)


def _lingers(pid: int, unless_paused: bool) -> bool:
    import psutil

    if process := inspect(pid):
        return not (unless_paused and process.paused)
    # On Linux a dead process has its locks and ports until its last thread is gone.
    try:
        return psutil.Process(pid).num_threads() > 1
    except psutil.Error:
        return False
