"""Reads just enough of SQL to find its statements and the names in them. It needs no Spark."""

import re

_COMMENT = r"--[^\n]*|/\*.*?\*/"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
_TOKEN = re.compile(
    rf"""(?P<comment>{_COMMENT})|(?P<quoted>{_QUOTED})|(?P<unclosed>/\*|['"`])|\w+|\S""", re.DOTALL
)


def split(text: str) -> tuple[list[str], str]:
    """Return the statements that a semicolon ends, and the unfinished one after them."""
    statements, start = [], 0
    for match in _TOKEN.finditer(text):
        if match["unclosed"]:
            break
        if match[0] == ";":
            statements.append(text[start : match.start()])
            start = match.end()
    *finished, rest = [s.lstrip() if tokens(s) else "" for s in (*statements, text[start:])]
    return list(filter(None, finished)), rest


def tokens(text: str) -> list[str]:
    """The words, the quoted parts and the marks, without the comments."""
    return [match[0] for match in _TOKEN.finditer(text) if not match["comment"]]


def possible_names(text: str) -> list[str]:
    """Every token but a string. A setting can make double quotes hold a name, as backticks do."""
    return [token.strip('`"') for token in tokens(text) if not token.startswith("'")]
