"""Which changes of a schema leave room for the rows that were written before."""

from pyspark.sql.types import (
    ArrayType,
    DataType,
    DateType,
    MapType,
    NumericType,
    StructType,
    TimestampType,
)


def is_wider(before: DataType, after: DataType, *, by_fields_only: bool = False) -> bool:
    """Whether `after` only adds fields, changes kinds of number, or makes dates times.

    Whether a number fits in another kind depends on the number.
    """
    pairs: list[tuple[DataType, DataType]]
    if isinstance(before, StructType) and isinstance(after, StructType):
        if not set(before.names) <= set(after.names):
            return False
        pairs = [(field.dataType, after[field.name].dataType) for field in before]
    elif isinstance(before, ArrayType) and isinstance(after, ArrayType):
        pairs = [(before.elementType, after.elementType)]
    elif isinstance(before, MapType) and isinstance(after, MapType):
        pairs = [(before.keyType, after.keyType), (before.valueType, after.valueType)]
    elif before == after or by_fields_only:
        return before == after
    elif isinstance(before, DateType):
        return isinstance(after, TimestampType)
    else:
        return isinstance(before, NumericType) and isinstance(after, NumericType)
    return all(is_wider(old, new, by_fields_only=by_fields_only) for old, new in pairs)


def changed_columns(before: StructType, after: StructType) -> list[str]:
    """The columns of `after` that are new, or of another type."""
    types = {field.name: field.dataType.simpleString() for field in before}
    return [field.name for field in after if types.get(field.name) != field.dataType.simpleString()]
