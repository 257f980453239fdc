"""`kcli home`: a folder in which Kafka's tutorials work."""

import shlex
from pathlib import Path

import click

from kcli.commands.framework.parsing import tool
from kcli.commands.output.render import note
from kcli.commands.tools import script_names
from kcli.compat.home import write_home


@tool(
    examples=[
        "kcli home kafka && cd kafka",
        "bin/zookeeper-server-start.sh -daemon config/zookeeper.properties",
        "bin/kafka-server-start.sh -daemon config/server.properties",
    ]
)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
def command(folder: str) -> None:
    """Write a folder shaped like a Kafka download, with bin/*.sh and config/*.properties.

    Run again, it renews the scripts and keeps your settings. There is no ZooKeeper in it: that
    script starts a kcli controller.
    """
    if not folder:  # Most likely an unset variable, which must not mean the working folder.
        raise click.UsageError("DIR is empty.")
    home = Path(folder)
    for path in write_home(home.resolve(), script_names()):
        note(f"Kept {path}.")
    note(
        f"Wrote {home}. To start a broker:\n"
        f"  cd {shlex.quote(str(home))}\n"
        "  bin/zookeeper-server-start.sh -daemon config/zookeeper.properties\n"
        "  bin/kafka-server-start.sh -daemon config/server.properties"
    )
