"""What a home's `bin/NAME.sh` runs: `python -m kcli.commands.scripts NAME SCRIPT_PATH ...`."""

import sys
from functools import partial
from pathlib import Path
from typing import NoReturn

import click

from kcli.commands.framework.exits import run
from kcli.commands.tools import KAFKA_TOOLS, SERVER_SCRIPTS
from kcli.common.errors import KcliError


def main() -> NoReturn:
    name, script, *words = sys.argv[1:]
    run(partial(_load, name, Path(script)), f"{name}.sh", words)


def _load(name: str, script: Path) -> click.Command:
    if name in SERVER_SCRIPTS:
        from kcli.commands.cluster import server_scripts

        kind, _, verb = name.split("-")
        build = server_scripts.start_script if verb == "start" else server_scripts.stop_script
        return build(script.resolve(), kind)
    for entry in KAFKA_TOOLS:
        if name == f"kafka-{entry.name}":
            return entry.load()
    raise KcliError(f"This kcli has no {name}.", hint="Run `kcli home` on the folder again.")


if __name__ == "__main__":
    main()
