"""Who holds the locks of a folder's data directories."""

from collections.abc import Iterator
from pathlib import Path

from kcli.cluster.folder.cluster_folder import ClusterFolder
from kcli.cluster.folder.files import is_stored_in
from kcli_storage.directory.identity import LOCK_FILE, lock_holder


def lock_holders(folder: ClusterFolder) -> Iterator[tuple[int, Path, int]]:
    """Yield each node whose data is locked, with the directory and the holder's pid."""
    for node_id, recorded in sorted(folder.manifest().locks.items()):
        # What kcli 0.1.0 recorded is where the folder was then.
        for directory in dict.fromkeys([recorded, folder.data(node_id)]):
            if pid := lock_holder(directory):
                yield node_id, directory, pid


def is_unshared(folder: ClusterFolder, directory: Path) -> bool:
    """Whether no other folder has this data, as a copy made of links would."""
    return is_stored_in(folder.path, directory) and (directory / LOCK_FILE).stat().st_nlink == 1
