"""Spark SQL that reads a JSON object or a line of CSV as a row, or says what is wrong with it.

Each result is a struct of `value` and `fault`, and the value counts only where the fault is null.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from kcli.pipeline.definition.ddl import (
    ArrayOf,
    Kind,
    MapOf,
    Members,
    SchemaMember,
    outermost,
    parse_schema,
    quoted,
    type_text,
)
from kcli.pipeline.definition.spellings import NUMBER
from kcli.pipeline.sources.conversions import (
    MARK,
    converted,
    converted_as_inferred,
    literal,
    matches,
    unmarked,
)

# The fault of text that is not JSON or CSV at all. Python can say more about it.
MALFORMED = ""

_NUMBER = rf"{NUMBER}|[+-]?(?:NaN|Infinity|INF)"
_UP_TO_A_NUMBER = rf'\G((?:[^"0-9NI+-]++|"[^"\\]*+(?:\\.[^"\\]*+)*+")*+)({_NUMBER})(?!\s*+[:\w.])'
_LENIENT = "'mode', 'PERMISSIVE', 'columnNameOfCorruptRecord', '_kcli_corrupt'"
_TEXTS = {"{": "MAP<STRING, STRING>", "[": "ARRAY<STRING>"}
_HINTS = {
    "DATE": ", as in 2030-01-31",
    "TIMESTAMP": ", as in 2030-01-31T09:30:00Z or a number of seconds since 1970",
}


def json_row(text: str, schema: str, stop: str) -> str:
    """`text` is SQL. So is `stop`, which is for an inferred schema that a record has outgrown."""
    return _Reader(stop).object(_without_byte_order_mark(text), parse_schema(schema), "")


def csv_row(text: str, schema: str, delimiter: str, stop: str) -> str:
    """An empty cell is null, and `""` is empty text."""
    members, reader = parse_schema(schema), _Reader(stop)
    separator = f"\\x{{{ord(delimiter):x}}}"
    cell = rf'"(?:[^"]++|"")*+"|(?!")[^{separator}\r\n]*+'
    numbers = {member: number for number, member in enumerate(members)}

    def texts(cells: str, some: Members) -> str:
        text = f"get({cells}, i)"
        inner = f"""replace(substr({text}, 2, length({text}) - 2), '""', '"')"""
        if outermost(some[0].kind) != "STRING":
            inner = f"nullif({inner}, '')"
        bare = (
            f"""CASE WHEN startswith({text}, '"') THEN {inner} WHEN {text} != '' THEN {text} END"""
        )
        return f"transform(array({', '.join(str(numbers[m]) for m in some)}), i -> {bare})"

    def row(line: str, cells: str) -> str:
        is_line = matches(line, rf"(?=[^\r\n])(?:{cell})(?:{separator}(?:{cell}))*+\r?\n?")
        count = f"'the line has ', size({cells}), ' cells, and the schema has {len(members)}'"
        fault = (
            f"CASE WHEN NOT {is_line} THEN '{MALFORMED}' "
            f"WHEN size({cells}) != {len(members)} THEN concat({count}) END"
        )
        return reader.row(members, lambda some: texts(cells, some), "", fault)

    def split(line: str) -> str:
        pattern = literal(rf"\G{separator}({cell})")
        cells = f"regexp_extract_all(concat({literal(delimiter)}, {line}), {pattern})"
        return reader.let(cells, lambda cells: row(line, cells))

    return reader.let(_without_byte_order_mark(text), split)


class _Reader:
    def __init__(self, stop: str) -> None:
        self._stop = stop
        self._names = (f"_kcli_{number}" for number in itertools.count())

    def let(self, value: str, body: Callable[[str], str]) -> str:
        """Compute `value` once, however often `body` names it."""
        return f"{self._each(f'array({value})', body)}[0]"

    def object(self, text: str, members: Members, path: str) -> str:
        members = tuple(map(_with_variants_whole, members))

        def read(fields: str) -> str:
            return self.let(self._keys(fields, members), lambda keys: convert(fields, keys))

        def convert(fields: str, keys: str) -> str:
            fault = self._fault_of(fields, keys, members, path)
            return self.row(members, lambda some: _texts(some, text, fields, keys), path, fault)

        return self.let(self._parts(text, "{"), read)

    def row(self, members: Members, texts: Callable[[Members], str], path: str, fault: str) -> str:
        """Convert each member, unless there is a `fault`. `texts` gives an array for some of them.

        Those of one plain type share an expression, which keeps a wide schema quick to plan.
        """
        by_kind: dict[object, list[SchemaMember]] = {}
        for member in members:
            by_kind.setdefault(member.kind if _is_plain(member.kind) else member, []).append(member)
        groups = [tuple(group) for group in by_kind.values()]

        def path_of(member: SchemaMember) -> str:
            return f"{path}.{member.key}" if path else member.key

        def convert(raws: str, first: SchemaMember) -> str:
            return self._each(raws, lambda raw: self._read(raw, first.kind, path_of(first)))

        def gather(raws: str, done: str) -> str:
            values: dict[SchemaMember, str] = {}
            faults = [f"{raws}.fault"]
            for number, group in enumerate(groups):
                before, after = f"{raws}.c{number}", f"{done}.c{number}"
                values |= {m: _value(f"{after}[{i}]", m.kind) for i, m in enumerate(group)}
                if isinstance(group[0].kind, str):
                    misfits = ", ".join(_misfit(path_of(member), member.kind) for member in group)
                    is_lost = f"{after}[i] IS NULL AND {before}[i] IS NOT NULL"
                    faults.append(f"get(filter(array({misfits}), (m, i) -> {is_lost}), 0)")
                else:
                    faults.append(f"{after}[0].fault")
            named = ", ".join(f"{literal(member.name)}, {values[member]}" for member in members)
            return _result(f"named_struct({named})", f"coalesce({', '.join(faults)})")

        def read(raws: str) -> str:
            parts = [convert(f"{raws}.c{number}", group[0]) for number, group in enumerate(groups)]
            done = f"if({raws}.fault IS NULL, {_numbered(parts)}, NULL)"
            return self.let(done, lambda done: gather(raws, done))

        return self.let(_numbered([*map(texts, groups)], "'fault'", fault), read)

    def _keys(self, fields: str, members: Members) -> str:
        """The object's keys. One in another case stands for a field that is not there."""
        spellings = {m.key.lower(): m.key for m in reversed(members)}
        ours = f"map({_listed(itertools.chain(*spellings.items()))})"

        def spelled(key: str) -> str:
            own = f"try_element_at({ours}, lower({key}))"
            is_taken = f"array_contains(map_keys({fields}), {own}) IS NOT FALSE"
            return f"if({_is_known(key, members)} OR {is_taken}, {key}, {own})"

        return self._each(f"map_keys({fields})", spelled) if members else f"map_keys({fields})"

    def _fault_of(self, fields: str, keys: str, members: Members, path: str) -> str:
        values = f"map_values({fields})"
        known = f"array({_listed(member.key for member in members)})"
        faults = [f"WHEN {fields} IS NULL THEN {_misfit(path, members)}"]
        if not path:
            none = literal("the record has none of the schema's fields")
            has_one = self._each(keys, lambda key: _is_known(key, members), "exists")
            faults.append(f"WHEN NOT {has_one} THEN {none}")
        if members:
            found = f"filter({values}, (v, i) -> {keys}[i] = k)"
            twice = f"get(filter({known}, k -> size(array_distinct({found})) > 1), 0)"
            prefix = literal(f"the field '{path}." if path else "the field '")
            faults.append(
                f"WHEN size(array_distinct({keys})) < size({keys}) AND {twice} IS NOT NULL "
                f"THEN concat({prefix}, {twice}, '\\' is there twice, with two values')"
            )
        if self._stop:
            is_new = f"NOT {_is_known('k', members)} AND {values}[i] IS NOT NULL"
            faults.append(f"WHEN size(filter({keys}, (k, i) -> {is_new})) > 0 THEN {self._stop}")
        return f"CASE {' '.join(faults)} END"

    def _read(self, raw: str, kind: Kind, path: str) -> str:
        """A plain value or null; for anything nested, a value and its fault."""
        if isinstance(kind, str):
            if "VARIANT" in kind:
                wrapped = f"""concat('{{"v":', {unmarked(raw)}, '}}')"""
                return f"from_json({wrapped}, 'v {kind}').v"
            if self._stop:
                return converted_as_inferred(raw, kind, self._stop)
            return converted(raw, kind)
        if isinstance(kind, tuple):
            return f"if({raw} IS NULL, NULL, {self.object(raw, kind, path)})"
        parts = self._parts(raw, "[" if isinstance(kind, ArrayOf) else "{")
        items = self.let(parts, lambda parts: self._items(parts, kind, path))
        return f"if({raw} IS NULL, NULL, {items})"

    def _items(self, parts: str, kind: ArrayOf | MapOf, path: str) -> str:
        raws = parts if isinstance(kind, ArrayOf) else f"map_values({parts})"
        item, inner = kind.item, f"{path}[]"

        def gather(done: str) -> str:
            value = self._each(done, lambda each: _value(each, item))
            fault = (
                f"array_min(zip_with({raws}, {done}, (r, d) -> {_fault('r', 'd', item, inner)}))"
            )
            if isinstance(kind, MapOf):
                keys = f"map_keys({parts})"
                is_twice = f"size(array_distinct({keys})) < size({keys})"
                value = f"if({is_twice}, NULL, map_from_arrays({keys}, {value}))"
                twice = literal(f"the field '{path}' has a key twice")
                fault = f"if({is_twice}, {twice}, {fault})"
            return _result(value, f"if({parts} IS NULL, {_misfit(path, kind)}, {fault})")

        return self.let(self._each(raws, lambda raw: self._read(raw, item, inner)), gather)

    def _parts(self, text: str, bracket: str) -> str:
        """The texts in an object or an array, or null if `text` is anything else.

        Spark stops reading at the end of a value, so a part of our own must come through after it.
        """
        schema = f"one ARRAY<{_TEXTS[bracket]}>, `end` BOOLEAN, _kcli_corrupt STRING"
        # As strings, numbers keep their digits. Spark would pass each through a double.
        marked = f"""regexp_replace({text}, {literal(_UP_TO_A_NUMBER)}, '$1"{MARK}$2"')"""
        wrapped = f"""concat('{{"one":[', {marked}, '],"end":true}}')"""
        parsed = f"from_json({wrapped}, '{schema}', map({_LENIENT}, 'allowSingleQuotes', 'false'))"
        is_one = "{0}.`end` AND {0}._kcli_corrupt IS NULL AND size({0}.one) = 1"
        return self.let(parsed, lambda whole: f"if({is_one.format(whole)}, {whole}.one[0], NULL)")

    def _each(self, items: str, body: Callable[[str], str], function: str = "transform") -> str:
        name = next(self._names)
        return f"{function}({items}, {name} -> {body(name)})"


