"""Says what is wrong with an argument in the words of the form that it came from."""

import re

from msgspec import ValidationError, inspect

_PLACE = re.compile(r" - at (?:`key` in )?`\$\.(\w+).*`$")
_LABELS = {"timestamp_ms": "time", "amount": "number", "partitions": "number of partitions"}
# No one needs to be told of a limit this far away, unless it is the one that they passed.
_FAR = 1 << 30


def in_words(error: ValidationError, arguments: type) -> str | None:
    """None if it is the page's mistake, and not its user's."""
    info = inspect.type_info(arguments)
    assert isinstance(info, inspect.StructType)
    place = _PLACE.search(str(error))
    kind = next((field.type for field in info.fields if place and field.name == place[1]), None)
    if place is None or kind is None:
        return None
    label = _LABELS.get(place[1], place[1].replace("_", " "))
    if isinstance(kind, inspect.UnionType):
        kind = kind.types[0]
    elif isinstance(kind, inspect.DictType):
        kind, label = kind.key_type, f"name in {label}"
    if isinstance(kind, inspect.IntType) and kind.ge is not None and kind.le is not None:
        if ">=" not in str(error) or kind.le < _FAR:
            return f"The {label} must be a whole number from {kind.ge:,} to {kind.le:,}."
        least = f", {kind.ge:,} or more" if kind.ge > -_FAR else ""
        return f"The {label} must be a whole number{least}."
    if isinstance(kind, inspect.StrType) and "length" in str(error):
        too_long = f"is longer than {kind.max_length:,} characters"
        return f"The {label} {too_long if '<=' in str(error) else 'is empty'}."
    return None
