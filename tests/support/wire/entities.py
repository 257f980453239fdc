"""Build, write and read kio's messages, from plain dicts that serve every version."""

import dataclasses
import datetime
import io
import types
import typing

from kio.serial import entity_reader, entity_writer

ZEROS = {"string": "", "bool": False, "bytes": b"", "records": None, "uuid": None}


class Shape(typing.NamedTuple):
    item: type
    is_array: bool
    is_nullable: bool


def shape_of(field):
    kind, is_nullable = field.type, False
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        kind, is_nullable = typing.get_args(kind)[0], True
    is_array = typing.get_origin(kind) is tuple
    return Shape(typing.get_args(kind)[0] if is_array else kind, is_array, is_nullable)


def build(schema, values):
    """Make a `schema`. Values that its version lacks are dropped, and missing ones are zero."""
    return schema(
        **{
            field.name: convert(field, values[field.name]) if field.name in values else zero(field)
            for field in dataclasses.fields(schema)
        }
    )


def convert(field, value):
    shape = shape_of(field)

    def one(item):
        if dataclasses.is_dataclass(shape.item):
            return build(shape.item, item)
        if field.metadata["kafka_type"].startswith("timedelta"):
            return datetime.timedelta(seconds=item)
        return item

    if value is None:
        return None
    return tuple(map(one, value)) if shape.is_array else one(value)


def zero(field):
    if field.default is not dataclasses.MISSING:
        return field.default
    shape = shape_of(field)
    if shape.is_array:
        return None if shape.is_nullable else ()
    if dataclasses.is_dataclass(shape.item):
        return build(shape.item, {})
    return convert(field, ZEROS.get(field.metadata["kafka_type"], 0))


def write(*entities):
    buffer = io.BytesIO()
    for entity in entities:
        entity_writer(type(entity))(buffer, entity)
    return buffer.getvalue()


def read(data, *schemas):
    """Read one entity of each schema; together they must be all of `data`."""
    entities, position = [], 0
    for schema in schemas:
        entity, size = entity_reader(schema)(data, position)
        entities.append(entity)
        position += size
    assert position == len(data), f"{len(data) - position} bytes follow {entities}"
    return entities
