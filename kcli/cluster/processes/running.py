"""Finding and ending the processes of nodes."""

import contextlib
import os
import re
import signal
import sys
import time
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from kcli.cluster.folder.cluster_folder import ClusterFolder
from kcli.cluster.folder.files import is_same, is_stored_in
from kcli_storage.directory.identity import LOCK_FILE, lock_holder

_STOP_TIMEOUT_S = 30
_KILL_TIMEOUT_S = 10
_POLL_S = 0.005
_NODE_COMMAND = re.compile(r"(?s) -m kcli\.server (/.*)/node-([0-9]+)\.properties\s*$")


class Process(NamedTuple):
    pid: int
    paused: bool
    command: str


def inspect(pid: int) -> Process | None:
    """Describe a process, unless it has ended."""
    if sys.platform == "linux":
        try:
            state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
            command = Path(f"/proc/{pid}/cmdline").read_bytes()
        except (OSError, IndexError):
            return None
    else:
        state, _, command = _ps("state=", "-p", str(pid)).strip().partition(b" ")
        if b"E" in state:  # It is on its way out, where Linux shows no command.
            command = b""
    if state[:1] in (b"", b"Z", b"X"):
        return None
    return Process(pid, state.startswith(b"T"), os.fsdecode(command).replace("\0", " "))


def running_nodes(folder: ClusterFolder) -> dict[int, Process]:
    return {node_id: process for node_id, _, process in lock_holders(folder)}


def lock_holders(folder: ClusterFolder) -> Iterator[tuple[int, Path, Process]]:
    """Find the nodes that hold their locks, each with the directory that it has locked."""
    for node_id, recorded in sorted(folder.manifest().locks.items()):
        # What kcli 0.1.0 recorded is where the folder was then.
        for directory in dict.fromkeys([recorded, folder.data(node_id)]):
            if (process := _holder(directory)) and _is_ours(folder, node_id, directory, process):
                yield node_id, directory, process
                break


def _is_ours(folder: ClusterFolder, node_id: int, directory: Path, process: Process) -> bool:
    """A lock's holder that runs another file is a stranger, or a node of the folder's original."""
    file = folder.file(node_id)
    if _node_of(folder, process.command) == node_id or f" {file}" in process.command:
        return True
    # By its bare name, the file is known only if no other folder has this data.
    return (
        file.name in process.command
        and is_stored_in(folder.path, directory)
        and (directory / LOCK_FILE).stat().st_nlink == 1
    )


def launched_in(folder: ClusterFolder) -> dict[int, int]:
    """Find the processes that run a folder's node files, lock or no lock. Maps pids to nodes."""
    commands = {}
    if sys.platform == "linux":
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                commands[int(entry.name)] = (entry / "cmdline").read_bytes().replace(b"\0", b" ")
    else:
        commands = {int(line.split()[0]): line for line in _ps("pid=", "-A").splitlines()}
    nodes = {pid: _node_of(folder, os.fsdecode(command)) for pid, command in commands.items()}
    return {pid: node_id for pid, node_id in nodes.items() if node_id is not None}


def _node_of(folder: ClusterFolder, command: str) -> int | None:
    match = _NODE_COMMAND.search(command)
    return int(match[2]) if match and is_same(Path(match[1]), folder.path) else None


def _ps(column: str, *selection: str) -> bytes:
    """List a column and the command. Outside a UTF-8 locale, ps escapes a path's letters."""
    import subprocess  # Every tool loads this module, and on Linux none needs that.

    words = ["/bin/ps", "-ww", "-o", column, "-o", "command=", *selection]
    return subprocess.run(words, capture_output=True, env={"LC_ALL": "en_US.UTF-8"}).stdout


def _holder(directory: Path) -> Process | None:
    """The process that has a directory's lock. One that is on its way out is waited for."""
    if not (pid := lock_holder(directory)):
        return None
    if (process := inspect(pid)) and process.command:
        return process
    _wait([pid], _KILL_TIMEOUT_S)
    return None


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
    if process := inspect(pid):
        return not (unless_paused and process.paused)
    # On Linux a dead process has its locks and ports until its last thread is gone.
    try:
        return len(list(Path(f"/proc/{pid}/task").iterdir())) > 1
    except OSError:
        return False
