"""kafka-groups."""

from typing import Any

import click

from kcli.client.admin.groups import AnyGroup
from kcli.commands.connecting.admin_connection import connect_admin
from kcli.commands.connecting.cluster_choice import connection_options
from kcli.commands.framework.checks import at_most_one, not_with
from kcli.commands.framework.options import output_option
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.output.columns import Column, aligned, java_length
from kcli.commands.output.render import Renderer
from kcli.commands.output.terminal import Table

_KINDS = ("--consumer", "--share", "--streams")


@tool(examples=["kafka-groups --list", "kafka-groups --list --protocol connect"])
@flag("--list", "list_", is_flag=True, help="List the groups.")
@flag(
    "--group-type",
    type=click.Choice(["classic", "consumer", "share", "streams"], case_sensitive=False),
    help="Only groups of this type.",
)
@flag("--protocol", metavar="NAME", help="Only groups of this protocol, such as connect.")
@flag("--consumer", is_flag=True, help="Only consumer groups, of either type.")
@flag("--share", is_flag=True, help="Only share groups.")
@flag("--streams", is_flag=True, help="Only streams groups.")
@connection_options()
@output_option
def command(out: Renderer, **flags: Any) -> None:
    """List groups of every type."""
    if not flags["list_"]:
        raise click.UsageError("--list is required.")
    if kind := at_most_one(*_KINDS):
        not_with(kind, "--group-type", "--protocol")
    with connect_admin() as admin:
        groups = [group for group in admin.groups.find_all() if _is_wanted(group, flags)]
    rows = [(group.group, group.type, group.protocol) for group in groups]
    # Kafka gives all three columns one width.
    width = max([20, *(java_length(cell) for row in rows for cell in row)])
    cells = [(g.group, g.type, g.protocol or None, g.state) for g in groups]
    out.show(
        plain=aligned([Column(name, width) for name in ("GROUP", "TYPE", "PROTOCOL")], rows),
        tables=[Table(["GROUP", "TYPE", "PROTOCOL", "STATE"], cells, empty="No groups.")],
        data=groups,
    )


def _is_wanted(group: AnyGroup, flags: dict[str, Any]) -> bool:
    if flags["consumer"]:
        return group.is_of_consumers
    wanted = "share" if flags["share"] else "streams" if flags["streams"] else flags["group_type"]
    return wanted in (None, group.type.lower()) and flags["protocol"] in (None, group.protocol)
