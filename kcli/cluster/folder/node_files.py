"""Reads the node files of a cluster's folder, and refuses one that is lost or not whole."""

import re
from pathlib import Path

from kcli.cluster.errors import ClusterError
from kcli.cluster.folder.cluster_folder import MANIFEST, NODE_FILE, ClusterFolder
from kcli.cluster.folder.files import is_same
from kcli.cluster.folder.manifest import Place
from kcli.cluster.folder.moves import FolderMove, is_formatted
from kcli.cluster.folder.nodes import (
    CONTROLLER_KEYS,
    ID_KEYS,
    OWN_KEYS,
    Configs,
    Plan,
    Values,
    directories,
    named_folders,
    parse_node,
    with_folders,
)
from kcli.common.text import read_text
from kcli.config.properties import parse_properties, read_properties

_PARTITION = re.compile(r".+-[0-9]+")


def move_of(folder: ClusterFolder) -> FolderMove:
    return FolderMove(folder.path, folder.manifest().place, MANIFEST)


def former_place(folder: ClusterFolder) -> Place:
    written = (read_properties(folder.file(node_id)) for node_id in folder.node_ids())
    named = [path for values in written for path in named_folders(values, folder.path)]
    return move_of(folder).former_place([*named, *folder.manifest().locks.values()])


def read_node(folder: ClusterFolder, node_id: int) -> Values:
    """A node's settings, with the data that is in the folder named from within it."""
    return with_folders(read_properties(folder.file(node_id)), move_of(folder).own_name)


def read_nodes(folder: ClusterFolder) -> Plan:
    """Like `read_node` for every node, but it raises unless each has its whole file."""
    manifest, node_ids = folder.manifest(), folder.node_ids()
    if not folder.is_ours():
        return {}
    move = FolderMove(folder.path, manifest.place, MANIFEST)
    made = {int(match[1]) for name in manifest.made if (match := NODE_FILE.fullmatch(name))}
    for node_id in sorted((made & manifest.locks.keys()) - set(node_ids)):
        data = folder.path / (move.own_name(lock := manifest.locks[node_id]) or lock)
        if _has_partitions(data):
            what = f"is missing, and node {node_id} has data in {data}"
            otherwise = "To give the node up with its data, remove that directory too."
            raise folder.damage(folder.file(node_id), what, otherwise)
    return {n: with_folders(_whole(folder, folder.file(n)), move.own_name) for n in node_ids}


def check_data_is_named(folder: ClusterFolder, configs: Configs) -> None:
    """Refuse a file that would start its node empty, away from the data that it last ran on."""
    for node_id, last in folder.manifest().locks.items():
        if node_id in configs and _has_partitions(last):
            named = directories(configs[node_id])
            if not any(is_formatted(each) or is_same(each, last) for each in named):
                raise ClusterError(
                    f"{folder.file(node_id)} names {named[0]}, which has no data. "
                    f"Node {node_id}'s is in {last}.",
                    hint="Correct the file, or move the data. To start the node empty, remove it.",
                )


def without_data(folder: ClusterFolder, configs: Configs) -> list[tuple[int, Path]]:
    """The nodes that have run before, each with its directory, which is no longer there."""
    return [
        (node_id, last)
        for node_id, last in folder.manifest().locks.items()
        if node_id in configs and folder.file(node_id).exists()
        if last in directories(configs[node_id]) and not last.exists()
    ]


def _has_partitions(directory: Path) -> bool:
    """A controller's metadata log is one too."""
    return any(_PARTITION.fullmatch(path.name) and path.is_dir() for path in directory.glob("*"))


def _whole(folder: ClusterFolder, file: Path) -> Values:
    values = read_properties(file)
    if not values:
        raise folder.damage(file, "has no settings")
    text, backup = read_text(file), folder.backup(file)
    last = read_text(backup) if backup.is_file() else ""
    if last.startswith(text) and (lost := last[len(text) :]):
        if not (text.endswith("\n") or lost.startswith("\n")):
            otherwise = "If you shortened its last line, end that with a line break."
            raise folder.damage(file, "is cut short", otherwise)
        # Whole lines may have been deleted on purpose, unless they said which node this is.
        if (parse_properties(last).keys() - values.keys()) & {*OWN_KEYS, *CONTROLLER_KEYS}:
            otherwise = "If you deleted its last lines, add a comment in their place."
            raise folder.damage(file, "is cut short", otherwise)
    for keys in (ID_KEYS, ("log.dir", "log.dirs")):
        if not values.keys() & keys:
            parse_node(values, file, folder.path)  # A wrong value is the better clue.
            raise folder.damage(file, f"lacks {keys[0]}")
    return values
