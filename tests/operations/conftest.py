from tests.client.conftest import ours, peers  # noqa: F401
from tests.commands.admin.conftest import on_either, tools, tools3  # noqa: F401
