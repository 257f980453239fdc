"""kafka-broker-api-versions."""

from kcli.commands.cluster.cluster_admin import show_api_versions
from kcli.commands.connecting.cluster_choice import connection_options
from kcli.commands.framework.options import output_option
from kcli.commands.framework.parsing import tool
from kcli.commands.output.render import Renderer


@tool(examples=["kafka-broker-api-versions --bootstrap-server localhost:9092"])
@connection_options()
@output_option
def command(out: Renderer) -> None:
    """Show which versions of each API the brokers serve."""
    show_api_versions(out)
