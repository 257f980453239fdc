"""Java's date patterns, such as `yyyy-MM-dd HH:mm:ss:SSS`, in local time."""

import re
from collections.abc import Callable
from datetime import datetime

_TOKEN = re.compile(r"''|'((?:[^']|'')*)'|([A-Za-z])\2*|'")
_NUMBERS = {"y": "%Y", "M": "%m", "d": "%d", "D": "%j", "u": "%u", "w": "%V"}
_NUMBERS |= {"H": "%H", "h": "%I", "m": "%M", "s": "%S"}
_WORDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "E": "%a", "a": "%p"}
_WORDS |= {"z": "%Z", "Z": "%z"}


def date_formatter(pattern: str) -> Callable[[float], str]:
    """Return a function of seconds since the epoch. Raises ValueError for a pattern it lacks."""

    def format_date(seconds: float) -> str:
        moment = datetime.fromtimestamp(seconds).astimezone()
        return _TOKEN.sub(lambda token: _field(token, moment), pattern)

    format_date(0)
    return format_date


def _field(token: re.Match[str], moment: datetime) -> str:
    text, quoted, letter = token[0], token[1], token[2]
    if text == "''":
        return "'"
    if quoted is not None:
        return quoted.replace("''", "'")
    if letter is None:
        raise ValueError("a quote is not closed")
    if word := _WORDS.get(text) or _WORDS.get(letter):
        return moment.strftime(word)
    if letter in _NUMBERS:
        return str(int(moment.strftime(_NUMBERS[letter]))).zfill(len(text))
    if letter == "S":
        return str(moment.microsecond // 1000).zfill(len(text))
    if letter == "X":
        zone = moment.strftime("%z")
        return (
            "Z"
            if not int(zone)
            else {"X": zone[:3], "XX": zone}.get(text, f"{zone[:3]}:{zone[3:]}")
        )
    raise ValueError(f"{letter!r} is not one of the letters yMdDuwEaHhmsSzZX")
