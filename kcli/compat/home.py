"""Writes a folder shaped like a Kafka download."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path

from kcli.cluster.errors import ClusterError
from kcli.cluster.folder.files import replace_text
from kcli.cluster.folder.home_moves import SCRIPT_HEADER, settle
from kcli.config.properties import format_properties

# These set log.dir: log.dirs would silently beat a log.dir that a user adds to a copy.
_SERVER = """\
# A broker whose controller is the one that zookeeper-server-start.sh starts. After
# `kafka-storage.sh format --standalone` it is its own controller instead.
# For another broker, copy this file and change the next three settings.
broker.id=0
listeners=PLAINTEXT://localhost:9092
{log_dir}
zookeeper.connect=localhost:2181

num.partitions=1
# With three brokers, 3 lets consumer groups outlive one of them.
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
"""
_KRAFT = """\
# One node that is both a broker and its controller.
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://localhost:9092,CONTROLLER://localhost:9093
controller.listener.names=CONTROLLER
controller.quorum.voters=1@localhost:9093
{log_dir}
num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
"""
_ZOOKEEPER = """\
# kcli has no ZooKeeper. This file starts a controller, which does the same job for its brokers.
{data_dir}clientPort=2181
"""
_PRODUCER = """\
bootstrap.servers=localhost:9092
# none, gzip, snappy, lz4 or zstd
compression.type=none
"""
_CONSUMER = """\
bootstrap.servers=localhost:9092
group.id=test-consumer-group
"""


def write_home(home: Path, scripts: Iterable[str]) -> list[Path]:
    """Write `bin/NAME.sh` for each of `scripts`, and `config/`. Returns the settings files kept."""
    if "," in str(home):
        raise ClusterError(f"{home} has a comma, which log.dir reads as a separator.")
    paths = {home / "bin" / f"{name}.sh": name for name in scripts}
    for path in paths:
        if path.exists() and not path.read_bytes().startswith(SCRIPT_HEADER.encode()):
            raise ClusterError(
                f"{path} was not written by kcli, so nothing was changed.",
                hint="Give a new folder.",
            )
    for folder in ("bin", "config/kraft"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    for path, name in paths.items():
        program = shlex.join([sys.executable, "-P", "-m", "kcli.commands.scripts", name])
        replace_text(path, f'{SCRIPT_HEADER}exec {program} "$0" "$@"\n')
        path.chmod(0o755)
    files = {home / "config" / name: text for name, text in _settings_files(home).items()}
    kept = [path for path in files if path.exists()]
    for path in files.keys() - kept:
        replace_text(path, files[path])
    settle(home)
    return kept


def _settings_files(home: Path) -> dict[str, str]:
    def line(key: str, folder: str) -> str:
        return format_properties({key: home / "data" / folder})

    return {
        "server.properties": _SERVER.format(log_dir=line("log.dir", "kafka-logs")),
        "kraft/server.properties": _KRAFT.format(log_dir=line("log.dir", "kraft-combined-logs")),
        "zookeeper.properties": _ZOOKEEPER.format(data_dir=line("dataDir", "zookeeper")),
        "producer.properties": _PRODUCER,
        "consumer.properties": _CONSUMER,
    }
