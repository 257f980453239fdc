"""Whose a data directory is, and who is using it. Light enough for command-line tools."""

import binascii
import errno
import fcntl
import os
import struct
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from kcli_storage.disk import read_if_present, sync, write_durably
from kcli_storage.errors import DirectoryError, DiskError
from kcli_storage.sealed import is_sealed, seal, unseal

FORMAT_VERSION = 2
META_FILE = "meta.properties"
LOCK_FILE = ".lock"
# What a node notes of its own runs.
CHECKPOINT_FILE = "offsets.checkpoint"
STANDING_FILE = "standing.properties"
CLEAN_STOP_FILE = ".clean-stop"
BOOT_FILE = ".boot-id"

_VERSION_KEY = "kcli.format.version"
_FORMER_KEY = "kcli.former.cluster.id."


class MetaProperties(NamedTuple):
    """What a formatted directory's `meta.properties` says."""

    cluster_id: str
    node_id: int
    directory_id: bytes
    former_ids: tuple[str, ...] = ()  # Of the clusters that this one was copied from.
    version: int = FORMAT_VERSION


def id_to_text(raw: bytes) -> str:
    """Write a 16-byte id as Kafka does, in URL-safe base64."""
    return binascii.b2a_base64(raw).decode().rstrip("=\n").replace("+", "-").replace("/", "_")


def id_from_text(text: str) -> bytes:
    """Read a 16-byte id, or raise ValueError."""
    raw = binascii.a2b_base64(text.replace("-", "+").replace("_", "/") + "==")
    if len(raw) != 16:
        raise ValueError(f"{text!r} is not an id")
    return raw


def read_identity(path: str | os.PathLike[str]) -> MetaProperties | None:
    """Return a directory's identity, or None if it is missing or not yet formatted."""
    file = Path(path, META_FILE)
    try:
        data = file.read_bytes()
        lines = unseal(data).decode("utf-8", "replace").splitlines()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise _unusable(path, error) from error
    except ValueError as error:
        raise _damaged(file, str(error)) from None
    pairs = (line.partition("=") for line in lines)
    fields = {key.strip(): value.strip() for key, _, value in pairs}
    if _VERSION_KEY not in fields and "version" in fields:
        raise DirectoryError(
            f"The data directory {path} was formatted by Apache Kafka, "
            "whose metadata kcli cannot use. Choose another directory"
        )
    try:
        if (version := int(fields[_VERSION_KEY])) > FORMAT_VERSION:
            raise DirectoryError(
                f"The data directory {path} has format version {version}, from a newer kcli. "
                f"This one reads version {FORMAT_VERSION}"
            )
        if version > 1 and not is_sealed(data):
            raise ValueError("it lacks its checksum")
        directory_id = id_from_text(fields["directory.id"])
        former = tuple(value for key, value in fields.items() if key.startswith(_FORMER_KEY))
        return MetaProperties(
            fields["cluster.id"], int(fields["node.id"]), directory_id, former, version
        )
    except KeyError as error:
        raise _damaged(file, f"it lacks {error}") from None
    except ValueError as error:
        raise _damaged(file, str(error)) from None


def _damaged(file: Path, reason: str) -> DirectoryError:
    return DirectoryError(
        f"{file} is damaged: {reason}. Restore it, or remove it to have it written again. "
        "The records are kept either way"
    )


def mark_migrated(path: Path) -> None:
    """Keep releases that would misread the present format out of a locked directory."""
    if found := read_identity(path):
        _write_identity(path, found._replace(version=FORMAT_VERSION))


def claim(path: Path, wanted: MetaProperties) -> MetaProperties:
    """Format a locked directory, or check that it has the wanted cluster and node already."""
    found = read_identity(path)
    if found is None:
        _write_identity(path, wanted)
        return wanted
    if found.cluster_id != wanted.cluster_id:
        raise DirectoryError(
            f"The data directory {path} belongs to cluster {found.cluster_id}, "
            f"not to cluster {wanted.cluster_id}"
        )
    if found.node_id != wanted.node_id:
        raise DirectoryError(
            f"The data directory {path} belongs to node {found.node_id}, "
            f"not to node {wanted.node_id}"
        )
    return found


def format_directory(path: str | os.PathLike[str], cluster_id: str, node_id: int) -> MetaProperties:
    """Create and format a directory. One that has this cluster and node is left as it is."""
    lock = DirectoryLock(Path(path))
    try:
        return claim(Path(path), MetaProperties(cluster_id, node_id, os.urandom(16)))
    finally:
        lock.release()


def rename_cluster(path: str | os.PathLike[str], cluster_id: str) -> None:
    """Give a copied directory the id of its new cluster. One with no identity is left as it is."""
    folder = Path(path)
    lock = DirectoryLock(folder)
    try:
        found = read_identity(folder)
        if found is None or found.cluster_id == cluster_id:
            return
        forget_run(folder)
        former_ids = (*found.former_ids, found.cluster_id)
        _write_identity(folder, found._replace(cluster_id=cluster_id, former_ids=former_ids))
    except OSError as error:
        raise _unusable(path, error) from error
    finally:
        lock.release()


