"""Builds a message's reader and writer for one version, as Python source with no version checks.

That is three to five times as fast as walking the declaration for each message. Flexible versions
have compact lengths and tagged fields (KIP-482).
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import count, groupby
from typing import Any

from kcli.protocol.schema import Field, Struct, fields_of
from kcli.protocol.varint import read_varint, skip_tags, write_varint

MAX_ARRAY_ITEMS = 1_000_000
MAX_STRING_BYTES = 32_767
# An error may quote a string that is itself as long as one can be.
_MAX_ERROR_CHARACTERS = MAX_STRING_BYTES // 4

Reader = Callable[[memoryview, int], tuple[Any, int]]
Writer = Callable[[Any, bytearray], list[Any]]


def build_reader(cls: type[Struct], version: int, flexible: bool) -> Reader:
    """The reader takes a buffer and a position, and returns the message and its end."""
    source = _ReaderSource(version, flexible)
    with source.block("def run(data, at):"):
        source.line("size = len(data)")
        source.struct(cls, "message")
        source.line("return message, at")
    reader: Reader = source.compile(cls)
    return reader


def build_writer(cls: type[Struct], version: int, flexible: bool) -> Writer:
    """The writer appends to a bytearray, and returns it split around each records field."""
    source = _WriterSource(version, flexible)
    with source.block("def run(message, out):"):
        source.line("parts = []")
        source.struct(cls, "message")
        source.line("if out or not parts: parts.append(out)", "return parts")
    writer: Writer = source.compile(cls)
    return writer


def _is_fixed(kind: Any) -> bool:
    return isinstance(kind, str) and kind != "records"


class _Source:
    def __init__(self, version: int, flexible: bool) -> None:
        self.version, self.flexible = version, flexible
        self._lines: list[str] = []
        self._depth = 0
        self._serial = count()
        self._globals: dict[str, Any] = {
            "new": object.__new__,
            "pack": struct.pack,
            "unpack_from": struct.unpack_from,
            "read_varint": read_varint,
            "write_varint": write_varint,
            "skip_tags": skip_tags,
        }

    def line(self, *statements: str) -> None:
        self._lines += [" " * self._depth + statement for statement in statements]

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.line(opening)
        self._depth += 1
        lines_before = len(self._lines)
        yield
        if len(self._lines) == lines_before:
            self.line("pass")
        self._depth -= 1

    def variable(self) -> str:
        return f"v{next(self._serial)}"

    def constant(self, value: object) -> str:
        name = self.variable()
        self._globals[name] = value
        return name

    def compile(self, cls: type[Struct]) -> Any:
        code = compile("\n".join(self._lines), f"<{cls.__name__} v{self.version}>", "exec")
        exec(code, self._globals)
        return self._globals["run"]

    def layout(self, cls: type[Struct]) -> tuple[list[list[Field]], list[Field]]:
        """Return this version's plain fields, fixed-size neighbours together, and tagged ones."""
        present = [f for f in fields_of(cls) if f.since <= self.version <= f.until]
        runs: list[list[Field]] = []
        for fixed, run in groupby((f for f in present if f.tag is None), _has_fixed_size):
            fields = list(run)
            runs += [fields] if fixed else [[field] for field in fields]
        return runs, [f for f in present if f.tag is not None and self.flexible]


def _has_fixed_size(field: Field) -> bool:
    return _is_fixed(field.kind)


class _ReaderSource(_Source):
    def struct(self, cls: type[Struct], target: str) -> None:
        runs, tagged = self.layout(cls)
        item = self.variable()
        self.line(f"{target} = {item} = new({self.constant(cls)})")
        always_read = {field.name for run in runs for field in run}
        for field in fields_of(cls):
            if field.name not in always_read:
                self.line(f"{item}.{field.name} = {field.default_source}")
        for run in runs:
            if _has_fixed_size(run[0]):
                self._fixed("".join(f.kind for f in run), *(f"{item}.{f.name}" for f in run))
            else:
                self._field(run[0], item)
        if tagged:
            self._tags(tagged, item)
        elif self.flexible:
            self.line("at = skip_tags(data, at) if data[at] else at + 1")

    def _fixed(self, formats: str, *targets: str) -> None:
        layout = struct.Struct(">" + formats)
        self.line(f"{', '.join(targets)}, = {self.constant(layout.unpack_from)}(data, at)")
        self.line(f"at += {layout.size}")

    def _tags(self, tagged: list[Field], item: str) -> None:
        end = self.variable()
        self.line("n = data[at]", "if n < 128: at += 1", "else: n, at = read_varint(data, at)")
        with self._n_times():
            self.line("tag, at = read_varint(data, at)", "n, at = read_varint(data, at)")
            self.line(f"{end} = at + n")
            for number, field in enumerate(tagged):
                with self.block(f"{'elif' if number else 'if'} tag == {field.tag}:"):
                    if _is_struct(field.kind) and field.kind.MARKED_IN_TAG:
                        self.line(f"if not data[at]: at = {end}; continue", "at += 1")
                    self._field(field, item)
            self.line(f"if at > {end}: raise ValueError('a tagged field is longer than it says')")
            self.line(f"at = {end}")

    def _field(self, field: Field, item: str) -> None:
        # A tagged struct is null by being absent.
        marks_null = field.tag is None or not _is_struct(field.kind)
        nullable = marks_null and self.version >= field.null_since
        self._value(field.kind, f"{item}.{field.name}", nullable)

    def _value(self, kind: Any, target: str, nullable: bool = False) -> None:
        if _is_fixed(kind):
            self._fixed(kind, target)
            return
        if _is_struct(kind) and not nullable:
            self.struct(kind, target)
            return
        self._length(kind)
        if nullable:
            self.line(f"if n < 0: {target} = None")
        with self.block("else:") if nullable else nullcontext():
            if _is_struct(kind):
                self.struct(kind, target)
            elif isinstance(kind, list):
                self._array(kind[0], target)
            else:
                self._bytes(kind, target)

    def _length(self, kind: Any) -> None:
        if _is_struct(kind):
            self._fixed("b", "n")
        elif self.flexible:
            self.line("n = data[at] - 1", "if n < 127: at += 1")
            self.line("else: n, at = read_varint(data, at); n -= 1")
        else:
            self._fixed("h" if kind is str else "i", "n")

    def _check_length(self, limit: int | None) -> None:
        too_long = f" or n > {limit}" if limit else ""
        self.line(f"if not 0 <= n <= size - at{too_long}: raise ValueError(f'a length of {{n}}')")

    def _bytes(self, kind: Any, target: str) -> None:
        self._check_length(MAX_STRING_BYTES if kind is str else None)
        form = {str: "str({}, 'utf-8', 'surrogateescape')", bytes: "bytes({})"}.get(kind, "{}")
        self.line(f"{target} = {form.format('data[at:at + n]')}", "at += n")

    def _array(self, kind: Any, target: str) -> None:
        self._check_length(MAX_ARRAY_ITEMS)
        if kind == "i":
            self.line(f"{target} = list(unpack_from(f'>{{n}}i', data, at))", "at += 4 * n")
            return
        items, item = self.variable(), self.variable()
        self.line(f"{target} = {items} = []")
        with self._n_times():
            self._value(kind, item)
            self.line(f"{items}.append({item})")

    @contextmanager
    def _n_times(self) -> Iterator[None]:
        """Most counts are 0 or 1, for which a `range` costs more than the rest."""
        left = self.variable()
        self.line(f"{left} = n")
        with self.block(f"while {left}:"):
            self.line(f"{left} -= 1")
            yield


