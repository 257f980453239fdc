"""JSON as people type it, with comments and trailing commas."""

import re
from collections import Counter
from typing import Any

_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_NOISES = (r"(?://|#|```).*|/\*(?s:.*?)(?:\*/|\Z)|[\x1a\x1e]", r",(?=\s*+[\]}])")


def tidied(text: str) -> str:
    """Blank out what JSON forbids, so that an error's line and column stay true."""
    for noise in _NOISES:
        text = re.sub(f"{_STRING}|{noise}", _string_or_blanks, text)
    return text


def unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`. Without it, the last of two equal keys silently wins."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise ValueError(f'an object has "{name[:80]}" more than once')
    return fields


def _string_or_blanks(found: re.Match[str]) -> str:
    return found[1] or re.sub(".", " ", found[0])
