"""Arrays and structs."""

from kcli.pipeline.sql.kinds import BOOLEAN, INT, STRING, SqlType, array, struct
from kcli.pipeline.sql.translation.casts import cast, implicit, orderable, unified, wider
from kcli.pipeline.sql.translation.syntax import Untranslatable
from kcli.pipeline.sql.translation.terms import UNNAMED, Term, constant, fail, typed


def item_of(term: Term) -> SqlType:
    if term.kind.name != "array":
        raise Untranslatable(f"{term.kind} in place of an array")
    return term.kind.item


def field(term: Term, name: str) -> Term:
    """Of an array of structs, it is an array."""
    kind = term.kind.item if term.kind.name == "array" else term.kind
    places = [at for at, (known, _) in enumerate(kind.parts) if known.lower() == name.lower()]
    if kind.name != "struct" or len(places) != 1:
        raise Untranslatable(f"the field '{name}', which {term.kind} does not have")
    found = kind.parts[places[0]][1]
    if kind is term.kind:
        return Term(f"struct_extract({term.sql}, 'f{places[0]}')", found, f"{term.name}.{name}")
    sql = f"list_transform({term.sql}, lambda item: struct_extract(item, 'f{places[0]}'))"
    return Term(sql, array(found), f"{term.name}.{name}")


def at_index(term: Term, index: Term, *, or_null: bool = False) -> Term:
    """From 0."""
    place = implicit(index, INT).sql
    return _element(term, f"{place} + 1", f"{place} < 0 OR {place} >= len({term.sql})", or_null)


def at_position(term: Term, position: Term, *, or_null: bool = False) -> Term:
    """From 1, or from the end if negative."""
    place = implicit(position, INT).sql
    checked = f"CASE WHEN {place} = 0 THEN {fail('The first position is 1')} ELSE {place} END"
    return _element(term, checked, f"abs({place}) > len({term.sql})", or_null)


def _element(term: Term, position: str, is_outside: str, or_null: bool) -> Term:
    outside = "NULL" if or_null else fail("An index is out of bounds. get gives null instead")
    found = f"list_extract({term.sql}, {position})"
    sql = f"CASE WHEN {term.sql} IS NOT NULL AND ({is_outside}) THEN {outside} ELSE {found} END"
    return typed(sql, item_of(term))


def new_array(first: Term, *rest: Term) -> Term:
    items = unified([first, *rest])
    return typed(f"[{', '.join(item.sql for item in items)}]", array(items[0].kind))


def new_struct(*fields: Term) -> Term:
    if not all(term.is_column for term in fields):
        raise Untranslatable("a struct's field with no name")
    return _struct([(term.heading, term) for term in fields])


def named_struct(*arguments: Term) -> Term:
    if len(arguments) % 2:
        raise Untranslatable("a struct's name with no field")
    names = (constant(name, str) for name in arguments[::2])
    return _struct(list(zip(names, arguments[1::2], strict=True)))


def _struct(fields: list[tuple[str, Term]]) -> Term:
    if not fields or any(UNNAMED in name for name, _ in fields):
        raise Untranslatable("a struct with no named field")
    sql = ", ".join(f"f{place} := {term.sql}" for place, (_, term) in enumerate(fields))
    return typed(f"struct_pack({sql})", struct(tuple((name, term.kind) for name, term in fields)))


def size(term: Term) -> Term:
    item_of(term)
    return typed(f"len({term.sql})", INT)


def contains(term: Term, wanted: Term) -> Term:
    kind = wider(item_of(term), orderable(wanted).kind)
    items, one = cast(term, array(kind)).sql, cast(wanted, kind).sql
    has_null = f"list_count({items}) < len({items})"
    found = f"list_contains({items}, {one})"
    return typed(f"CASE WHEN {found} OR NOT {has_null} THEN {found} END", BOOLEAN)


def joined(term: Term, separator: Term) -> Term:
    if item_of(term) != STRING:
        raise Untranslatable(f"joining {term.kind}")
    constant(separator, str)
    sql = f"coalesce(list_aggregate({term.sql}, 'string_agg', {separator.sql}), '')"
    return typed(f"CASE WHEN {term.sql} IS NOT NULL THEN {sql} END", STRING)


def in_order(term: Term, ascending: Term) -> Term:
    orderable(Term("", item_of(term)))
    order = "'ASC', 'NULLS FIRST'" if constant(ascending, bool) else "'DESC', 'NULLS LAST'"
    return typed(f"list_sort({term.sql}, {order})", term.kind)


def extreme(function: str, term: Term) -> Term:
    return orderable(typed(f"{function}({term.sql})", item_of(term)))


def exploded(term: Term, *, outer: bool) -> Term:
    items = f"CASE WHEN len({term.sql}) > 0 THEN {term.sql} ELSE [NULL] END" if outer else term.sql
    return Term(f"unnest({items})", item_of(term), "col")
