"""Decodes a table's records, which also say what they delete."""

from typing import TYPE_CHECKING

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from kcli.pipeline.definition.ddl import parse_schema, spark_ddl
from kcli.pipeline.definition.source import Source
from kcli.pipeline.sources import debezium

if TYPE_CHECKING:
    from kcli.pipeline.sources.decoding import Decoder

# A struct beside a record's fields. It has `deleted`, and from Debezium all of `debezium.Change`.
# It is null, like the fields, for a tombstone that gave the decoder nothing.
CHANGE = "_kcli_change"


def as_changes(plain: "Decoder", source: Source, parsed: Column) -> "Decoder":
    """`parsed` is the column that will hold what the decoder parses."""
    if source.format == "debezium":
        row = F.from_json(parsed["row"], spark_ddl(source.schema))
        fields, fault = row.withField(CHANGE, parsed["change"]), parsed["fault"]
        return plain._replace(
            parsed=_event(source), is_good=fault.isNull(), fields=fields, reason=fault
        )
    has_key, is_tombstone = F.col("key").isNotNull(), F.col("value").isNull()
    return plain._replace(
        is_good=has_key & (is_tombstone | plain.is_good),
        fields=plain.fields.withField(CHANGE, F.struct(is_tombstone.alias("deleted"))),
        reason=F.when(~has_key, "the record has no key, which a table needs").otherwise(
            plain.reason
        ),
    )


def _event(source: Source) -> Column:
    def header(name: str) -> Column:
        return F.get(F.filter("headers", lambda each: each["key"] == name), 0)["value"]

    kinds = StructType.fromDDL(spark_ddl(source.schema))
    assert isinstance(kinds, StructType)
    columns = {m.key: (m.name, kinds[m.name].dataType) for m in parse_schema(source.schema)}
    on_new_field = (
        f"{source.place}the source '{source.name}' has a field that its inferred schema lacks. "
        f'Give it schema: "{source.schema}, {{}}"'
    )
    reader = debezium.EventReader(columns, on_new_field if source.is_inferred else "")
    returned = f"row STRING, change {debezium.CHANGE_TYPE}, fault STRING"
    read = F.udf(reader.read, returned, useArrow=False)
    return read("key", "value", header(debezium.OLD_KEY), header(debezium.NEW_KEY))
