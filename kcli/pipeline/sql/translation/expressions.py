"""Translates an expression, node by node."""

from sqlglot import exp

from kcli.pipeline.sql import kinds
from kcli.pipeline.sql.kinds import BOOLEAN, SqlType
from kcli.pipeline.sql.translation import aggregates, functions, nested, patterns, times
from kcli.pipeline.sql.translation.aggregates import AGGREGATES, Rows
from kcli.pipeline.sql.translation.arithmetic import calculate, numeric
from kcli.pipeline.sql.translation.casts import cast, condition, orderable, unified
from kcli.pipeline.sql.translation.functions import compared
from kcli.pipeline.sql.translation.scopes import Scope
from kcli.pipeline.sql.translation.syntax import DIFFERENCES, Untranslatable, only, unknown
from kcli.pipeline.sql.translation.terms import NULL, UNNAMED, Term, names, number, text, typed

_LONGEST_SQL = 200_000  # A guard repeats its argument, so nested guards multiply.
_ARITHMETIC = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_OPERATORS: dict[type, str] = {**_ARITHMETIC, exp.IntDiv: "div"}  # type: ignore[dict-item]
_COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">"}
_COMPARISONS |= {exp.GTE: ">=", exp.NullSafeEQ: "<=>"}
_NEGATIONS: dict[type, str] = {exp.NEQ: "=", exp.NullSafeNEQ: "<=>"}
_TYPES = {name: SqlType(name) for name in (*kinds.WHOLE_DIGITS, "double", "boolean", "date")}
_CASTING_FUNCTIONS = _TYPES | {"string": kinds.STRING, "timestamp": kinds.TIMESTAMP}
_TYPES |= {"text": kinds.STRING, "timestamptz": kinds.TIMESTAMP}
_UP_TO_HERE = "BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"


def translate(node: exp.Expr, scope: Scope) -> Term:
    term = _operation(node, scope) if isinstance(node, exp.Binary) else _other(node, scope)
    if len(term.sql) > _LONGEST_SQL:
        raise Untranslatable("an expression so deeply nested")
    return term


def value(node: exp.Expr, scope: Scope) -> Term:
    """An interval is translated only in a sum."""
    term = translate(node, scope)
    if term.kind in times.INTERVALS:
        raise Untranslatable("an interval as a value")
    return term


def _other(node: exp.Expr, scope: Scope) -> Term:
    match node:
        case exp.Column() if not node.is_star:
            only(node, "this", "table", "db", "catalog")
            return scope.resolve([part.name for part in node.parts])
        case exp.Literal() | exp.RawString():
            return number(node.name) if node.is_number else text(node.name)
        case exp.Boolean():
            return Term(node.sql(), BOOLEAN, node.sql().lower(), value=node.this)
        case exp.Null():
            return NULL
        case exp.Paren():
            return translate(node.this, scope)
        case exp.Neg() if isinstance(node.this, exp.Literal) and node.this.is_number:
            return number(f"-{node.this.name}")
        case exp.Neg():
            term = numeric(value(node.this, scope))
            name = f"(- {term.name})" if term.value is None else UNNAMED
            return typed(f"-{term.sql}", term.kind, name)
        case exp.Not() if type(node.this) is exp.Is and type(node.this.expression) is exp.Null:
            term = value(node.this.this, scope)
            return Term(f"({term.sql} IS NOT NULL)", BOOLEAN, f"({term.name} IS NOT NULL)")
        case exp.Not():
            return _negated(value(node.this, scope))
        case exp.Between():
            only(node, "this", "low", "high")
            term, low, high = (value(node.args[part], scope) for part in ("this", "low", "high"))
            sql = f"({compared('>=', term, low).sql} AND {compared('<=', term, high).sql})"
            return Term(sql, BOOLEAN, f"between({names([term, low, high])})")
        case exp.In():
            return _membership(node, scope)
        case exp.Case():
            return _case(node, scope)
        case exp.Cast():
            return _cast(node, scope)
        case exp.Interval() if isinstance(node.this, exp.Literal):
            only(node, "this", "unit")
            return times.interval(node.this.name, node.text("unit"))
        case exp.Bracket() if len(node.expressions) == 1:
            term, index = value(node.this, scope), value(node.expressions[0], scope)
            if isinstance(index.value, str):
                return nested.field(term, index.value)
            return nested.at_index(term, index)._replace(name=f"{term.name}[{index.name}]")
        case exp.Extract():
            time = value(node.expression, scope)
            term = functions.date_part(text(node.name), time)
            return term._replace(name=f"extract({node.name} FROM {time.name})")
        case exp.CurrentDate() | exp.CurrentTimestamp():
            only(node)
            return functions.call(node.key.replace("current", "current_"), [])
        case exp.Subquery():
            sql, term = _one_column(node, scope)
            is_correlated = any(each.sql in sql for each in scope.attributes)
            name = UNNAMED if is_correlated else "scalarsubquery()"
            return Term(f"(SELECT {term.sql} FROM {sql})", term.kind, name)
        case exp.Exists():
            return Term(f"(EXISTS ({scope.subquery(node.this, scope).sql}))", BOOLEAN)
        case exp.Window():
            return _windowed(node, scope)
        case exp.Anonymous() | exp.Filter() | exp.IgnoreNulls():
            return _call(node, scope, Rows())
    raise unknown(node)