class _WriterSource(_Source):
    def struct(self, cls: type[Struct], item: str) -> None:
        runs, tagged = self.layout(cls)
        for run in runs:
            if _has_fixed_size(run[0]):
                self._fixed("".join(f.kind for f in run), *(f"{item}.{f.name}" for f in run))
            else:
                self._field(run[0], item)
        if tagged:
            self._tags(tagged, item)
        elif self.flexible:
            self.line("out.append(0)")

    def _fixed(self, formats: str, *values: str) -> None:
        pack = self.constant(struct.Struct(">" + formats).pack)
        self.line(f"out += {pack}({', '.join(values)})")

    def _tags(self, tagged: list[Field], item: str) -> None:
        outer, counter = self.variable(), self.variable()
        self.line(f"{counter} = len(out)", "out.append(0)")
        for field in tagged:
            is_default = "is None" if field.default is None else f"== {field.default_source}"
            with self.block(f"if not {item}.{field.name} {is_default}:"):
                self.line(f"{outer}, out = out, bytearray()")
                if _is_struct(field.kind) and field.kind.MARKED_IN_TAG:
                    self.line("out.append(1)")
                self._value(field.kind, f"{item}.{field.name}")
                self.line(f"{outer}[{counter}] += 1", f"{outer}.append({field.tag})")
                self.line(f"write_varint({outer}, len(out))", f"{outer} += out", f"out = {outer}")

    def _field(self, field: Field, item: str) -> None:
        value = f"{item}.{field.name}"
        if self.version < field.null_since:
            # A version that cannot say null says empty.
            empty = " or ''" if field.kind is str else " or ()" if type(field.kind) is list else ""
            self._value(field.kind, value + empty)
            return
        with self.block(f"if {value} is None:"):
            if _is_struct(field.kind):
                self.line("out.append(255)")
            elif self.flexible:
                self.line("out.append(0)")
            else:
                self._length(field.kind, "-1")
        with self.block("else:"):
            if _is_struct(field.kind):
                self.line("out.append(1)")
            clip = f"[:{_MAX_ERROR_CHARACTERS}]" if field.name.endswith("error_message") else ""
            self._value(field.kind, value + clip)

    def _length(self, kind: Any, length: str) -> None:
        if self.flexible:
            self.line(f"n = {length} + 1", "if n < 128: out.append(n)")
            if kind is str:
                self.line(
                    f"elif n > {MAX_STRING_BYTES + 1}: {self.constant(_refuse_string)}(n - 1)"
                )
            self.line("else: write_varint(out, n)")
        else:
            self._fixed("h" if kind is str else "i", length)

    def _value(self, kind: Any, expression: str) -> None:
        if _is_fixed(kind):
            self._fixed(kind, expression)
            return
        if kind is str:
            expression = f"({expression}).encode('utf-8', 'surrogateescape')"
        value = expression if expression.isidentifier() else self.variable()
        if value != expression:
            self.line(f"{value} = {expression}")
        if _is_struct(kind):
            self.struct(kind, value)
            return
        self._length(kind, f"len({value})")
        if kind == "records":
            self.line(f"if len({value}): parts += (out, {value}); out = bytearray()")
        elif kind == ["i"]:
            self.line(f"out += pack(f'>{{len({value})}}i', *{value})")
        elif isinstance(kind, list):
            item = self.variable()
            with self.block(f"for {item} in {value}:"):
                self._value(kind[0], item)
        else:
            self.line(f"out += {value}")


def _refuse_string(size: int) -> None:
    raise struct.error(f"a string has {size} bytes, and may have {MAX_STRING_BYTES}")


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)
