"""Writes a plan into a cluster's folder, in a way that a failed start can take back."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from kcli.cluster.errors import ClusterError
from kcli.cluster.folder.cluster_folder import LAST_START, MANIFEST, NODE_HEADER, ClusterFolder
from kcli.cluster.folder.files import replace_text
from kcli.cluster.folder.nodes import (
    Configs,
    Plan,
    bootstrap_servers,
    directories,
    edited,
    main_directory,
)
from kcli.common.text import read_text
from kcli_storage.directory.identity import lock_holder, stamp_of


class Changes:
    """Made while the folder is locked. Raises if a new node's names are taken by others' files."""

    def __init__(self, folder: ClusterFolder, current: Plan, plan: Plan, configs: Configs) -> None:
        self._folder, self._plan, self._configs = folder, plan, configs
        self._before = folder.manifest()
        self._new = [node_id for node_id in plan if node_id not in current]
        self._old_texts = {n: read_text(folder.file(n)) for n in current if plan[n] != current[n]}
        self._fresh = {
            directory: directory.exists()
            for node_id in self._new
            for directory in directories(configs[node_id])
            if _is_vacant(directory)
        }
        for node_id in self._new:
            self._refuse_strangers(node_id)

    def apply(self, starting: Collection[int], *, made_folder: bool, from_files: bool) -> None:
        folder, manifest = self._folder, self._folder.manifest()
        manifest.made |= {"."} if made_folder else set()
        manifest.made |= {folder.file(node_id).name for node_id in self._new}
        manifest.made |= {LAST_START} if _is_vacant(folder.path / LAST_START) else set()
        for node_id in starting:
            manifest.locks[node_id] = main_directory(self._configs[node_id])
            own = (folder.log(node_id), folder.data(node_id))
            manifest.made |= {path.name for path in own if _is_vacant(path)}
        manifest.bootstrap = bootstrap_servers(self._configs)
        manifest.from_files = from_files
        folder.save(manifest)
        for node_id, text in (dict.fromkeys(self._new, NODE_HEADER) | self._old_texts).items():
            replace_text(folder.file(node_id), edited(text, self._plan[node_id]))

    def keep(self) -> None:
        """Copy the files of a start that worked. A full disk does not fail it."""
        folder, manifest = self._folder, self._folder.manifest()
        manifest.stamps = {stamp for each in manifest.locks.values() if (stamp := stamp_of(each))}
        with contextlib.suppress(OSError, ClusterError):
            folder.save(manifest)
            if LAST_START in manifest.made:
                (folder.path / LAST_START).mkdir(exist_ok=True)
                for file in (*map(folder.file, self._plan), folder.path / MANIFEST):
                    replace_text(folder.backup(file), read_text(file))

    def undo(self) -> None:
        """Put the files back, and remove the data that new nodes began. Their logs stay."""
        with contextlib.suppress(OSError, ClusterError):
            for directory, existed in self._fresh.items():
                if directory.is_dir() and lock_holder(directory) is None:
                    for path in list(directory.iterdir()) if existed else [directory]:
                        remove(path)
            for node_id in self._new:
                self._folder.file(node_id).unlink(missing_ok=True)
            for node_id, text in self._old_texts.items():
                replace_text(self._folder.file(node_id), text)
            if self._folder.is_ours():
                manifest = self._folder.manifest()
                manifest.made = {n for n in manifest.made if (self._folder.path / n).exists()}
                manifest.bootstrap = self._before.bootstrap
                manifest.from_files = self._before.from_files
                self._folder.save(manifest)

    def _refuse_strangers(self, node_id: int) -> None:
        paths = [self._folder.file(node_id), self._folder.log(node_id)]
        if self._folder.data(node_id) in directories(self._configs[node_id]):
            paths.append(self._folder.data(node_id))
        for path in paths:
            if path.name not in self._before.made and not _is_vacant(path):
                raise ClusterError(
                    f"{path} is in the way: it does not belong to this cluster.",
                    hint="Move it, or give another --dir.",
                )


def remove(path: Path) -> None:
    """Remove a file or a tree. A link is removed, and what it points to is left."""
    import shutil

    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _is_vacant(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else not path.exists()
