from kcli.cluster.folder.cluster_folder import ClusterFolder
from kcli.cluster.processes import running


def nodes_in(folder):
    """The ids of the processes that run a folder's nodes, asked of the system."""
    return running.launched_in(ClusterFolder(folder))


def is_gone(folder):
    return not nodes_in(folder) and not ClusterFolder(folder).path.exists()
