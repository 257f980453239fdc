"""Translates a query: its tables, joins, common table expressions and set operations."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from kcli.pipeline.sql.kinds import Fields
from kcli.pipeline.sql.translation import selects
from kcli.pipeline.sql.translation.casts import cast, condition, unified, wider
from kcli.pipeline.sql.translation.expressions import value
from kcli.pipeline.sql.translation.functions import call, compared
from kcli.pipeline.sql.translation.scopes import Attribute, Relation, Scope
from kcli.pipeline.sql.translation.syntax import Untranslatable, only, unknown
from kcli.pipeline.sql.translation.terms import UNNAMED, Term

_ENDING = ("with_", "order", "limit", "offset")
_CLAUSES = ("expressions", "distinct", "from_", "joins", "laterals", "where", "group", "having")
_JOINS = {"", "INNER", "CROSS", "SEMI", "ANTI", "LEFT SEMI", "LEFT ANTI"}
_JOINS |= {side + kind for side in ("LEFT", "RIGHT", "FULL") for kind in ("", " OUTER")}
_numbers = itertools.count()


def translate(tree: exp.Expr, tables: Mapping[str, Relation]) -> Relation:
    """`tables` are by their names in lower case."""
    try:
        relation = Translator(tables).query(tree, None)
    except RecursionError:
        raise Untranslatable("a query so deeply nested") from None
    for place, (name, _) in enumerate(relation.columns, 1):
        if UNNAMED in name:
            raise Untranslatable(f"column {place} without an AS")
    return relation


def scope_of_nothing() -> Scope:
    return Scope(Translator({}).query)


class Translator:
    def __init__(self, tables: Mapping[str, Relation]) -> None:
        self._tables = tables

    def query(self, node: exp.Expr, outer: Scope | None) -> Relation:
        if not (common := node.args.get("with_")):
            return self._body(node, outer)
        only(common, "expressions")
        inner = self
        for table in common.expressions:
            only(table, "this", "alias")
            sql, columns = inner.query(table.this, None)
            relation = Relation(sql, _renamed(columns, table))
            inner = Translator({**inner._tables, table.alias.lower(): relation})
        return inner._body(node, outer)

    def _body(self, node: exp.Expr, outer: Scope | None) -> Relation:
        scope = Scope(self.query, outer=outer)
        match node:
            case exp.Select():
                only(node, *_CLAUSES, "windows", "qualify", *_ENDING)
                return selects.select(node, *self._from(node, scope))
            case exp.Values():
                only(node, "expressions", "alias")
                return _values(node, scope)
            case exp.Subquery():
                only(node, "this", "alias", *_ENDING)
                relation = self.query(node.this, outer)
            case exp.Union() | exp.Intersect() | exp.Except():
                only(node, "this", "expression", "distinct", *_ENDING)
                relation = _combined(
                    node, self.query(node.left, outer), self.query(node.right, outer)
                )
            case _:
                raise unknown(node)
        source, attributes = _named(relation, "")
        outputs = [each.term() for each in attributes]
        ending = selects.ending(node, replace(scope, aliases=outputs), only_outputs=False)
        sql = f"SELECT {selects.numbered(outputs)} FROM {source}{ending}"
        return Relation(sql, relation.columns) if ending else relation

    def _from(self, node: exp.Select, scope: Scope) -> tuple[str, Scope]:
        first = node.args.get("from_")
        sql, attributes = self._table(first.this) if first else ("(SELECT 1)", [])
        has_comma = False
        for join in node.args.get("joins") or ():
            # sqlglot reads a comma as CROSS JOIN, but in Spark it binds less tightly.
            if has_comma and (join.side in ("RIGHT", "FULL") or join.args.get("using")):
                raise Untranslatable("this join after a cross join")
            has_comma |= join.kind == "CROSS"
            clause, attributes = self._join(join, replace(scope, attributes=attributes))
            sql += clause
        for view in node.args.get("laterals") or ():
            only(view, "this", "view", "outer", "alias")
            scope = replace(scope, attributes=attributes)
            term = selects.generated(view.this, scope, outer=bool(view.args.get("outer")))
            columns = _renamed(((term.name, term.kind),), view)
            source, more = _named(Relation(f"SELECT {term.sql} AS c0", columns), view.alias)
            sql, attributes = f"{sql} CROSS JOIN LATERAL {source}", [*attributes, *more]
        return f"FROM {sql}", replace(scope, attributes=attributes)

    def _table(self, node: exp.Expr) -> tuple[str, list[Attribute]]:
        if isinstance(node, exp.Table):
            if node.db or not isinstance(node.this, exp.Identifier):
                raise Untranslatable("a table that is not a topic")
            only(node, "this", "alias")
            relation = self._tables[node.name.lower()]
        else:
            relation = self.query(node, None)
        name = node.alias_or_name if isinstance(node, exp.Table) else node.alias
        return _named(relation._replace(columns=_renamed(relation.columns, node)), name)

    def _join(self, join: exp.Join, scope: Scope) -> tuple[str, list[Attribute]]:
        only(join, "this", "side", "kind", "on", "using")
        if (words := f"{join.side} {join.kind}".strip()) not in _JOINS:
            raise Untranslatable(f"{words} JOIN")
        source, right = self._table(join.this)
        attributes = [*scope.attributes, *right]
        if using := join.args.get("using"):
            names = [name.name for name in using]
            test, attributes = _merged(names, scope, replace(scope, attributes=right), join.side)
        elif on := join.args.get("on"):
            test = condition(value(on, replace(scope, attributes=attributes)))
        else:
            test = "true"
        if join.kind in ("SEMI", "ANTI"):
            attributes = [each for each in attributes if each.sql not in (r.sql for r in right)]
            return f" {join.kind} JOIN {source} ON {test}", attributes
        return f" {join.side} JOIN {source} ON {test}", attributes


def _named(relation: Relation, name: str) -> tuple[str, list[Attribute]]:
    """Each use of a table has its own name in DuckDB."""
    ours = f"t{next(_numbers)}"
    return f"({relation.sql}) AS {ours}", [
        Attribute(name.lower(), column, f"{ours}.c{place}", kind)
        for place, (column, kind) in enumerate(relation.columns)
    ]


def _renamed(columns: Fields, node: exp.Expr) -> Fields:
    if not (names := node.alias_column_names):
        return columns
    if len(names) != len(columns):
        raise Untranslatable(f"{len(names)} names for {len(columns)} columns")
    return tuple(zip(names, (kind for _, kind in columns), strict=True))


def _merged(
    names: Sequence[str], left: Scope, right: Scope, side: str
) -> tuple[str, list[Attribute]]:
    """The test of a join with USING, and its columns, of which the merged ones come first."""
    tests, merged, used = [], [], set()
    attributes = {each.sql: each for each in (*left.attributes, *right.attributes)}
    for name in names:
        one, other = (replace(scope, outer=None).resolve([name]) for scope in (left, right))
        tests.append(compared("=", one, other).sql)
        used |= {one.sql, other.sql}
        kept = attributes[other.sql if side == "RIGHT" else one.sql]
        if side == "FULL":
            either = call("coalesce", [one, other])
            kept = Attribute("", kept.name, either.sql, either.kind)
        merged.append(kept)
    rest = (a._replace(is_hidden=a.is_hidden or a.sql in used) for a in attributes.values())
    return " AND ".join(tests), [
        *merged,
        *(a for a in rest if a.sql not in (m.sql for m in merged)),
    ]


def _combined(node: exp.SetOperation, left: Relation, right: Relation) -> Relation:
    if len(left.columns) != len(right.columns):
        raise Untranslatable(f"{node.key.upper()} of different numbers of columns")
    pairs = zip(left.columns, right.columns, strict=True)
    columns = tuple((name, wider(one, other)) for (name, one), (_, other) in pairs)
    sides = []
    for relation in (left, right):
        source, attributes = _named(relation, "")
        terms = [cast(a.term(), kind) for a, (_, kind) in zip(attributes, columns, strict=True)]
        sides.append(f"(SELECT {selects.numbered(terms)} FROM {source})")
    word = node.key if node.args.get("distinct") else f"{node.key} ALL"
    return Relation(f" {word} ".join(sides), columns)


def _values(node: exp.Values, scope: Scope) -> Relation:
    rows = [[value(cell, scope) for cell in row.expressions] for row in node.expressions]
    if len(set(map(len, rows))) != 1:
        raise Untranslatable("VALUES of different lengths")
    columns: list[list[Term]] = [unified(cells) for cells in zip(*rows, strict=True)]
    sql = ", ".join(f"({', '.join(t.sql for t in row)})" for row in zip(*columns, strict=True))
    names = ", ".join(f"c{place}" for place in range(len(columns)))
    fields = tuple((f"col{place}", cells[0].kind) for place, cells in enumerate(columns, 1))
    return Relation(f"SELECT * FROM (VALUES {sql}) AS given({names})", fields)
