"""Times and durations as people type them. Each reader raises a ValueError that shows the form."""

import math
import re
import time
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import NamedTuple

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_UNIT_MS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}

# `fromisoformat` alone would also read a count of milliseconds, or a zone, as a time of day.
_DATETIME = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?"
_COUNT = r"[-+]?\d{1,18}"
_ISO_DURATION = (
    rf"(?P<sign>[-+]?)p(?=.)((?P<w>{_COUNT})w)?((?P<d>{_COUNT})d)?"
    rf"(t(?=.)((?P<h>{_COUNT})h)?((?P<m>{_COUNT})m)?((?P<s>{_COUNT}([.,]\d{{0,9}})?)s)?)?"
)
_SHORT_PART = r"(\d{1,18}(?:\.\d{1,9})?) ?(ms|[wdhms]) ?"
_UNIT_WORDS = r"(?<=[\d ])(w(?:eek)?|d(?:ay)?|h(?:our|r)|m(?:inute|in)|s(?:econd|ec))s?\b"
# Such a count is from 2001 to 2286 as seconds, and in January 1970 as milliseconds.
_LIKE_SECONDS = range(10**9, 10**10)


class Moment(NamedTuple):
    """`has_zone` is false for a time that named none, and was read as UTC."""

    timestamp_ms: int
    has_zone: bool


def parse_datetime(text: str) -> Moment:
    """Read an ISO 8601 date, with or without a time of day and a zone."""
    spelled = text.strip().upper()
    if not re.fullmatch(_DATETIME, spelled, re.ASCII):
        raise ValueError(
            f"{text!r} is not a date and time such as 2030-01-31T09:30:00.000, "
            "which may end in Z or +05:30"
        )
    try:
        moment = datetime.fromisoformat(re.sub(r" (?=[Z+-])", "", spelled))
    except ValueError as error:
        raise ValueError(f"{text!r} is not a real date and time: {error}") from None
    since_epoch = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    # Rounded up, so that "at or after" holds for a time between two milliseconds.
    return Moment(-(-since_epoch // _MILLISECOND), moment.tzinfo is not None)


def both_readings(moment: Moment) -> tuple[str, str] | None:
    """A time with no zone, spelled as local time and as UTC. None if it can mean only one time."""
    if moment.has_zone:
        return None
    try:
        clock = _EPOCH.replace(tzinfo=None) + moment.timestamp_ms * _MILLISECOND
        # When the clocks change, an hour has two offsets.
        zones = [clock.replace(fold=fold).astimezone().tzinfo for fold in (0, 1)]
    except (OverflowError, ValueError, OSError):
        return None  # At the ends of the calendar, no record is near enough for a zone to matter.
    precision = "milliseconds" if clock.microsecond else "seconds"
    for local in (clock.replace(tzinfo=zone) for zone in zones):
        if local.utcoffset():
            return local.isoformat(timespec=precision), f"{clock.isoformat(timespec=precision)}Z"
    return None


def unambiguous_ms(moment: Moment) -> int:
    """For a time that decides which records are kept. Raises ValueError if it has two readings."""
    if readings := both_readings(moment):
        raise ValueError(
            "the time names no zone, and this machine is not on UTC. "
            f"Write {readings[0]} for local time, or {readings[1]} for UTC"
        )
    return moment.timestamp_ms


def parse_duration_ms(text: str) -> int:
    """Read an ISO 8601 duration such as P1DT2H30M, or a short one such as 90s or 1h30m."""
    spelled = text.strip().lower()
    if iso := re.fullmatch(_ISO_DURATION, spelled, re.ASCII):
        parts = [(iso[unit], unit) for unit in "wdhms" if iso[unit]]
        return -_sum_ms(parts) if iso["sign"] == "-" else _sum_ms(parts)
    # 1M could be meant as a month, so the short form is in lower case only.
    if re.fullmatch(f"({_SHORT_PART})+", text.strip(), re.ASCII):
        return _sum_ms(re.findall(_SHORT_PART, spelled))
    raise ValueError(f"{text!r} is not a duration such as PT15M, P1DT2H30M, 90s or 1h30m")


def _sum_ms(parts: list[tuple[str, str]]) -> int:
    return math.trunc(sum(Fraction(n.replace(",", ".")) * _UNIT_MS[unit] for n, unit in parts))


def parse_moment(text: str) -> Moment:
    """Read ISO 8601, epoch milliseconds, `now` or `10m ago`. Raises ValueError."""
    spelled, now_ms = text.strip(), time.time_ns() // 1_000_000
    if spelled == "now":
        return Moment(now_ms, True)
    if re.fullmatch(r"[0-9]{1,18}", spelled):
        if int(spelled) in _LIKE_SECONDS:
            raise ValueError(f"{spelled} looks like seconds: in milliseconds it is {spelled}000")
        return Moment(int(spelled), True)
    if spelled.endswith("ago"):
        duration = re.sub(_UNIT_WORDS, lambda word: word[0][0], spelled.removesuffix("ago"))
        return Moment(now_ms - parse_duration_ms(duration.strip()), True)
    if not spelled[:4].isdigit():
        forms = "2030-01-31T09:30:00Z, epoch milliseconds, now or '10m ago'"
        raise ValueError(f"{text!r} is not a time such as {forms}")
    return parse_datetime(text)
