"""kafka-reassign-partitions."""

from typing import Any

from kcli.commands.connecting.admin_connection import connect_admin, controller_option
from kcli.commands.connecting.cluster_choice import connection_options
from kcli.commands.framework.checks import exactly_one, only_with, requires_all
from kcli.commands.framework.options import SECONDS, Parsed, output_option, parse_brokers, whole
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.output.render import Renderer
from kcli.commands.topics import reassign_actions as actions
from kcli.config.settings import LONG_MAX
from kcli.formats.partition_files import read_plan, read_topics

PLAN_FILE = "--reassignment-json-file"
NO_THROTTLE = -1
_RATE = whole(NO_THROTTLE, LONG_MAX)

# The actions that each flag belongs to.
_USES = {
    PLAN_FILE: ("--execute", "--verify", "--cancel"),
    "--topics-to-move-json-file": ("--generate",),
    "--broker-list": ("--generate",),
    "--disable-rack-aware": ("--generate",),
    "--additional": ("--execute",),
    "--disallow-replication-factor-change": ("--execute",),
    "--throttle": ("--execute",),
    "--replica-alter-log-dirs-throttle": ("--execute",),
    "--timeout": ("--execute", "--cancel"),
    "--wait": ("--execute", "--verify"),
    "--preserve-throttles": ("--verify", "--cancel", "--wait"),
    "--bootstrap-controller": ("--list", "--cancel"),
}


@tool(
    examples=[
        """echo '{"topics": [{"topic": "orders"}]}' > topics.json""",
        "kafka-reassign-partitions --generate --topics-to-move-json-file topics.json \\\n"
        "    --broker-list 1,2,3 | tail -1 > plan.json",
        "kafka-reassign-partitions --execute --reassignment-json-file plan.json \\\n"
        "    --throttle 5000000 --wait 60s",
        "kafka-reassign-partitions --list",
    ]
)
@flag("--generate", is_flag=True, help="Propose a plan, and change nothing.")
@flag("--execute", is_flag=True, help="Start a plan.")
@flag("--verify", is_flag=True, help="Show how far a plan is. Once done, lift its throttles.")
@flag("--cancel", is_flag=True, help="Stop a plan's moves, and lift its throttles.")
@flag("--list", "list_", is_flag=True, help="List the moves in progress.")
@flag(
    PLAN_FILE,
    "plan_file",
    metavar="FILE",
    help='The plan: {"partitions": [{"topic": "t", "partition": 0, "replicas": [1, 2]}]}. '
    'An entry may add "log_dirs", with a path or "any" for each replica.',
)
@flag(
    "--topics-to-move-json-file",
    "topics_file",
    metavar="FILE",
    help='The topics to propose a plan for: {"topics": [{"topic": "t"}]}.',
)
@flag("--broker-list", type=Parsed(parse_brokers), metavar="1,2,...", help="The brokers to use.")
@flag("--disable-rack-aware", is_flag=True, help="Propose a plan with no regard to racks.")
@flag("--additional", is_flag=True, help="Start beside other moves, or change their throttle.")
@flag(
    "--disallow-replication-factor-change",
    "keep_factor",
    is_flag=True,
    help="Refuse a plan that changes a partition's number of replicas.",
)
@flag("--throttle", type=_RATE, metavar="BYTES", help="Limit copying between brokers, per second.")
@flag(
    "--replica-alter-log-dirs-throttle",
    "dir_throttle",
    type=_RATE,
    metavar="BYTES",
    help="Limit copying between a broker's directories, per second.",
)
@flag("--preserve-throttles", is_flag=True, help="Leave the throttles as they are.")
@flag(
    "--timeout",
    type=whole(0, LONG_MAX),
    default=10_000,
    metavar="MS",
    help="How long a move between directories may take to start. By default 10000.",
)
@flag(
    "--wait",
    type=SECONDS,
    help="Wait up to this long, such as 60s, for the plan to complete, and fail if it does not.",
)
@connection_options()
@controller_option()
@output_option
def command(out: Renderer, **flags: Any) -> None:
    """Move partitions between brokers, or change how many replicas they have."""
    action = exactly_one("--generate", "--execute", "--verify", "--cancel", "--list")
    for name, uses in _USES.items():
        only_with(name, *uses)
    for name in _USES[PLAN_FILE]:
        requires_all(name, PLAN_FILE)
    requires_all("--generate", "--topics-to-move-json-file", "--broker-list")
    plan = {} if flags["plan_file"] is None else read_plan(flags["plan_file"])
    ending = actions.Ending(flags["wait"], flags["preserve_throttles"])
    with connect_admin() as admin:
        if action == "--list":
            actions.list_moves(admin, out)
        elif action == "--generate":
            topics, use_racks = read_topics(flags["topics_file"]), not flags["disable_rack_aware"]
            actions.generate(admin, out, topics, flags["broker_list"], use_racks)
        elif action == "--verify":
            actions.verify(admin, out, plan, ending)
        elif action == "--cancel":
            actions.cancel(admin, out, plan, ending, flags["timeout"] / 1000)
        else:
            actions.execute(admin, out, plan, _start(flags), ending)


def _start(flags: dict[str, Any]) -> actions.Start:
    throttle, dir_throttle = (
        None if flags[name] == NO_THROTTLE else flags[name] for name in ("throttle", "dir_throttle")
    )
    timeout_s = flags["timeout"] / 1000
    return actions.Start(
        flags["additional"], flags["keep_factor"], throttle, dir_throttle, timeout_s
    )
