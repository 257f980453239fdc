"""An Avro schema file, as types that say how JSON fits them, and as a schema for the bytes."""

import itertools
import json
from dataclasses import dataclass, field
from typing import Any

from kcli.common.errors import ConfigError
from kcli.common.text import read_text
from kcli.formats.typed_json import tidied, unrepeated
from kcli.serdes import avro

# Avro ignores a logical type on any other kind.
_LOGICAL_KINDS = {"decimal": ("bytes", "fixed"), "date": ("int",), "time-millis": ("int",)} | {
    name: ("long",)
    for unit in ("millis", "micros", "nanos")
    for name in ("time-micros", f"timestamp-{unit}", f"local-timestamp-{unit}")
}
# Floats take whole numbers and "NaN" too, and may round, so a union tries them last.
_RANKS = {"int": 0, "long": 0, "double": 2, "float": 3}


@dataclass(eq=False)
class AvroType:
    """`name` is what a union calls it. `parts` are its fields, branches, or "" for its items."""

    kind: str
    name: str
    attributes: dict[str, Any] = field(default_factory=dict)
    logical: str | None = None
    parts: dict[str, "AvroType"] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    # Of a union: the branches but null, in the order to try them, and their stored records.
    choices: list["AvroType"] = field(default_factory=list)
    holders: dict[str, str] = field(default_factory=dict)

    @property
    def is_optional(self) -> bool:
        return self.kind == "null" or (self.kind == "union" and "null" in self.parts)

    def holding(self, branch: "AvroType", datum: Any) -> Any:
        """A datum of this union, as fastavro writes it."""
        return None if branch.kind == "null" else (self.holders[branch.name], {branch.name: datum})


class AvroSchema:
    """Raises ConfigError.

    fastavro picks a union's branch by itself, and hides which it read. So in `stored` each
    branch but null is a record of one field, named as the branch is. The bytes are the same.
    """

    def __init__(self, path: str) -> None:
        text = read_text(path)
        self._named: dict[str, tuple[AvroType, str]] = {}
        self._stored_names = map("T{}".format, itertools.count())
        try:
            source = json.loads(tidied(text), object_pairs_hook=unrepeated)
            if isinstance(source, dict) and "type" not in source and "schema" in source:
                source = source["schema"]  # As a registry answers.
            self.root, stored = self._read(avro.parse_schema(source))
            self.stored = avro.parse_schema(stored)
        except (ValueError, RecursionError, ConfigError) as error:
            raise ConfigError(f"Cannot read the schema {path}: {str(error).rstrip('.')}.") from None

    def _read(self, schema: Any) -> tuple[AvroType, Any]:
        if isinstance(schema, list):
            return self._read_union(schema)
        if isinstance(schema, str):
            return self._named.get(schema) or (AvroType(schema, schema), schema)
        kind, logical = schema["type"], schema.get("logicalType")
        is_known = kind in _LOGICAL_KINDS.get(str(logical), ())
        type_ = AvroType(kind, kind, schema, logical if is_known else None)
        stored = {key: schema[key] for key in ("type", "size", "symbols") if key in schema}
        if kind in ("record", "error", "enum", "fixed"):
            type_.name, stored["name"] = schema["name"], next(self._stored_names)
            self._named[type_.name] = type_, stored["name"]
        if kind in ("array", "map"):
            key = "items" if kind == "array" else "values"
            type_.parts[""], stored[key] = self._read(schema[key])
        elif kind in ("record", "error"):
            type_.kind = stored["type"] = "record"
            stored["fields"] = [self._read_field(type_, each) for each in schema["fields"]]
        return type_, stored

    def _read_field(self, record: AvroType, source: dict[str, Any]) -> dict[str, Any]:
        name = source["name"]
        if name in record.parts:
            raise ValueError(f"{record.name} has the field {name} twice")
        record.parts[name], stored = self._read(source["type"])
        if "default" in source:
            record.defaults[name] = source["default"]
        return {"name": name, "type": stored}

    def _read_union(self, sources: list[Any]) -> tuple[AvroType, Any]:
        branches: dict[str, AvroType] = {}
        holders: dict[str, str] = {}
        stored: list[Any] = []
        for branch, held in map(self._read, sources):
            if branch.name in branches or branch.kind == "union":
                raise ValueError(f"a union may not hold a union, or {branch.name} twice")
            branches[branch.name] = branch
            if branch.kind == "null":
                stored.append("null")
            else:
                holders[branch.name] = next(self._stored_names)
                fields = [{"name": branch.name, "type": held}]
                stored.append({"type": "record", "name": holders[branch.name], "fields": fields})
        ranked = sorted(branches.values(), key=lambda branch: _RANKS.get(branch.kind, 1))
        union = AvroType("union", " or ".join(branches), parts=branches, holders=holders)
        union.choices = [branch for branch in ranked if branch.kind != "null"]
        return union, stored
