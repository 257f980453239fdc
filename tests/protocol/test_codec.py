"""kcli's codec against kio's, for every message and version that both have."""

import dataclasses
import datetime
import importlib
import pkgutil
import random
import uuid

import pytest
from kio.index import load_entity_schema, load_request_schema, load_response_schema
from kio.schema.errors import ErrorCode
from kio.schema.index import api_key_map, schema_name_map
from kio.static.constants import EntityType

from kcli.protocol import consumer, framing, messages
from kcli.protocol.schema import Request, fields_of
from tests.support.wire.entities import build, read, shape_of, write

ROUNDS = 20
EPOCH = datetime.datetime.fromtimestamp(0, datetime.UTC)
MILLISECOND = datetime.timedelta(milliseconds=1)
# Either side of the length at which a varint takes a second byte.
LENGTHS = (0, 1, 5, 126, 127, 128, 300)
# In Kafka 4.4, which kio predates.
RENAMED = {
    "generation_id": "generation_id_or_member_epoch",
    "acceptable_recovery_lag": "acceptable_recovery_lag_legacy",
}


def requests():
    for module in pkgutil.iter_modules(messages.__path__, f"{messages.__name__}."):
        importlib.import_module(module.name)
    return [cls for cls in Request.__subclasses__() if cls.API in api_key_map]


def shared_versions(cls):
    oldest, newest = cls.VERSIONS
    return [v for v in schema_name_map[api_key_map[cls.API]] if oldest <= v <= newest]


def integer(rng, bits):
    low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    return rng.choice([low, high, -1, 0, rng.randint(low, high), rng.randint(low, high)])


RANDOM = {
    "bool": lambda rng: rng.random() < 0.5,
    "int8": lambda rng: integer(rng, 8),
    "int16": lambda rng: integer(rng, 16),
    "int32": lambda rng: integer(rng, 32),
    "int64": lambda rng: integer(rng, 64),
    "uint16": lambda rng: rng.randrange(2**16),
    "float64": lambda rng: rng.random(),
    "string": lambda rng: "".join(rng.choices(rng.choice(["ab", "aé€😀"]), k=rng.choice(LENGTHS))),
    "bytes": lambda rng: rng.randbytes(rng.choice(LENGTHS)),
    "records": lambda rng: rng.randbytes(rng.choice(LENGTHS)),
    "uuid": lambda rng: uuid.UUID(bytes=rng.randbytes(16)),
    "error_code": lambda rng: rng.choice(list(ErrorCode)),
    # Whole seconds, because kio converts these through floats.
    "timedelta_i32": lambda rng: datetime.timedelta(seconds=rng.randrange(2**21)),
    "timedelta_i64": lambda rng: datetime.timedelta(seconds=rng.randrange(2**33)),
    "datetime_i64": lambda rng: EPOCH + datetime.timedelta(seconds=rng.randrange(2**33)),
}


def random_entity(schema, rng):
    return schema(**{field.name: random_field(field, rng) for field in dataclasses.fields(schema)})


def random_field(field, rng):
    shape = shape_of(field)

    def one():
        if dataclasses.is_dataclass(shape.item):
            return random_entity(shape.item, rng)
        return RANDOM[field.metadata["kafka_type"]](rng)

    if shape.is_nullable and rng.random() < 0.3:
        return None
    if "tag" in field.metadata and field.default is not dataclasses.MISSING and rng.random() < 0.3:
        return field.default
    return tuple(one() for _ in range(rng.randrange(3))) if shape.is_array else one()


def our_name(field, names):
    """kio drops the unit from the name of a duration or a time."""
    if RENAMED.get(field.name) in names:
        return RENAMED[field.name]
    return field.name if field.name in names else f"{field.name.rstrip('_')}_ms"


def as_ours(field, value):
    match value:
        case None:
            return {"uuid": bytes(16), "datetime_i64": -1}.get(field.metadata.get("kafka_type"))
        case uuid.UUID():
            return value.bytes
        case datetime.timedelta():
            return value // MILLISECOND
        case datetime.datetime():
            return (value - EPOCH) // MILLISECOND
        case tuple():
            return [as_ours(field, item) for item in value]
    return value


