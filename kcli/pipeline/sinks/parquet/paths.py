"""Folders such as `city=Oslo`, spelled so that Spark, Arrow and DuckDB read the same values."""

import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_NAME = 255
# Spark decodes an escape to one character, not to one byte, so only ASCII may be escaped.
_AWKWARD = re.compile(r"[^\w.\-\x80-\U0010ffff]")
# What Java would parse as a number, unless that number is written the same way.
_NUMBER_LIKE = re.compile(r"(?!(0|-?[1-9][0-9]{0,17})\Z)-?(\.?\d[\w.\-]*|NaN|Infinity)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def folder_for(names: Sequence[str], texts: Sequence[str | None], are_text: Sequence[bool]) -> str:
    """Raises `ValueError` for a value that no folder's name can give back."""
    return "".join(f"{_level(*each)}/" for each in zip(names, texts, are_text, strict=True))


def partitioned_by(path: str) -> list[str]:
    """The columns that a file's path names."""
    return [unquote(level.partition("=")[0]) for level in path.split("/")[:-1]]


def _level(name: str, text: str | None, is_text: bool) -> str:
    if text in ("", _NULL):
        raise ValueError(
            f"'{name}' is '{text}', which a folder's name would turn into null; "
            f"to allow that, select nullif({name}, '{text}')"
        )
    value = _NULL if text is None else _escaped(text)
    if is_text and _NUMBER_LIKE.fullmatch(value) and not _DATE.fullmatch(value):
        value = _with_first_escaped(value)  # Else Spark reads 02134 as 2134.
    label = _escaped(name)
    if label.startswith(("_", ".")):
        label = _with_first_escaped(label)  # Else Arrow takes the folder for a hidden one.
    if len(f"{label}={value}".encode()) > _LONGEST_NAME:
        raise ValueError(f"'{name}' is too long for the {_LONGEST_NAME} bytes of a folder's name")
    return f"{label}={value}"


def _escaped(text: str) -> str:
    return _AWKWARD.sub(lambda found: quote(found[0], safe=""), text)


def _with_first_escaped(text: str) -> str:
    return f"%{ord(text[0]):02X}{text[1:]}" if text[0].isascii() else text
