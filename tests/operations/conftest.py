from tests.client.conftest import ours, peers  # noqa: F401
