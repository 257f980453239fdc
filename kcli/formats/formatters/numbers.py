"""Floating-point numbers as Java prints them."""

import math
import struct

_FLOAT = struct.Struct(">f")


def double_text(number: float) -> str:
    if not math.isfinite(number):
        return _special(number)
    digits = repr(abs(number)).partition("e")[0].replace(".", "").strip("0")
    # Java picks the nearest decimal of two digits where one digit would do.
    return _layout(number, repr(abs(number)) if len(digits) > 1 else f"{abs(number):.1e}")


def float_text(number: float) -> str:
    """Print the fewest digits, and at least two, that tell a 32-bit float from its neighbours."""
    if not math.isfinite(number):
        return _special(number)
    candidates = (f"{abs(number):.{places}e}" for places in range(1, 9))
    return _layout(number, next(text for text in candidates if _as_float(text) == abs(number)))


def _as_float(text: str) -> float:
    try:
        return float(_FLOAT.unpack(_FLOAT.pack(float(text)))[0])
    except OverflowError:
        return math.inf


def _special(number: float) -> str:
    if math.isnan(number):
        return "NaN"
    return "Infinity" if number > 0 else "-Infinity"


def _layout(number: float, magnitude: str) -> str:
    """Write plainly from 0.001 up to ten million, and with an exponent outside that."""
    sign = "-" if math.copysign(1, number) < 0 else ""
    if number == 0:
        return f"{sign}0.0"
    mantissa, _, power = magnitude.partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    exponent = int(power or 0) + len(digits) - len(fraction) - 1
    digits = digits.rstrip("0")
    if not -3 <= exponent < 7:
        return f"{sign}{digits[0]}.{digits[1:] or '0'}E{exponent}"
    if exponent < 0:
        return f"{sign}0.{'0' * (-exponent - 1)}{digits}"
    point = exponent + 1
    return f"{sign}{digits[:point].ljust(point, '0')}.{digits[point:] or '0'}"
