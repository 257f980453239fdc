"""What the repository defines, found without importing it: some modules need Spark."""

import ast
import re
from collections import defaultdict
from functools import cache

from tests.docs.pages import ROOT

FOLDERS = ("kcli", "storage", "tests", "benchmarks", "scripts", "examples")
_DEFINITION = re.compile(r"^ *(?:class|def|async def) (\w+)|^(\w+)(?=:| =)", re.MULTILINE)


@cache
def files():
    return {path: path.read_text() for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}


@cache
def definers():
    """The files that define each class, function or constant."""
    found = defaultdict(set)
    for path, text in files().items():
        for definition, constant in _DEFINITION.findall(text):
            found[definition or constant].add(path)
    return dict(found)


def is_quoted(text):
    """Whether the product has this text in a string, as it has a setting's name."""
    product = (code for path, code in files().items() if not path.is_relative_to(ROOT / "tests"))
    return any(f'"{text}"' in code for code in product)


def module_file(name):
    base = ROOT / ("storage" if name.startswith("kcli_storage") else "") / name.replace(".", "/")
    candidates = (base / "__init__.py", base.with_suffix(".py"))
    return next((path for path in candidates if path.exists()), None)


def members(class_name):
    """The methods and attributes of the classes of this name, and of their bases."""
    found = set()
    for path in definers().get(class_name, ()):
        for node in ast.walk(ast.parse(files()[path])):
            if isinstance(node, ast.ClassDef) and node.name == class_name:
                found |= _own_members(node)
                for base in {ast.unparse(base).partition("[")[0] for base in node.bases}:
                    found |= members(base) if base != class_name else set()
    return found


def _own_members(definition):
    found = set()
    for node in definition.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            found.add(node.name)
            stores = (each for each in ast.walk(node) if isinstance(each, ast.Attribute))
            found |= {each.attr for each in stores if isinstance(each.ctx, ast.Store)}
        else:
            found |= {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    return found