def _operation(node: exp.Binary, scope: Scope) -> Term:
    only(node, "this", "expression", *["negate"] * isinstance(node, exp.Like | exp.ILike), "safe")
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return nested.field(value(node.this, scope), node.name)
    if operator := _OPERATORS.get(type(node)):
        left, right = translate(node.left, scope), translate(node.right, scope)
        is_of_time = any(t.kind.is_time or t.kind in times.INTERVALS for t in (left, right))
        return (times.shifted if is_of_time and operator in "+-" else calculate)(
            operator, left, right
        )
    left, right = value(node.left, scope), value(node.right, scope)
    if operator := _COMPARISONS.get(type(node)):
        return compared(operator, left, right)
    if operator := _NEGATIONS.get(type(node)):
        return _negated(compared(operator, left, right))
    match node:
        case exp.And() | exp.Or():
            word = node.key.upper()
            sql = f"({condition(left)} {word} {condition(right)})"
            return Term(sql, BOOLEAN, f"({left.name} {word} {right.name})")
        case exp.Is() if right is NULL:
            return Term(f"({left.sql} IS NULL)", BOOLEAN, f"({left.name} IS NULL)")
        case exp.Is() if left.kind == right.kind == BOOLEAN:
            return compared("<=>", left, right)
        # Spark binds || as tightly as + and -, and sqlglot does not.
        case exp.DPipe() if not isinstance(node.right, exp.Add | exp.Sub):
            return functions.call("concat", [left, right])
        case exp.RegexpLike():
            return patterns.matches(left, right)._replace(name=f"RLIKE({names([left, right])})")
        case exp.Like() | exp.ILike():
            name = f"{left.name} LIKE {right.name}"
            if isinstance(node, exp.ILike):
                name = f"ilike({names([left, right])})"
                left, right = (patterns.in_case("lower", term) for term in (left, right))
            term = patterns.like(left, right)._replace(name=name)
            return _negated(term) if node.args.get("negate") else term
    raise unknown(node)


def _negated(term: Term) -> Term:
    return Term(f"(NOT {condition(term)})", BOOLEAN, f"(NOT {term.name})")


