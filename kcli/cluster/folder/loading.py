"""Reads a node's file that a user names. One in a cluster's folder or a home goes with that."""

from pathlib import Path

from kcli.cluster.errors import ClusterError
from kcli.cluster.folder import home_moves
from kcli.cluster.folder.cluster_folder import NODE_FILE, ClusterFolder
from kcli.cluster.folder.files import is_same
from kcli.cluster.folder.node_files import former_place, read_nodes
from kcli.cluster.folder.nodes import Values, anchored
from kcli.config.properties import read_properties


def read_node_file(file: Path, *, may_be_empty: bool = False) -> Values:
    place = file.resolve()
    if root := home_moves.containing(place):
        home_moves.settle(root, place)
    values = read_properties(file)
    if match := NODE_FILE.fullmatch(place.name):
        values = _in_cluster(ClusterFolder(place.parent), int(match[1]), values)
    if not (values or may_be_empty):
        raise ClusterError(f"{file} has no settings.")
    return values


def _in_cluster(folder: ClusterFolder, node_id: int, values: Values) -> Values:
    if not folder.is_ours():
        return anchored(values, folder.path) if folder.has_node_files() else values
    was = former_place(folder)
    if was.seed or not is_same(was.path, folder.path):
        raise ClusterError(
            f"{folder.path} was moved or copied from {was.path}, and has not started since.",
            hint=f"Run `{folder.command('start')}` once.",
        )
    return anchored(read_nodes(folder)[node_id], folder.path)
