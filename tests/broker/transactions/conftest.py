from tests.broker.handlers.conftest import broker, brokers, kcli, other

__all__ = ["broker", "brokers", "kcli", "other"]
