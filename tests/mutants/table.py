"""Reads the tables of planted bugs, the .txt files beside this one.

    file kcli/controller/raft/core.py

    _on_vote: a voter votes twice in a term
    - self.log.voted_for in (NOBODY, message.sender)
    + True
    ! tests/controller/raft/test_scripts.py::test_script[one_vote_in_a_term]

`file` holds for the bugs below it. A bug names a function, and replaces text that occurs once in
it; where that text breaks its lines does not matter. `!` names the test that then fails. For a
new bug, name a file or a folder there: the run prints the first test that fails.
"""

import ast
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
_ITEM = re.compile(
    r"file (?P<file>.+)|#.*"
    r"|(?P<function>\w+): (?P<bug>.+)\n- (?P<old>.+)\n\+ ?(?P<new>.*)\n! (?P<test>.+)"
    r"|(?P<stray>.+)"
)


class Mutant(NamedTuple):
    name: str
    file: str
    function: str
    old: str
    new: str
    test: str

    def plant(self, source):
        tokens = re.findall(r"(\w+)|(\S)", self.old)
        parts = (rf"\b{word}\b" if word else re.escape(sign) for word, sign in tokens)
        pattern = re.compile(r"\s*".join(parts))
        spans = _functions(source).get(self.function, [])
        found = [match for span in spans for match in pattern.finditer(source, *span)]
        assert len(found) == 1, f"{self.name}: {len(found)} matches in {self.file}"
        return source[: found[0].start()] + self.new + source[found[0].end() :]


def read_mutants(*words):
    """Return the bugs whose names have one of the words, or all of them."""
    mutants = []
    for table in sorted(Path(__file__).parent.glob("*.txt")):
        file = ""
        for item in _ITEM.finditer(table.read_text()):
            assert not item["stray"], f"{table.name}: {item['stray']}"
            file = item["file"] or file
            if item["bug"]:
                fields = item.group("function", "old", "new", "test")
                mutants.append(Mutant(f"{table.stem}: {item['bug']}", file, *fields))
    return [each for each in mutants if not words or any(word in each.name for word in words)]


@cache
def _functions(source):
    """Where the functions of each name begin and end."""
    starts = [0, *(match.end() for match in re.finditer("\n", source))]
    spans = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            spans.setdefault(node.name, []).append(
                (starts[node.lineno - 1], starts[node.end_lineno])
            )
    return spans
