"""Finds where a query is valid, but a field's inferred type gives it a meaning that few expect."""

import re
from collections.abc import Iterator

from sqlglot import exp

from kcli.pipeline.sql.kinds import TIMESTAMP
from kcli.pipeline.sql.shapes import JsonLayout

_BY_ORDER = ("min", "max", "min_by", "max_by", "greatest", "least")
_AS_IN_ISO = re.compile(r"(^|[\d%_])T([\d%_]|$)")


def cautions(tree: exp.Expr, layout: JsonLayout) -> Iterator[str]:
    fields = {name.lower(): field for part in layout.walk() for name, field in part.fields()}
    for column in tree.find_all(exp.Column):
        field, use = fields.get(column.name.lower()), column.parent
        if field is None or use is None:
            continue
        is_call = isinstance(use, exp.Anonymous)
        is_ordered = isinstance(use, exp.Ordered) or (is_call and use.name.lower() in _BY_ORDER)
        if field.is_mixed and is_ordered:
            yield (
                f"'{column.name}' has values of several sorts, so it is text, and \"9\" comes "
                f'after "10". For its numbers, use try_cast({column.sql("spark")} AS DOUBLE).'
            )
        if field.kind == TIMESTAMP and _is_matched_as_iso(use):
            yield (
                f"'{column.name}' is a time, and its text is like 2026-01-02 10:00:00, with no T. "
                "Compare it with times, or use date_format."
            )


def _is_matched_as_iso(use: exp.Expr) -> bool:
    is_call = isinstance(use, exp.Anonymous)
    is_match = isinstance(use, exp.Like | exp.ILike | exp.RegexpLike) or (
        is_call and use.name.lower().startswith(("split", "regexp", "startswith", "contains"))
    )
    return is_match and any(_AS_IN_ISO.search(text.name) for text in use.find_all(exp.Literal))