def _membership(node: exp.In, scope: Scope) -> Term:
    only(node, "this", "expressions", "query")
    term = orderable(value(node.this, scope))
    if query := node.args.get("query"):
        if not _is_filter(node):
            raise Untranslatable("IN with a subquery, outside a WHERE")
        sql, column = _one_column(query, scope)
        term, column = unified([term, column])
        return Term(f"({term.sql} IN (SELECT {column.sql} FROM {sql}))", BOOLEAN)
    term, *options = unified([term, *(value(option, scope) for option in node.expressions)])
    sql = f"({term.sql} IN ({', '.join(option.sql for option in options)}))"
    return Term(sql, BOOLEAN, f"({term.name} IN ({names(options)}))")


def _is_filter(node: exp.Expr) -> bool:
    """Elsewhere, Spark may give false in place of null."""
    is_negated = isinstance(node.parent, exp.Not)
    above = node.parent.parent if node.parent and is_negated else node.parent
    while isinstance(above, exp.And | exp.Paren) or (isinstance(above, exp.Or) and not is_negated):
        above = above.parent
    return isinstance(above, exp.Where | exp.Having)


def _one_column(node: exp.Expr, scope: Scope) -> tuple[str, Term]:
    sql, columns = scope.subquery(node, scope)
    if len(columns) != 1:
        raise Untranslatable("a subquery of several columns")
    return f"({sql}) AS one", Term("one.c0", columns[0][1])


def _case(node: exp.Case, scope: Scope) -> Term:
    branches = []
    for branch in node.args["ifs"]:
        test = value(branch.this, scope)
        test = compared("=", value(node.this, scope), test) if node.this else test
        branches.append((test, value(branch.args["true"], scope)))
    default = node.args.get("default")
    otherwise = value(default, scope) if default else NULL
    cases = "".join(f" WHEN {test.name} THEN {result.name}" for test, result in branches)
    name = f"CASE{cases}{f' ELSE {otherwise.name}' if default else ''} END"
    return functions.choice(branches, otherwise)._replace(name=name)


def _cast(node: exp.Cast, scope: Scope) -> Term:
    only(node, "this", "to", "safe", "requires_string")
    kind, term = _kind(node.to), value(node.this, scope)
    if isinstance(node.this, exp.Literal) and not node.meta.get("written"):
        if node.this.is_number:
            return number(node.this.name, kind)
        name = f"DATE '{term.name}'" if kind == kinds.DATE and len(term.name) == 10 else UNNAMED
        return Term(cast(term, kind).sql, kind, name)
    verb = "TRY_CAST" if isinstance(node, exp.TryCast) else "CAST"
    sql = cast(term, kind, or_null=verb == "TRY_CAST").sql
    name = f"{verb}({term.name} AS {str(kind).upper()})"
    return Term(sql, kind, name, term.name if term.is_column else None)


def _kind(node: exp.DataType) -> SqlType:
    name, sizes = node.this.name.lower(), [part.name for part in node.expressions]
    if name == "decimal" and len(sizes) <= 2 and all(map(str.isdecimal, sizes)):
        precision, scale = [*map(int, sizes), *[10, 0][len(sizes) :]]
        if scale <= precision <= kinds.MOST_DIGITS and precision:
            return kinds.decimal(precision, scale)
    if name not in _TYPES or sizes:
        raise Untranslatable(f"the type {node.sql('spark')}")
    return _TYPES[name]


def is_aggregate(node: exp.Expr) -> bool:
    """Whether it has a function of its own query's groups."""
    parts = node.walk(prune=lambda part: isinstance(part, exp.Query | exp.Window))
    return any(isinstance(p, exp.Anonymous) and p.name.lower() in AGGREGATES for p in parts)


