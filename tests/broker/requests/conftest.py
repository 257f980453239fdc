from tests.broker.groups.conftest import broker  # noqa: F401