def forget_run(copy: Path) -> None:
    """A running node's files are copied at different moments, so its notes may be ahead."""
    try:
        if not (copy / CLEAN_STOP_FILE).exists():
            for name in (CHECKPOINT_FILE, STANDING_FILE, BOOT_FILE):
                (copy / name).unlink(missing_ok=True)
    except OSError as error:
        raise _unusable(copy, error) from error


def stamp_of(path: Path) -> str | None:
    """Return what differs in any copy of a directory, even one that gets its path and inodes."""
    try:
        return str((path / LOCK_FILE).stat().st_ctime_ns)
    except OSError:
        return None


def _write_identity(path: Path, identity: MetaProperties) -> None:
    cluster_id = identity.cluster_id
    if not cluster_id or not cluster_id.isprintable() or cluster_id != cluster_id.strip():
        raise DirectoryError(f"{cluster_id!r} cannot be a cluster id")
    text = (
        f"{_VERSION_KEY}={identity.version}\n"
        f"cluster.id={cluster_id}\n"
        f"node.id={identity.node_id}\n"
        f"directory.id={id_to_text(identity.directory_id)}\n"
    )
    text += "".join(f"{_FORMER_KEY}{n}={each}\n" for n, each in enumerate(identity.former_ids, 1))
    try:
        write_durably(path / META_FILE, seal(text.encode()))
        if os.access(path.parent, os.R_OK):
            sync(path.parent)
    except OSError as error:
        raise DiskError("write", path / META_FILE, error) from error


def _unusable(path: str | os.PathLike[str], error: OSError) -> DirectoryError:
    if error.errno in (errno.EEXIST, errno.ENOTDIR):
        return DirectoryError(f"Cannot use the data directory {path}: a file is in its way")
    return DirectoryError(str(DiskError("use the data directory", path, error)))


class DirectoryLock:
    """Creates a directory and holds its lock, until `release` or the end of the process."""

    _fd = -1

    def __init__(self, path: Path) -> None:
        read_identity(path)  # Refuse a foreign directory before putting anything in it.
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._key = _folder_key(path)
            if self._key in _held:
                raise _locked(path, os.getpid())
            self._fd = os.open(path / LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise _unusable(path, error) from error
        try:
            fcntl.lockf(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            self.release()
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise _locked(path, lock_holder(path)) from None
            raise _unusable(path, error) from error
        _held[self._key] = self

    def release(self) -> None:
        if self._fd >= 0:
            _held.pop(self._key, None)
            os.close(self._fd)
            self._fd = -1

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if self._fd >= 0:
            close(self._fd)


# A process never conflicts with its own POSIX lock, and loses it on closing any descriptor of
# the file. So it must know its own locks without opening them.
_held: WeakValueDictionary[tuple[int, int], DirectoryLock] = WeakValueDictionary()


def _folder_key(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _locked(path: Path, pid: int | None) -> DirectoryError:
    holder = f"process {pid}" if pid else "another process"
    return DirectoryError(f"The data directory {path} is in use: it is locked by {holder}")


def lock_holder(path: str | os.PathLike[str]) -> int | None:
    """Return the pid that holds a data directory's lock, without taking the lock.

    The pid is 0 for a holder in another pid namespace, and must then not be signalled.
    """
    try:
        if _folder_key(Path(path)) in _held:
            return os.getpid()
        fd = os.open(Path(path, LOCK_FILE), os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise _unusable(path, error) from error
    try:
        if sys.platform == "darwin":
            flock = struct.Struct("qqihh")
            reply = fcntl.fcntl(fd, fcntl.F_GETLK, flock.pack(0, 0, 0, fcntl.F_WRLCK, 0))
            _, _, pid, kind, _ = flock.unpack(reply)
        else:
            flock = struct.Struct("hhqqi4x")
            reply = fcntl.fcntl(fd, fcntl.F_GETLK, flock.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
            kind, _, _, _, pid = flock.unpack(reply)
    finally:
        os.close(fd)
    return None if kind == fcntl.F_UNLCK else max(int(pid), 0)


def boot_id() -> bytes:
    """Return a value that changes when the machine restarts, or nothing if there is none."""
    if sys.platform == "darwin":
        import ctypes

        value, size = ctypes.create_string_buffer(64), ctypes.c_size_t(64)
        ask = ctypes.CDLL(None).sysctlbyname
        failed = ask(b"kern.bootsessionuuid", value, ctypes.byref(size), None, ctypes.c_size_t(0))
        return b"" if failed else value.value
    try:
        return read_if_present(Path("/proc/sys/kernel/random/boot_id"))
    except OSError:
        return b""
