"""The flags that tools share."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from kcli.commands.framework.parsing import Function, flag
from kcli.commands.output.render import OUTPUTS, Renderer, warn

if TYPE_CHECKING:
    from kcli.cluster.folder.cluster_folder import ClusterFolder
    from kcli.commands.connecting.cluster_choice import Choice

FALLBACK_BOOTSTRAP = "localhost:9092"


def output_option(function: Function) -> Function:
    """Add `--output`, which reaches the function as `out: Renderer`."""
    return flag(
        "--output",
        "out",
        type=click.Choice(OUTPUTS, case_sensitive=False),
        default="auto",
        callback=lambda ctx, param, value: Renderer(value),
        help="By default a terminal gets tables, and a pipe gets plain text.",
    )(function)


def connection_options(
    *, older_bootstrap: Sequence[str] = (), older_config: Sequence[str] = ()
) -> Callable[[Function], Function]:
    """Add `--bootstrap-server`, `--command-config` and `--zookeeper`, with any older spellings.

    They do not reach the function: it, or any verb under it, calls `client_properties`.
    """

    def shared(name: str, **settings: object) -> Callable[[Function], Function]:
        return flag(name, expose_value=False, callback=_remember, **settings)

    bootstrap = shared(
        "--bootstrap-server",
        older=older_bootstrap,
        metavar="HOST:PORT,...",
        help="The brokers to connect to. By default those of the properties, then "
        f"$KCLI_BOOTSTRAP_SERVER, then the default local cluster, or else {FALLBACK_BOOTSTRAP}.",
    )
    config = shared(
        "--command-config",
        older=older_config,
        metavar="FILE",
        help="A file of client properties, such as those of TLS and SASL. "
        "By default $KCLI_COMMAND_CONFIG.",
    )
    zookeeper = shared(
        "--zookeeper",
        metavar="HOST:PORT",
        help="Find the brokers through the kcli controller at this address.",
    )
    return lambda function: bootstrap(config(zookeeper(function)))


def client_properties(
    defaults: Mapping[str, str] | None = None, overrides: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Return the properties for a client, `bootstrap.servers` among them.

    The tool's `defaults` lose to the `--command-config` file, which loses to `overrides` (those
    of `--command-property`), which lose to `--bootstrap-server`.
    """
    properties, folder = choose_cluster(overrides=overrides)
    if folder is not None:
        from kcli.cluster.discovery import connection_to

        properties |= connection_to(folder)
    return {**(defaults or {}), **properties}


def choose_cluster(
    folder: "ClusterFolder | None" = None, overrides: Mapping[str, str] | None = None
) -> "Choice":
    """Find the cluster that the running command means. `folder` is that of its `--dir`."""
    from kcli.commands.connecting.cluster_choice import choose

    return choose(click.get_current_context().meta.get(__name__, {}), overrides or {}, folder)


def read_settings_file(path: str) -> dict[str, str]:
    """Read properties, without the quotes that people put around values.

    Java keeps them, and in a password or an id they may be meant, so there they stay.
    """
    from pathlib import Path

    from kcli.config.properties import read_properties

    properties = read_properties(Path(path))
    for name, value in properties.items():
        text = value.strip()
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            if name.endswith(".id"):
                warn(f"the quotes around {name} in {path} are taken as part of it, as in Java.")
            elif not name.endswith("password"):
                properties[name] = text[1:-1]
    return properties


class KeyValue(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """`KEY=VALUE` as a pair. With `type=KeyValue(), multiple=True`, pass the result to `dict`."""

    name = "key=value"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, str]:
        key, equals, text = value.partition("=")
        if not equals or not key.strip():
            self.fail(f"'{value}' is not of the form KEY=VALUE.", param, ctx)
        return key.strip(), text


def _remember(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if isinstance(value, str):
        ctx.meta.setdefault(__name__, {})[param.name] = value