def _call(node: exp.Expr, scope: Scope, rows: Rows) -> Term:
    if isinstance(node, exp.Filter):
        test = value(node.expression.this, scope.in_aggregate())
        return _call(node.this, scope, rows._replace(test=test))
    if isinstance(node, exp.IgnoreNulls):
        return _call(node.this, scope, rows._replace(ignores_nulls=True))
    if not isinstance(node, exp.Anonymous):
        raise unknown(node)
    function, parts = node.name.lower(), node.expressions
    if len(parts) == 1 and isinstance(parts[0], exp.Distinct):
        rows, parts = rows._replace(distinct=True), parts[0].expressions
    if function in AGGREGATES:
        if function == "count" and parts == [exp.Star()] and not rows.distinct:
            parts = [exp.Literal.number(1)]
        scope = scope if rows.over else scope.in_aggregate()
        return aggregates.aggregate(function, [value(part, scope) for part in parts], rows)
    if rows != Rows(over=rows.over):
        raise Untranslatable(f"this use of {function}")
    if function in DIFFERENCES and len(parts) == 3:
        return times.difference(parts[0].name, *(value(part, scope) for part in parts[1:]))
    arguments = [_argument(function, part, scope) for part in parts]
    if rows.over:
        return aggregates.of_window(function, arguments, rows.over)
    if (kind := _CASTING_FUNCTIONS.get(function)) and len(arguments) == 1:
        return Term(cast(arguments[0], kind).sql, kind, arguments[0].name)
    return functions.call(function, arguments)


def _argument(function: str, node: exp.Expr, scope: Scope) -> Term:
    if function == "struct" and isinstance(node, exp.Alias):
        return value(node.this, scope)._replace(name=UNNAMED, label=node.alias, is_column=True)
    return value(node, scope)


def sort_key(node: exp.Expr, term: Term) -> Term:
    only(node, "this", "desc", "nulls_first")
    direction = "DESC" if node.args.get("desc") else "ASC"
    order = f"{direction} NULLS {'FIRST' if node.args.get('nulls_first') else 'LAST'}"
    return Term(f"{orderable(term).sql} {order}", term.kind, f"{term.name} {order}")


def _windowed(node: exp.Window, scope: Scope) -> Term:
    window: exp.Expr = node
    if node.alias:
        only(node, "this", "alias", "over")
        window = scope.windows.get(node.alias.lower(), node)
    only(window, "this", "partition_by", "order", "spec", "over")
    groups = [value(part, scope) for part in window.args.get("partition_by") or ()]
    order, spec = window.args.get("order"), window.args.get("spec")
    keys = [sort_key(key, value(key.this, scope)) for key in order.expressions] if order else []
    clauses = [(word, terms) for word, terms in (("PARTITION", groups), ("ORDER", keys)) if terms]
    sql = "".join(f"{word} BY {', '.join(t.sql for t in terms)} " for word, terms in clauses)
    name = "".join(f"{word} BY {names(terms)} " for word, terms in clauses)
    frame = _frame(spec) if spec else ""
    term = _call(node.this, scope, Rows(over=f"OVER ({sql}{frame})"))
    call = node.this.find(exp.Anonymous)
    if (function := call.name.lower()) in AGGREGATES:
        whole = "ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
        frame = frame or (f"RANGE {_UP_TO_HERE}" if keys else whole)
    elif frame or not keys:
        raise Untranslatable("this window of a ranking function")
    elif function in ("lag", "lead"):
        steps = value(call.expressions[1], scope).value if call.expressions[1:] else 1
        bound = f"{-steps if function == 'lag' else steps} FOLLOWING"
        frame = f"ROWS BETWEEN {bound} AND {bound}"
    else:
        frame = f"RANGE {_UP_TO_HERE}" if function == "cume_dist" else f"ROWS {_UP_TO_HERE}"
    return Term(term.sql, term.kind, f"{term.name} OVER ({name}{frame})")


def _frame(spec: exp.WindowSpec) -> str:
    only(spec, "kind", "start", "start_side", "end", "end_side")
    bounds = []
    for end in ("start", "end"):
        bound = spec.args.get(end) or "CURRENT ROW"
        if not isinstance(bound, str) and not (type(bound) is exp.Literal and bound.is_int):
            raise Untranslatable("this bound of a window")
        bounds.append(f"{bound} {spec.text(f'{end}_side')}".strip())
    return f"{spec.text('kind')} BETWEEN {' AND '.join(bounds)}".upper()
