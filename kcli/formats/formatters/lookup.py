"""Finds the formatter that a Java class name stands for."""

from collections.abc import Callable
from types import ModuleType

from kcli.formats.formatters.standard import (
    DefaultFormatter,
    Formatter,
    LoggingFormatter,
    NoOpFormatter,
)
from kcli.formats.options import Options, find_class

_PACKAGES = (
    "org.apache.kafka.tools.consumer.",
    "kafka.tools.",
    "kafka.coordinator.group.GroupMetadataManager$",
    "kafka.coordinator.GroupMetadataManager$",
    "kafka.coordinator.transaction.TransactionLog$",
)


def formatter_for(class_name: str, options: Options, log: Callable[[str], None]) -> Formatter:
    """Build the formatter that Kafka knows as `class_name`. `log` takes what it would log."""
    builders: dict[str, Callable[[], Formatter]] = {
        "DefaultMessageFormatter": lambda: DefaultFormatter(options),
        "NoOpMessageFormatter": NoOpFormatter,
        "LoggingMessageFormatter": lambda: LoggingFormatter(options, log),
        "OffsetsMessageFormatter": lambda: _internal().OffsetsFormatter(),
        "GroupMetadataMessageFormatter": lambda: _internal().GroupMetadataFormatter(),
        "TransactionLogMessageFormatter": lambda: _internal().TransactionLogFormatter(),
    }
    return find_class("formatter", class_name, builders, _PACKAGES)()


def _internal() -> ModuleType:
    from kcli.formats.formatters import internal  # Few runs need its record formats.

    return internal
