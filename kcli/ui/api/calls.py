"""What the calls share. Each takes a `Client` and checked arguments, and returns JSON."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar, get_type_hints

from msgspec import Meta, Struct

from kcli.ui.target import Client

T = TypeVar("T")
Json = dict[str, Any]
# The wire's strings hold 32,767 bytes, and a character takes up to four.
Name = Annotated[str, Meta(min_length=1, max_length=8_000)]
Index = Annotated[int, Meta(ge=0, le=(1 << 31) - 1)]
Offset = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]


class Call(NamedTuple):
    """Each says whether it `writes`, which is all that `--read-only` goes by."""

    function: Callable[[Client, Any], Json]
    writes: bool

    @property
    def arguments(self) -> Any:
        return get_type_hints(self.function)["asked"]


class Arguments(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Listing(Arguments, kw_only=True):
    filter: str = ""
    page: Index = 0

    def keeps(self, name: str) -> bool:
        return self.filter.strip().casefold() in name.casefold()


def paged(rows: Sequence[T], page: int, size: int) -> tuple[Sequence[T], Json]:
    """One page of `rows`, and where it lies. A page past the end is the last one."""
    page = min(page, max(0, len(rows) - 1) // size)
    return rows[page * size : (page + 1) * size], {"page": page, "size": size, "total": len(rows)}
