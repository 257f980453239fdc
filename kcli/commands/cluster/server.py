"""`kcli server`: one node in the foreground."""

from collections.abc import Sequence
from pathlib import Path

import click

from kcli.cluster.folder.loading import read_node_file
from kcli.cluster.folder.nodes import FOLDER_KEYS
from kcli.cluster.formatting import with_formatted_quorum
from kcli.commands.framework.options import KeyValue
from kcli.commands.framework.parsing import flag, tool
from kcli.common.errors import ConfigError
from kcli.config.node import NodeConfig

file_argument = click.argument("file", type=click.Path(path_type=Path))
override_option = flag(
    "--override",
    "overrides",
    type=KeyValue(),
    multiple=True,
    help="A setting that beats the file's. Repeatable.",
)


@tool(
    examples=[
        "kcli server server.properties",
        "kcli server server.properties --override listeners=PLAINTEXT://:9192",
    ]
)
@file_argument
@override_option
def command(file: Path, overrides: Sequence[tuple[str, str]]) -> None:
    """Run the node that FILE describes, until Ctrl-C or SIGTERM. It logs to standard error."""
    serve(load_node(file, overrides))


def load_node(file: Path, overrides: Sequence[tuple[str, str]]) -> NodeConfig:
    values = read_node_file(file, may_be_empty=any(key in FOLDER_KEYS for key, _ in overrides))
    try:
        return NodeConfig(with_formatted_quorum(values | dict(overrides)))
    except ConfigError as error:
        source = f"{file} with --override" if overrides else file
        raise ConfigError(f"{source}: {error}", hint=error.hint) from None


def serve(config: NodeConfig) -> None:
    from kcli.server.run import run_node  # Not needed for --help, or to refuse a file.

    run_node(config)
