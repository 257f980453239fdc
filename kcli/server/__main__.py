"""`python -m kcli.server FILE`: a node, without the cost of the command-line framework."""

import gc
import sys

from kcli.common.errors import KcliError


def main() -> int:
    gc.disable()  # Imports make many objects and no garbage. The node enables it again.
    from kcli.config.node import NodeConfig
    from kcli.server.run import run_node

    if len(sys.argv) != 2:
        print("usage: python -m kcli.server FILE", file=sys.stderr)
        return 2
    try:
        run_node(NodeConfig.from_file(sys.argv[1]))
    except KcliError as error:
        print("error:", error, *filter(None, [error.hint]), file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
