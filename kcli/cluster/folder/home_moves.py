"""Keeps the files of a `kcli home` folder on its own data, when it is moved or copied."""

import contextlib
from pathlib import Path

from kcli.cluster.errors import ClusterError
from kcli.cluster.folder.cluster_folder import MANIFEST
from kcli.cluster.folder.files import replace_text
from kcli.cluster.folder.manifest import Place
from kcli.cluster.folder.moves import FolderMove, is_formatted
from kcli.cluster.folder.nodes import Values, edited, named_folders, with_folders
from kcli.common.errors import ConfigError
from kcli.common.files import locked_folder
from kcli.common.text import read_text
from kcli.config.properties import format_properties, read_properties
from kcli_storage.directory.identity import META_FILE, lock_holder

SCRIPT_HEADER = "#!/bin/sh\n# Written by `kcli home`, which overwrites it.\n"
_MARKER = "bin/kafka-server-start.sh"
_RECORD = ".kcli-home"
_USUAL_DATA = ("kafka-logs", "kraft-combined-logs", "zookeeper")


def containing(file: Path) -> Path | None:
    return next(filter(_is_home, file.parents), None)


def settle(home: Path, *more_files: Path) -> None:
    """Correct the paths in a home's files, and give a copy's clusters ids of their own."""
    if FolderMove(home, _recorded(home), _MARKER).is_settled:
        return

    def save(place: Place) -> None:
        replace_text(home / _RECORD, format_properties(place._asdict()))

    with locked_folder(home):
        written = _node_files(home, more_files)
        named = [path for values in written.values() for path in named_folders(values, home)]
        move = FolderMove(home, _recorded(home) or _first_place(home, named), _MARKER)
        if move.is_settled:
            return

        def moved(path: Path) -> Path | None:
            return (name := move.own_name(path)) and home / name

        # Those that --override named are in no file.
        found = (
            file.parent for depth in ("*", "*/*") for file in home.glob(f"{depth}/{META_FILE}")
        )
        others = [path for path in found if not (path.parent / MANIFEST).exists()]
        data = [*filter(is_formatted, {*others, *(moved(path) or path for path in named)})]
        was = move.former_place(named)
        is_running = any(lock_holder(path) for path in others)
        if not is_running and move.is_copy(was, data):
            move.give_new_ids(was, data, save)
        for file, values in written.items():
            if (wanted := with_folders(values, moved)) != values:
                replace_text(file, edited(read_text(file), wanted))
        with contextlib.suppress(ClusterError):  # A home that cannot be written to still serves.
            save(move.here)


def _is_home(folder: Path) -> bool:
    try:
        return (folder / _MARKER).read_bytes().startswith(SCRIPT_HEADER.encode())
    except OSError:
        return False


def _recorded(home: Path) -> Place | None:
    try:
        return Place.parse(read_properties(home / _RECORD))
    except ConfigError:
        return None


def _first_place(home: Path, named: list[Path]) -> Place | None:
    """Where a home with no record was written, by the paths that `kcli home` put in its files."""
    usual = (path for path in named if path.name in _USUAL_DATA and path.parent.name == "data")
    roots = (path.parents[1] for path in usual)
    former = (root for root in roots if root != home and (_is_home(root) or not root.exists()))
    return next(map(Place, former), None)


def _node_files(home: Path, more_files: tuple[Path, ...]) -> dict[Path, Values]:
    found = {}
    for file in {*home.glob("*.properties"), *home.glob("config/**/*.properties"), *more_files}:
        with contextlib.suppress(ConfigError):  # It is reported if it is ever started.
            found[file] = read_properties(file)
    return found
