"""A pattern for the JSON that Spark's own reader is sure to read as `payloads` would.

Most records match it, and that reader is several times quicker.
"""

from kcli.pipeline.definition.ddl import ArrayOf, Kind, MapOf, Members, outermost
from kcli.pipeline.sources.conversions import DECIMALS, WHOLE_BITS, precision_and_scale

# Java repeats a class of characters quickest when it is not possessive.
_SPACE = r"[ \t\r\n]*"
_CHARACTERS = r'[^"\\\x00-\x1f]*'
_STRING = rf'"{_CHARACTERS}(?:\\(?:["\\/bfnrt]|u\p{{XDigit}}{{4}}){_CHARACTERS})*+"'
_SCALAR = rf"{_STRING}|-?+(?:0|[1-9]\d{{0,99}}+)(?:\.\d{{1,99}}+)?+|true|false|null"
_DAY = r"(?:19|20)\d\d-(?!02-(?:29|3)|(?:0[469]|11)-31)(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])"
_TIME = rf"{_DAY}[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{{1,9}}+)?+"
_FRACTION = r"-?+(?:0\.\d{1,17}+|(?![\d.]{19})(?:0|[1-9]\d{0,14}+)(?:\.\d++)?+)"
_PLAIN = {
    "STRING": _STRING,
    "BOOLEAN": "true|false",
    "DOUBLE": _FRACTION,
    "FLOAT": _FRACTION,
    "REAL": _FRACTION,
    "DATE": f'"{_DAY}"',
    "TIMESTAMP": rf'"{_TIME}(?:Z|[+-](?:0\d|1[0-4]):[0-5]\d)?+"|[1-9]\d{{0,10}}+',
    "TIMESTAMP_NTZ": f'"{_TIME}"',
}
_NOTHING = "(?!)"
_SKIPPED_DEPTH = 2


def plain_record(members: Members, *, allows_more: bool) -> str:
    """For Java. `allows_more` lets a record have fields that the schema lacks."""
    writer = _Writer(allows_more)
    pattern, groups = writer.in_any_order(members)
    has_one = "|".join(rf"\{group}" for group in groups)
    return f"{writer.as_listed(members)}|{_SPACE}{pattern}{_SPACE}(?:{has_one})"


class _Writer:
    def __init__(self, allows_more: bool) -> None:
        self._allows_more, self._groups = allows_more, 0

    def as_listed(self, members: Members) -> str:
        """Every field, in the schema's order, which is the quickest to match."""
        fields = [
            f'"{_exactly(m.key)}": ?(?>{self._value(m.kind, is_repeated=True)})' for m in members
        ]
        return r"\{" + ", ?".join(fields) + r"\}"

    def in_any_order(self, members: Members) -> tuple[str, list[int]]:
        """An empty group notes each field that has come, so that none comes twice."""
        fields, groups = [], []
        for member in members:
            value = self._value(member.kind, is_repeated=False)
            self._groups += 1
            groups.append(self._groups)
            fields.append(_field(_exactly(member.key), value) + rf"((?!\{self._groups}))")
        if self._allows_more:
            ours = "|".join(_exactly(member.key) for member in members)
            fields.append(_field(rf'(?!(?iu:{ours})")[ !#-\[\]-~]{{0,999}}+', _anything()))
        return _list("{", "|".join(fields) or _NOTHING, "}"), groups

    def _in_order(self, members: Members) -> str:
        """For the items of an array: a group cannot be cleared between them."""
        fields = [_field(_exactly(m.key), self._value(m.kind, is_repeated=True)) for m in members]
        return rf"\{{{_SPACE}" + "".join(f"(?:{f}{_then('}')})?+" for f in fields) + r"\}"

    def _value(self, kind: Kind, *, is_repeated: bool) -> str:
        match kind:
            case tuple():
                pattern = self._in_order(kind) if is_repeated else self.in_any_order(kind)[0]
            case ArrayOf(item):
                pattern = _list("[", self._value(item, is_repeated=True), "]")
            case MapOf():
                pattern = _NOTHING
            case _:
                pattern = _plain(kind)
        return f"{pattern}|null"


def _plain(kind: str) -> str:
    if kind in WHOLE_BITS:
        return f"-?+{_digits(len(str(1 << WHOLE_BITS[kind] - 1)) - 1)}"
    if outermost(kind) in DECIMALS:
        precision, scale = precision_and_scale(kind)
        number = f"-?+{_digits(precision - scale)}" + (rf"(?:\.\d{{1,{scale}}}+)?+" * bool(scale))
        return f'{number}|"{number}"'
    return _PLAIN.get(kind, _NOTHING)


def _digits(most: int) -> str:
    return rf"(?:0|[1-9]\d{{0,{most - 1}}}+)" if most > 0 else "0"


def _anything(depth: int = _SKIPPED_DEPTH) -> str:
    if not depth:
        return _SCALAR
    inner = _anything(depth - 1)
    fields = _list("{", _field(r'[^"\\\x00-\x1f]{0,999}+', inner), "}")
    return f"{_SCALAR}|{fields}|{_list('[', inner, ']')}"


def _field(key: str, value: str) -> str:
    return f'"{key}":{_SPACE}(?>{value})'


def _list(start: str, item: str, end: str) -> str:
    return rf"\{start}{_SPACE}(?:(?>{item}){_then(end)})*+\{end}"


def _then(end: str) -> str:
    return rf"{_SPACE}(?:,{_SPACE}(?!\{end})|(?=\{end}))"


def _exactly(key: str) -> str:
    """A key that JSON must escape is left to the other reader."""
    if any(character in '"\\' or character < " " for character in key):
        return _NOTHING
    return "".join(c if c.isalnum() else f"\\x{{{ord(c):x}}}" for c in key)
