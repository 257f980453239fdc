"""Reads just enough of SQL to find its statements and the names in them. It needs no Spark."""

import re
from collections.abc import Iterator

_RAW = r"""[rR]'[^']*'|[rR]"[^"]*\""""
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
_TOKEN = re.compile(rf"--[^\n]*|/\*|{_RAW}|{_QUOTED}|\w+|\S", re.DOTALL)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_UNCLOSED = ("/*", "'", '"', "`")


def split(text: str) -> tuple[list[str], str]:
    """Return the statements that a semicolon ends, and the unfinished one after them."""
    statements, start = [], 0
    for match in matches(text):
        if match[0] in _UNCLOSED:
            break
        if match[0] == ";":
            statements.append(text[start : match.start()])
            start = match.end()
    *finished, rest = [s.lstrip() if tokens(s) else "" for s in (*statements, text[start:])]
    return list(filter(None, finished)), rest


def tokens(text: str) -> list[str]:
    """The words, the quoted parts and the marks, without the comments."""
    return [match[0] for match in matches(text)]


def matches(text: str) -> Iterator[re.Match[str]]:
    """The tokens, with their places."""
    position = 0
    while match := _TOKEN.search(text, position):
        position = match.end()
        if match[0] == "/*":
            if (end := _end_of_comment(text, position)) is None:
                yield match
                return
            position = end
        elif not match[0].startswith("--"):
            yield match


def _end_of_comment(text: str, position: int) -> int | None:
    """Spark's comments nest."""
    depth = 1
    for mark in _COMMENT_MARK.finditer(text, position):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return None
