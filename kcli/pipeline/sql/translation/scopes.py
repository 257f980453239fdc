"""What the names in a part of a query refer to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from kcli.common.errors import did_you_mean
from kcli.pipeline.errors import PipelineError
from kcli.pipeline.sql.kinds import Fields, SqlType
from kcli.pipeline.sql.translation import nested
from kcli.pipeline.sql.translation.syntax import Untranslatable
from kcli.pipeline.sql.translation.terms import UNNAMED, Term

# Spark knows these without a table, or makes them of a GROUP BY.
_BUILT_IN = {"user", "current_user", "session_user", "current_time", "current_path", "localtime"}
_BUILT_IN |= {"grouping__id", "all", "default", "window", "session_window"}


class Relation(NamedTuple):
    """A query of DuckDB's, whose columns are c0, c1 and so on."""

    sql: str
    columns: Fields


class Attribute(NamedTuple):
    """A column of a FROM. One that USING has merged `is_hidden`, unless its table is named."""

    table: str
    name: str
    sql: str
    kind: SqlType
    is_hidden: bool = False

    def term(self, spelled: str | None = None) -> Term:
        return Term(self.sql, self.kind, spelled or self.name, is_column=True)


@dataclass(frozen=True)
class Scope:
    """`aliases` are a SELECT's own columns. `attributes` come first, unless `prefers_aliases`."""

    subquery: Callable[[exp.Expr, "Scope"], Relation]
    attributes: Sequence[Attribute] = ()
    outer: "Scope | None" = None
    aliases: Sequence[Term] = ()
    prefers_aliases: bool = False
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)

    def in_aggregate(self) -> "Scope":
        return replace(self, prefers_aliases=False)

    def resolve(self, parts: Sequence[str]) -> Term:
        scope: Scope | None = self
        while scope and not (found := scope._find(parts)):
            scope = scope.outer
        if scope is None or found is None:
            raise self._missing(parts)
        term, fields = found
        for name in fields:
            term = nested.field(term, name)._replace(label=name)
        return term

    def _find(self, parts: Sequence[str]) -> tuple[Term, Sequence[str]] | None:
        first, *rest = (part.lower() for part in parts)
        qualified = [
            (each.term(parts[1]), parts[2:])
            for each in self.attributes
            if rest and (each.table, each.name.lower()) == (first, rest[0])
        ]
        bare = [
            (each.term(parts[0]), parts[1:])
            for each in self.attributes
            if each.name.lower() == first and not each.is_hidden
        ]
        aliases = [
            (Term(term.sql, term.kind, UNNAMED, parts[0]), parts[1:])
            for term in self.aliases
            if term.heading.lower() == first
        ]
        found = qualified or ((aliases or bare) if self.prefers_aliases else (bare or aliases))
        if len({term.sql for term, _ in found}) > 1:
            raise Untranslatable(f"the name '{'.'.join(parts)}', which is ambiguous")
        return found[0] if found else None

    def _missing(self, parts: Sequence[str]) -> Exception:
        known = [each.name for each in self.attributes]
        is_ours = len(parts) == 1 or parts[0].lower() in (each.table for each in self.attributes)
        if not is_ours or parts[0].lower() in _BUILT_IN or UNNAMED in "".join(known):
            return Untranslatable(f"the name '{'.'.join(parts)}'")
        name = parts[:2][-1]
        hint = did_you_mean(name, known, quote="`") or "DESCRIBE TOPIC lists a topic's columns."
        return PipelineError(f"The column `{name}` cannot be resolved.", hint=hint)
