"""Nodes as processes, and which commands pay for looking at them."""

import os
import signal
import subprocess
import sys

from kcli.cluster.folder.cluster_folder import ClusterFolder
from kcli.cluster.processes import running
from tests.support.tools import wait_for

KCLI = "from kcli.commands.main import main; main()"


def test_a_node_is_found_paused_and_killed(new_cluster):
    (pid,) = running.launched_in(ClusterFolder(new_cluster().folder))
    assert not running.inspect(pid).paused
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: running.inspect(pid).paused)
    running.kill([pid])
    assert running.inspect(pid) is None


def test_neither_a_start_nor_a_tool_loads_psutil_or_chardet(cluster):
    variables = os.environ | {"KCLI_CLUSTER_DIR": str(cluster.folder)}
    variables.pop("KCLI_BOOTSTRAP_SERVER", None)
    for words in (["cluster", "start", "--port", "auto"], ["topics", "--list"]):
        command = [sys.executable, "-X", "importtime", "-c", KCLI, *words]
        imports = subprocess.run(command, env=variables, capture_output=True, check=True).stderr
        assert b"kcli.cluster" in imports
        assert b"psutil" not in imports
        assert b"chardet" not in imports
