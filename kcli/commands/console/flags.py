"""The flags that the two console tools have in common."""

from collections.abc import Callable, Iterable, Mapping

from kcli.commands.framework.options import KeyValue
from kcli.commands.framework.parsing import Function, flag
from kcli.commands.output.render import warn
from kcli.formats.options import Options

Pairs = Iterable[tuple[str, str]]


def property_flag(name: str, older: str, help: str) -> Callable[[Function], Function]:
    return flag(name, older=[older], type=KeyValue(), multiple=True, metavar="KEY=VALUE", help=help)


def format_options(
    file: str | None, pairs: Pairs, flags: Mapping[str, str | None] | None = None
) -> Options:
    """Gather a reader's or formatter's properties. A file loses to `flags`, and they to `pairs`."""
    properties = {}
    if file is not None:
        from kcli.config.properties import read_properties

        properties = read_properties(file)
    properties |= {name: value for name, value in (flags or {}).items() if value is not None}
    return Options(properties | dict(pairs))


def warn_of_unused(options: Options) -> None:
    for line in options.warnings():
        warn(line)
