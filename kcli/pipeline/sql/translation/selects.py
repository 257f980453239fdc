"""Translates the clauses of one SELECT, once its FROM is known."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from kcli.pipeline.sql.translation import nested, times
from kcli.pipeline.sql.translation.casts import condition, orderable
from kcli.pipeline.sql.translation.expressions import is_aggregate, sort_key, value
from kcli.pipeline.sql.translation.scopes import Attribute, Relation, Scope
from kcli.pipeline.sql.translation.syntax import Untranslatable, only
from kcli.pipeline.sql.translation.terms import Term, constant

GENERATORS = ("explode", "explode_outer")
_EXPLODED = "unnest("


def select(node: exp.Select, source: str, scope: Scope) -> Relation:
    scope = replace(scope, windows={w.name.lower(): w for w in node.args.get("windows") or ()})
    tests = [condition(value(where.this, scope))] if (where := node.args.get("where")) else []
    group, having = node.args.get("group"), node.args.get("having")
    parts = [*group.expressions, *(part.unalias() for part in node.expressions)] if group else []
    if window := next(filter(_is_window, parts), None):
        time, length = (value(part, scope) for part in window.expressions)
        term = times.tumbling_window(time, length)
        tests.append(f"{time.sql} IS NOT NULL")
        attribute = Attribute("", "window", term.sql, term.kind)
        scope = replace(scope, attributes=[*scope.attributes, attribute])
    outputs: list[Term] = []
    plain: list[Term] = []
    for part in node.expressions:
        terms = _outputs(part, replace(scope, aliases=outputs), window)
        outputs += terms
        plain += [] if is_aggregate(part) else terms
    is_grouped = bool(group or having) or len(plain) < len(outputs)
    if sum(term.sql.count(_EXPLODED) for term in outputs) > (not is_grouped):
        raise Untranslatable("explode beside an aggregate or another explode")
    scope = replace(scope, aliases=outputs)
    if distinct := node.args.get("distinct"):
        only(distinct)
    sql = f"SELECT {'DISTINCT ' * bool(distinct)}{numbered(outputs)} {source}"
    sql += f" WHERE {' AND '.join(tests)}" if tests else ""
    keys = _group_keys(group, scope, plain) if group else []
    sql += f" GROUP BY {', '.join(keys)}" if keys else ""
    if having:
        sql += f" HAVING {_having(having.this, scope, keys)}"
    if qualify := node.args.get("qualify"):
        if is_grouped or _EXPLODED in sql:
            raise Untranslatable("QUALIFY beside an aggregate or explode")
        sql += f" QUALIFY {condition(value(qualify.this, scope))}"
    sql += ending(node, scope, only_outputs=bool(distinct) or _EXPLODED in sql[: sql.find(source)])
    return Relation(sql, tuple((term.heading, term.kind) for term in outputs))


def numbered(terms: Sequence[Term]) -> str:
    return ", ".join(f"{term.sql} AS c{place}" for place, term in enumerate(terms))


def _is_window(node: exp.Expr) -> bool:
    is_call = isinstance(node, exp.Anonymous) and len(node.expressions) == 2
    return is_call and node.name.lower() == "window"


def _outputs(node: exp.Expr, scope: Scope, window: exp.Expr | None) -> list[Term]:
    if isinstance(node, exp.Alias):
        (term, *_) = _outputs(node.this, scope, window)
        if node.this.is_star:
            raise Untranslatable("a name for *")
        return [term._replace(label=node.alias)]
    if isinstance(node, exp.Star | exp.Column) and node.is_star:
        return _starred(node, scope)
    if node == window:
        return [scope.resolve(["window"])]
    if isinstance(node, exp.Anonymous) and node.name.lower() in GENERATORS:
        return [generated(node, scope, outer=False)]
    return [value(node, scope)]


def generated(node: exp.Expr, scope: Scope, *, outer: bool) -> Term:
    if node.name.lower() not in GENERATORS or len(node.expressions) != 1:
        raise Untranslatable(f"the generator {node.name}")
    outer = outer or node.name.lower() == "explode_outer"
    return nested.exploded(value(node.expressions[0], scope), outer=outer)


def _starred(node: exp.Expr, scope: Scope) -> list[Term]:
    star, path = node, []
    if isinstance(node, exp.Column):
        star, path = node.this, [part.name for part in node.parts[:-1]]
    only(star, "except_")
    if not path:
        terms = [each.term() for each in scope.attributes if not each.is_hidden]
    elif not (
        terms := [a.term() for a in scope.attributes if [a.table] == [*map(str.lower, path)]]
    ):
        whole = scope.resolve(path)
        if whole.kind.name != "struct":
            raise Untranslatable(f"* of {whole.kind}")
        terms = [nested.field(whole, name)._replace(label=name) for name, _ in whole.kind.parts]
    left_out = {value(column, scope).sql for column in star.args.get("except_") or ()}
    if not left_out < {term.sql for term in terms}:
        raise Untranslatable("this use of *")
    return [term for term in terms if term.sql not in left_out]


def _by_place(node: exp.Expr, scope: Scope) -> Term:
    """A whole number is the place of a column."""
    term = scope.resolve(["window"]) if _is_window(node) else value(node, scope)
    if type(term.value) is not int:
        return term
    if type(node) is not exp.Literal or not 1 <= term.value <= len(scope.aliases):
        raise Untranslatable(f"the position {term.value}")
    return scope.aliases[term.value - 1]


def _group_keys(group: exp.Group, scope: Scope, plain: Sequence[Term]) -> list[str]:
    only(group, "expressions", "all")
    if group.args.get("all"):
        return [term.sql for term in plain if term.value is None]
    if sum(map(_is_window, group.expressions)) > 1:
        raise Untranslatable("two windows of time")
    return [_by_place(key, scope).sql for key in group.expressions]


def _having(test: exp.Expr, scope: Scope, keys: Sequence[str]) -> str:
    """A name is first of all a column that the rows are grouped by."""
    grouped = {each.name.lower() for each in scope.attributes if each.sql in keys}
    aliases = [term for term in scope.aliases if term.heading.lower() not in grouped]
    return condition(value(test, replace(scope, aliases=aliases, prefers_aliases=True)))


def ending(node: exp.Expr, scope: Scope, *, only_outputs: bool) -> str:
    """ORDER BY, LIMIT and OFFSET."""
    sql, scope = "", replace(scope, prefers_aliases=True)
    places = {term.sql: str(place) for place, term in enumerate(scope.aliases, 1)}
    if order := node.args.get("order"):
        only(order, "expressions")
        keys = []
        for key in order.expressions:
            is_all = isinstance(key.this, exp.Var) and key.this.name.upper() == "ALL"
            for term in scope.aliases if is_all else [_by_place(key.this, scope)]:
                if only_outputs and term.sql not in places:
                    raise Untranslatable("an order by what is not selected")
                term = orderable(term)._replace(sql=places.get(term.sql, term.sql))
                keys.append(sort_key(key, term).sql)
        sql += f" ORDER BY {', '.join(keys)}"
    for word in ("limit", "offset"):
        if clause := node.args.get(word):
            only(clause, "expression")
            sql += f" {word} {constant(value(clause.expression, scope), int)}"
    return sql
