"""How an admin tool reaches a cluster: through its brokers, or through its controllers."""

from collections.abc import Callable

import click
from click.core import ParameterSource

from kcli.client.admin import AdminClient
from kcli.commands.connecting.cluster_choice import client_properties
from kcli.commands.framework.parsing import Function, flag

_CONTROLLERS = f"{__name__}.controllers"


def controller_option(*aliases: str) -> Callable[[Function], Function]:
    """Add `--bootstrap-controller`. Like the other connection flags, it is for `connect_admin`."""

    def remember(ctx: click.Context, param: click.Parameter, value: object) -> None:
        if isinstance(value, str):
            ctx.meta[_CONTROLLERS] = value

    return flag(
        "--bootstrap-controller",
        older=aliases,
        expose_value=False,
        callback=remember,
        metavar="HOST:PORT,...",
        help="Connect to these controllers instead of to brokers.",
    )


def connect_admin() -> AdminClient:
    """The client for the running command's connection flags."""
    ctx: click.Context | None = click.get_current_context()
    if ctx is None or _CONTROLLERS not in ctx.meta:
        return AdminClient(client_properties())
    properties = client_properties(overrides={"bootstrap.controllers": ctx.meta[_CONTROLLERS]})
    while ctx is not None:
        sources = map(ctx.get_parameter_source, ("bootstrap_server", "zookeeper"))
        if ParameterSource.COMMANDLINE in sources:
            raise click.UsageError(
                "give only one of --bootstrap-server and --bootstrap-controller."
            )
        ctx = ctx.parent
    return AdminClient(properties)
