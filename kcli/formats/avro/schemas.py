"""The properties that name an Avro schema for keys or values. Avro is loaded only for them."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from kcli.common.errors import ConfigError
from kcli.formats.options import Options

if TYPE_CHECKING:
    from kcli.formats.avro.encoder import AvroEncoder
    from kcli.formats.cells import Cells

# From a field's text to its bytes. Raises ValueError.
Encoder = Callable[[str], bytes]


def avro_for(field: str, options: Options, cells: "Cells | None" = None) -> "AvroEncoder | None":
    """With `cells`, values are read as a spreadsheet saves them."""
    if (path := options.text(f"{field}.schema")) is None:
        return None
    from kcli.formats.avro.encoder import AvroEncoder
    from kcli.formats.avro.types import AvroSchema

    if len(ids := _schema_ids(field, options)) > 1:
        raise ConfigError(f"Records are written with one {field}.schema.id.")
    prefix = ids[0].to_bytes(5) if ids else b""
    return AvroEncoder(AvroSchema(path), prefix, cells)


def encoder_for(field: str, options: Options) -> Encoder | None:
    """From JSON text to Avro."""
    avro = avro_for(field, options)
    return None if avro is None else avro.encode


def decoder_for(field: str, options: Options) -> Callable[[bytes], bytes] | None:
    """From Avro to JSON text."""
    if (path := options.text(f"{field}.schema")) is None:
        return None
    from kcli.formats.avro.decoder import AvroDecoder
    from kcli.formats.avro.types import AvroSchema

    name, ids = f"{field}.schema.prefix", _schema_ids(field, options)
    prefixed = options.flag(name, True) if ids or options.text(name) is not None else None
    if ids and not prefixed:
        raise ConfigError(f"{field}.schema.id does not go with {name}=false.")
    return AvroDecoder(AvroSchema(path), field, prefixed, ids).decode


def _schema_ids(field: str, options: Options) -> list[int]:
    if (text := options.text(f"{field}.schema.id")) is None:
        return []
    numbers = [number.strip() for number in text.split(",")]
    if not all(number.isascii() and number.isdigit() and len(number) < 10 for number in numbers):
        raise ConfigError(f"{field}.schema.id must be a whole number, not {text!r}.")
    return list(map(int, numbers))
