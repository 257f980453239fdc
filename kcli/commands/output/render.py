"""All that tools print: data to standard output, and everything else to standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from kcli.commands.output.streams import discard_output, reader_has_left
from kcli.commands.output.terminal import Table, printable_lines

OUTPUTS = ("auto", "plain", "table", "json")


class Renderer:
    """Prints a result in the form that `--output` asks for. `mode` is plain, table or json."""

    def __init__(self, output: str = "auto") -> None:
        automatic = "table" if sys.stdout.isatty() else "plain"
        self.mode = automatic if output == "auto" else output

    def show(self, *, plain: Iterable[str], data: object, tables: Sequence[Table] = ()) -> None:
        """Print one of three forms of a result. Call it once, so that JSON is one document.

        `plain` is Kafka's lines, without their newlines; a terminal gets them too if there are no
        `tables`. `data` is made of what JSON has, and of named tuples and dataclasses.

        If a pipe's reader has left, the tool goes on, so that its work gets done and its exit
        status is true. But with no `data` this is one page of many, and that ends the tool.
        """
        with nullcontext() if data is None else _even_if_unread():
            self._print(plain, data, tables)

    def say(self, *lines: str) -> None:
        """Print lines of work that is under way. JSON has only the result."""
        if self.mode != "json":
            with _even_if_unread():
                self._print(lines, None, ())

    def _print(self, plain: Iterable[str], data: object, tables: Sequence[Table]) -> None:
        if self.mode == "json":
            import json

            sys.stdout.write(json.dumps(jsonable(data), indent=2) + "\n")
        elif self.mode == "table" and tables:
            from kcli.commands.output.tables import print_tables

            print_tables(tables)
        else:
            text = "".join(f"{line}\n" for line in plain)
            sys.stdout.write(printable_lines(text) if sys.stdout.isatty() else text)
        sys.stdout.flush()


@contextmanager
def _even_if_unread() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        if not reader_has_left():
            raise
        discard_output()


def note(message: str) -> None:
    """Tell the user something that is not data."""
    try:
        sys.stderr.write(printable_lines(message) + "\n")
        sys.stderr.flush()
    except OSError:
        pass  # There is nowhere left to say so.


def warn(message: str) -> None:
    note(f"warning: {message}")


def jsonable(value: object) -> object:
    if hasattr(value, "_asdict"):
        return jsonable(value._asdict())
    if hasattr(value, "__dataclass_fields__"):
        return {name: jsonable(getattr(value, name)) for name in value.__dataclass_fields__}
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return value
