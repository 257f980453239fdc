"""Write kcli/protocol/messages and kcli/protocol/apis.py from the specs in Kafka's client jar.

    generate_messages.py KAFKA_HOME [ROOT]

Every API that a Kafka broker serves gets a module. Only names, types, versions, defaults and
tags are taken.
"""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Spec = dict[str, Any]

CHECKOUT = Path(__file__).parents[1]
NOTICE = "Written by `make generate` from Kafka's specs."
OPEN_END = 1 << 15
# A spec's type: its annotation, and its zero as source. `wire()` gives the others theirs.
PRIMITIVES = {
    "bool": ("bool", "False"),
    "int8": ("Int8", "0"),
    "int16": ("Int16", "0"),
    "uint16": ("Uint16", "0"),
    "int32": ("Int32", "0"),
    "int64": ("Int64", "0"),
    "float64": ("Float64", "0"),
    "string": ("str", '""'),
    "bytes": ("bytes", 'b""'),
    "records": ("Records", 'b""'),
    "uuid": ("Uuid", None),
}
# Kafka nests a struct in its message, so names repeat. Here the API with the lowest key keeps a
# name, and the others put their own before it. So does any whose struct has a name of one word,
# or one of these, which kcli's own classes need.
RESERVED = {"KeyValue", "ProducerState", "TopicPartition", "TopicPartitions", "TransactionState"}


def read_specs(kafka_home: Path) -> dict[str, Spec]:
    (jar,) = kafka_home.glob("libs/kafka-clients-*.jar")
    with zipfile.ZipFile(jar) as archive:
        names = [n for n in archive.namelist() if re.fullmatch(r"common/message/\w+\.json", n)]
        texts = [archive.read(name).decode() for name in names]
    string_or_comment = re.compile(r'("(?:[^"\\]|\\.)*")|//.*|/\*.*\*/')
    specs = [json.loads(string_or_comment.sub(r"\1", text)) for text in texts]
    return {spec["name"]: spec for spec in specs}


def words(name: str) -> list[str]:
    return re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*", name)


def snake_case(name: str) -> str:
    return "_".join(words(name)).lower()


def joined(prefix: str, name: str) -> str:
    """ShareFetch and FetchTopic make ShareFetchTopic."""
    head, tail = words(prefix), words(name)
    shared = max(n for n in range(len(tail)) if n == 0 or head[-n:] == tail[:n])
    return "".join(head + tail[shared:])


def versions(text: str, within: range = range(OPEN_END)) -> range:
    if text == "none":
        return range(0)
    first, _, last = text.removesuffix("+").partition("-")
    stop = OPEN_END if text.endswith("+") else int(last or first) + 1
    return range(max(int(first), within.start), min(stop, within.stop))


def default_of(field: Spec) -> str | None:
    """The default as source, or None if it is the type's zero."""
    given, kind = str(field.get("default", "")), field["type"]
    # Kafka leaves these empty, but None tells that there is no error, or that a tag is absent.
    is_tagged_struct = "tag" in field and kind[0].isupper()
    is_message = field["name"].endswith("ErrorMessage") and "nullableVersions" in field
    if given in ("null", "None") or is_tagged_struct or is_message:
        return "None"
    if kind == "bool":
        return "True" if given.lower() == "true" else None
    if kind == "string":
        return json.dumps(given) if given else None
    number = int(given or "0", 0)
    return str(number) if number else None


