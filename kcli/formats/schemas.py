"""The properties that name an Avro schema for keys or values. Avro is loaded only for them."""

from collections.abc import Callable

from kcli.errors import ConfigError
from kcli.formats.options import Options

# From a field's text to its bytes. Raises ValueError.
Encoder = Callable[[str], bytes]


def encoder_for(field: str, options: Options, *, from_cells: bool = False) -> Encoder | None:
    """From JSON text to Avro. `from_cells` reads an empty string as null, where null may be."""
    if (path := options.text(f"{field}.schema")) is None:
        return None
    from kcli.formats.avro_json import AvroJson

    prefix = b""
    if (number := options.text(f"{field}.schema.id")) is not None:
        if not (number.isascii() and number.isdigit() and len(number) < 10):
            raise ConfigError(f"{field}.schema.id must be a whole number, not {number!r}.")
        prefix = int(number).to_bytes(5)
    avro = AvroJson(path, from_cells=from_cells)
    return lambda text: prefix + avro.encode(text)


def decoder_for(field: str, options: Options) -> Callable[[bytes], bytes] | None:
    """From Avro to JSON text."""
    if (path := options.text(f"{field}.schema")) is None:
        return None
    from kcli.formats.avro_json import AvroJson

    name = f"{field}.schema.prefix"
    prefixed = None if options.text(name) is None else options.flag(name)
    avro = AvroJson(path)
    return lambda data: avro.decode(data, prefixed, name).encode()