def _without_byte_order_mark(text: str) -> str:
    return f"trim(LEADING '\ufeff' FROM {text})"


def _with_variants_whole(member: SchemaMember) -> SchemaMember:
    """Make an array or a map of variants a plain type, which Spark reads in one step."""
    item = member.kind
    while isinstance(item, ArrayOf | MapOf):
        item = item.item
    return replace(member, kind=type_text(member.kind)) if item == "VARIANT" else member


def _texts(members: Members, parent: str, fields: str, keys: str) -> str:
    text = f"get(map_values({fields}), int(array_position({keys}, k)) - 1)"
    if isinstance(members[0].kind, str) and not _is_plain(members[0].kind):
        # A variant tells "true" from true, so its strings must keep their quotes.
        key = quoted(members[0].key)
        exact = f"to_json(from_json({parent}, {literal(f'{key} VARIANT')}).{key})"
        text = f"if({text} IS NULL, NULL, coalesce({exact}, {text}))"
    return f"transform(array({_listed(member.key for member in members)}), k -> {text})"


def _is_plain(kind: Kind) -> bool:
    return isinstance(kind, str) and "VARIANT" not in kind


def _value(done: str, kind: Kind) -> str:
    return done if isinstance(kind, str) else f"{done}.value"


def _fault(raw: str, done: str, kind: Kind, path: str) -> str:
    if isinstance(kind, str):
        return f"if({done} IS NULL AND {raw} IS NOT NULL, {_misfit(path, kind)}, NULL)"
    return f"{done}.fault"


def _misfit(path: str, kind: Kind) -> str:
    if not path:
        return literal(MALFORMED)
    name = kind if isinstance(kind, str) else outermost(kind)
    return literal(f"the field '{path}' is not of the schema's type, {name}{_HINTS.get(name, '')}")


def _result(value: str, fault: str) -> str:
    return f"named_struct('value', {value}, 'fault', {fault})"


def _numbered(parts: Sequence[str], *more: str) -> str:
    fields = [f"'c{index}', {part}" for index, part in enumerate(parts)]
    return f"named_struct({', '.join([*fields, *more])})"


def _is_known(key: str, members: Members) -> str:
    return f"{key} IN ({_listed(member.key for member in members)})" if members else "false"


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))