class ApiModule:
    """The source for one API. `taken` holds the class names so far, and gains this module's."""

    def __init__(self, request: Spec, response: Spec, taken: set[str]) -> None:
        self.name, self.key = request["name"].removesuffix("Request"), request["apiKey"]
        self.versions = versions(request["validVersions"])
        if request.get("latestVersionUnstable"):  # A broker does not offer it.
            self.versions = self.versions[:-1]
        self._taken = taken
        self._structs: dict[str, dict[str, str]] = {}  # By Kafka's name, then by body.
        self._classes: list[str] = []
        self._declare(response["name"], "Struct", self._body(response, response, self.versions))
        self._declare(
            request["name"], self._bases(request), self._body(request, request, self.versions)
        )

    def source(self) -> str:
        classes = "\n".join(self._classes)
        offered = {"Request", "Struct", "wire", *(name for name, _ in PRIMITIVES.values())}
        used = offered.intersection(re.findall(r"\w+", classes)) - {"bool", "bytes", "str"}
        return (
            f'"""{self.name}. {NOTICE}"""\n\n'
            "from kcli.protocol.apis import ApiKey\n"
            f"from kcli.protocol.schema import {', '.join(sorted(used))}\n\n{classes}"
        )

    def _bases(self, request: Spec) -> str:
        flexible = versions(request["flexibleVersions"])
        return (
            f"Request[{self.name}Response], api=ApiKey.{snake_case(self.name).upper()}, "
            f"versions=({self.versions[0]}, {self.versions[-1]})"
            + (f", flexible={flexible.start}" if flexible else "")
        )

    def _declare(self, name: str, bases: str, body: str) -> None:
        if name in self._taken:
            raise ValueError(f"Two classes would be called {name}")
        self._taken.add(name)
        self._classes.append(f"class {name}({bases}):\n{body}")

    def _body(self, message: Spec, struct: Spec, within: range) -> str:
        present = [field for field in struct["fields"] if versions(field["versions"], within)]
        return "".join(f"    {self._field(message, f, within)}\n" for f in present) or "    pass\n"

    def _field(self, message: Spec, field: Spec, within: range) -> str:
        present = versions(field["versions"], within)
        nullable = versions(field.get("nullableVersions", "none"), present)
        kind = field["type"].removeprefix("[]")
        is_list = kind != field["type"]
        is_single_struct = not is_list and kind not in PRIMITIVES
        if (
            "flexibleVersions" in field
            or (nullable and nullable.stop != present.stop)
            or ("tag" in field and versions(field["taggedVersions"], within) != present)
            or (is_single_struct and "tag" in field and nullable)
        ):
            raise ValueError(f"The codec has no form for {message['name']}.{field['name']}")
        annotation, zero = PRIMITIVES.get(kind) or (self._struct(message, field, present), None)
        if is_list:
            annotation, zero = f"list[{annotation}]", None
        default = default_of(field)
        if nullable or default == "None":
            annotation += " | None"
        limits = {
            "since": present.start if present.start > within.start else None,
            "until": present[-1] if present.stop < within.stop else None,
            "null_since": nullable.start if nullable and nullable != present else None,
            "tag": field.get("tag"),
        }
        options = [f"{name}={value}" for name, value in limits.items() if value is not None]
        declaration = f"{snake_case(field['name'])}: {annotation}"
        if options:
            return f"{declaration} = wire({', '.join([default, *options] if default else options)})"
        return f"{declaration} = {default or zero or 'wire()'}"

    def _struct(self, message: Spec, field: Spec, present: range) -> str:
        """Declare a field's struct, and return its name. A request shares its response's twin."""
        name = field["type"].removeprefix("[]")
        if "fields" in field:
            body = self._body(message, field, present)
        else:
            (common,) = (each for each in message["commonStructs"] if each["name"] == name)
            body = self._body(message, common, self.versions)
        twins = self._structs.setdefault(name, {})
        if body not in twins:
            if twins:
                name = message["name"] + name
            elif name in self._taken or name in RESERVED or len(words(name)) == 1:
                name = joined(self.name, name)
            twins[body] = name
            self._declare(name, "Struct", body)
        return twins[body]


def api_keys(modules: list[ApiModule]) -> Iterator[str]:
    yield f'"""The APIs of a Kafka broker. {NOTICE}"""\n\nfrom enum import IntEnum\n'
    yield "class ApiKey(IntEnum):"
    yield from (f"    {snake_case(each.name).upper()} = {each.key}" for each in modules)
    yield "\n# By key: Kafka's name for the API, and its newest version.\nBROKER_APIS = {"
    yield from (f'    {each.key}: ("{each.name}", {each.versions[-1]}),' for each in modules)
    yield "}"


def main() -> None:
    specs = read_specs(Path(sys.argv[1]))
    protocol = (Path(sys.argv[2]) if len(sys.argv) > 2 else CHECKOUT).resolve() / "kcli/protocol"
    requests = [spec for spec in specs.values() if "broker" in spec.get("listeners", ())]
    taken: set[str] = set()
    modules = [
        ApiModule(request, specs[request["name"].removesuffix("Request") + "Response"], taken)
        for request in sorted(requests, key=lambda spec: spec["apiKey"])
    ]
    files = {f"messages/{snake_case(each.name)}.py": each.source() for each in modules}
    files["messages/__init__.py"] = f'"""A module for each API. {NOTICE}"""\n'
    files["apis.py"] = "\n".join(api_keys(modules))
    shutil.rmtree(protocol / "messages", ignore_errors=True)
    (protocol / "messages").mkdir(parents=True)
    for name, text in files.items():
        (protocol / name).write_text(text, encoding="utf-8")
    options = ["--quiet", "--no-cache", "--config", str(CHECKOUT / "pyproject.toml")]
    for step in (["check", "--select", "I", "--fix"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *step, *options]
        subprocess.run([*ruff, *(protocol / name for name in files)], check=True, cwd=CHECKOUT)


if __name__ == "__main__":
    main()
