"""Notices that a cluster's folder, or a home, is not where it was, and whether it is a copy."""

import contextlib
import os
from collections.abc import Callable, Collection
from pathlib import Path

from kcli.cluster.errors import ClusterError
from kcli.cluster.folder.files import is_same, is_stored_in, name_in, replace_text
from kcli.cluster.folder.manifest import Place
from kcli.common.files import locked_folder, state_folder
from kcli.protocol.ids import format_id, id_from
from kcli_storage.directory.identity import LOCK_FILE, META_FILE, read_identity, rename_cluster
from kcli_storage.errors import StorageError


class FolderMove:
    """A folder, against the place that it has on record, if it has one.

    `marker` is a file by which another folder of its kind is known.
    """

    def __init__(self, folder: Path, recorded: Place | None, marker: str) -> None:
        self._folder, self._recorded, self._marker = folder, recorded, marker
        self.here = Place.of(folder)
        self.is_settled = recorded is not None and (
            is_same(recorded.path, folder) and recorded._replace(path=folder) == self.here
        )

    def own_name(self, directory: Path) -> Path | None:
        """What a directory is called in this folder, if it is here or came along with it."""
        root = self._root_of(directory)
        return None if root is None else name_in(root, directory)

    def former_place(self, directories: Collection[Path]) -> Place:
        """The place on record, or else the one that the files' `directories` give away."""
        roots = (root for each in directories if (root := self._root_of(each)))
        elsewhere = next((root for root in roots if root != self._folder), self._folder)
        return self._recorded or Place(elsewhere)

    def looks_copied(self, was: Place, data: Collection[Path]) -> bool:
        if was.seed or is_same(was.path, self._folder):
            return bool(was.seed)
        return self._is_still_there(was, data) or self._is_new_on_its_disk(was)

    def is_copy(self, was: Place, data: Collection[Path]) -> bool:
        """Decide whether the folder needs new ids. If it does not, it is known as their holder."""
        if self.looks_copied(was, data):
            return True
        is_whole = all(is_stored_in(self._folder, directory) for directory in data)
        if is_same(was.path, self._folder) and not is_whole:
            return False
        return not self._claim({found for each in data if (found := cluster_id_of(each))}, was)

    def give_new_ids(
        self, was: Place, data: Collection[Path], save: Callable[[Place], None]
    ) -> None:
        """Rename the clusters in a copy's `data`. If that is cut short, it can be done again."""
        identities = {each: found for each in data if (found := read_identity(each))}
        for directory in identities:
            self._refuse_if_shared(directory, was)
        seed = was.seed or os.urandom(16).hex()
        save(was._replace(seed=seed))
        for directory, identity in identities.items():
            if all(identity.cluster_id != _new_id(seed, old) for old in identity.former_ids):
                rename_cluster(directory, _new_id(seed, identity.cluster_id))

    def _root_of(self, directory: Path) -> Path | None:
        if name_in(self._folder, directory) is not None:
            return self._folder
        for root in () if self.is_settled else directory.parents:
            is_recorded = self._recorded is not None and root == self._recorded.path
            if is_formatted(self._folder / directory.relative_to(root)):
                if is_recorded or (root / self._marker).exists() or not is_formatted(directory):
                    return root
            elif is_recorded and not is_formatted(directory):
                return root
        return None

    def _is_still_there(self, was: Place, data: Collection[Path]) -> bool:
        def is_twin(directory: Path) -> bool:
            there = was.path / (name_in(self._folder, directory) or directory)
            return cluster_id_of(there) == cluster_id_of(directory)

        formatted = [*filter(is_formatted, data)]
        return (was.path / self._marker).exists() and any(map(is_twin, formatted))

    def _is_new_on_its_disk(self, was: Place) -> bool:
        """On one file system, a folder that is moved keeps its inode."""
        device, here = was.inode.partition(":")[0], self.here.inode
        return here.startswith(f"{device}:") and here != was.inode

    def _claim(self, ids: Collection[str], was: Place) -> bool:
        """Of several folders that came from a place that is gone, the first keeps the ids.

        Each id's holder is kept beside the histories that go by that id.
        """
        holders = Path(state_folder("folders"))
        files = [holders / cluster_id.encode().hex()[:200] for cluster_id in ids]
        # Where nothing can be kept, there are no histories to confuse either.
        with contextlib.suppress(OSError, ClusterError), locked_folder(holders):
            for holder in (Path(os.fsdecode(f.read_bytes())) for f in files if f.exists()):
                if not (is_same(holder, was.path) or is_same(holder, self._folder)):
                    return False
            for file in files:
                replace_text(file, str(self._folder))
        return True

    def _refuse_if_shared(self, directory: Path, was: Place) -> None:
        copy = f"{self._folder} is a copy of {was.path}"
        if not is_stored_in(self._folder, directory):
            raise ClusterError(
                f"{copy}, but its data in {directory.resolve()} is still the original's.",
                hint="Copy that directory into this folder, and name the copy in the node's file.",
            )
        lock = directory / LOCK_FILE
        if lock.exists() and lock.stat().st_nlink > 1:
            raise ClusterError(
                f"{copy} made of hard links, so a write to one would change both.",
                hint="Copy it again with `cp -r`.",
            )


def is_formatted(directory: Path) -> bool:
    return os.path.isfile(directory / META_FILE)  # noqa: PTH113 (Path's raises if it is forbidden)


def cluster_id_of(directory: Path) -> str | None:
    """A directory that cannot be read is for its node to report."""
    try:
        return (identity := read_identity(directory)) and identity.cluster_id
    except StorageError:
        return None


def _new_id(seed: str, old: str) -> str:
    from hashlib import sha256  # Slow to import, and only a copy needs it.

    return format_id(id_from(sha256(f"{seed} {old}".encode()).digest()[:16]))