def assert_same(theirs, ours):
    """Compare by name: a round trip alone would miss two fields that changed places."""
    for field in dataclasses.fields(theirs):
        value, found = getattr(theirs, field.name), getattr(ours, our_name(field, vars(ours)))
        shape = shape_of(field)
        if value is None or not dataclasses.is_dataclass(shape.item):
            assert found == as_ours(field, value), (type(theirs), field.name)
        elif shape.is_array:
            for pair in zip(value, found, strict=True):
                assert_same(*pair)
        elif found is None:  # A tagged struct that was left out.
            assert "tag" in field.metadata
            assert value == build(shape.item, {})
        else:
            assert_same(value, found)


def unframed(parts):
    frame = b"".join(parts)
    assert int.from_bytes(frame[:4]) == len(frame) - 4
    return frame[4:]


@pytest.fixture(params=requests(), ids=lambda cls: cls.API.name.lower())
def cls(request):
    assert shared_versions(request.param)
    return request.param


def rounds(cls):
    for version in shared_versions(cls):
        for seed in range(ROUNDS):
            yield version, random.Random(f"{version} {seed}")


def test_requests(cls):
    for version, rng in rounds(cls):
        schema, number = load_request_schema(cls.API, version), integer(rng, 32)
        fields = {"request_api_key": cls.API, "request_api_version": version}
        fields |= {"correlation_id": number, "client_id": "é"}
        theirs = [build(schema.__header_schema__, fields), random_entity(schema, rng)]
        frame = memoryview(write(*theirs))
        header = framing.decode_request_header(frame)
        assert header[:4] == (cls.API, version, number, "é")
        ours = framing.decode_request(cls, header, frame)
        assert_same(theirs[1], ours)
        again = unframed(framing.encode_request(ours, version, number, "é"))
        assert read(again, *map(type, theirs)) == theirs


def test_responses(cls):
    for version, rng in rounds(cls):
        schema = load_response_schema(cls.API, version)
        theirs = [random_entity(schema.__header_schema__, rng), random_entity(schema, rng)]
        if cls.API.name == "API_VERSIONS":  # This one error changes the layout.
            theirs[1] = dataclasses.replace(theirs[1], error_code=ErrorCode.none)
        number, ours = framing.decode_response(cls, version, write(*theirs))
        assert number == theirs[0].correlation_id
        assert_same(theirs[1], ours)
        again = unframed(framing.encode_response(cls, ours, version, number))
        assert read(again, *map(type, theirs)) == theirs


def test_a_message_of_defaults_can_be_written(cls):
    for version in cls.VERSIONS:
        framing.encode_request(cls(), version, 0, "")
        frame = unframed(framing.encode_response(cls, cls.RESPONSE(), version, 7))
        assert framing.decode_response(cls, version, frame)[0] == 7


def assert_same_defaults(schema, struct, oldest):
    ours = {field.name: field for field in fields_of(struct)}
    for field in dataclasses.fields(schema):
        declared, shape = ours[our_name(field, ours)], shape_of(field)
        if dataclasses.is_dataclass(shape.item):
            nested = declared.kind[0] if shape.is_array else declared.kind
            assert_same_defaults(shape.item, nested, max(oldest, declared.since))
        elif declared.since > oldest and field.default not in (dataclasses.MISSING, None):
            assert declared.default == as_ours(field, field.default), (schema, field.name)


def test_a_field_that_an_old_version_lacks_has_kafkas_default(cls):
    oldest, *_, newest = shared_versions(cls) * 2
    assert_same_defaults(load_request_schema(cls.API, newest), cls, oldest)
    assert_same_defaults(load_response_schema(cls.API, newest), cls.RESPONSE, oldest)


@pytest.mark.parametrize("kind", ["subscription", "assignment"])
@pytest.mark.parametrize("version", range(4))
def test_consumer_blobs(kind, version):
    schema = load_entity_schema(f"consumer_protocol_{kind}", version, EntityType.data)
    for seed in range(ROUNDS):
        theirs = random_entity(schema, random.Random(seed))
        blob = version.to_bytes(2) + write(theirs)
        ours = getattr(consumer, f"decode_{kind}")(blob)
        assert_same(theirs, ours)
        assert consumer.encode_blob(ours, version) == blob
