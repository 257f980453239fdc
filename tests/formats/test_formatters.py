import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcli import ConfigError, ConsumerRecord
from kcli.formats.formatters.json_lines import JsonFormatter
from kcli.formats.formatters.lookup import formatter_for
from kcli.formats.options import Options

RECORD = ConsumerRecord("t", 2, 40, 1700, "CreateTime", b"k", b"v", [("a", b"1"), ("b", None)], 3)
EVERYTHING = ("value", "key", "headers", "epoch", "delivery", "offset", "partition", "timestamp")


def formatter(name="DefaultMessageFormatter", log=None, **properties):
    return formatter_for(name, Options(properties), log)


def test_fields_come_in_a_fixed_order():
    printed = formatter(**{f"print.{name}": "true" for name in EVERYTHING}).format(RECORD)
    assert printed.split(b"\t") == [
        *(b"CreateTime:1700", b"Partition:2", b"Offset:40", b"Delivery:NOT_PRESENT", b"Epoch:3"),
        *(b"a:1,b:null", b"k", b"v"),
    ]


def test_a_null_is_never_deserialized():
    properties = {"print.key": "true", "key.deserializer": "IntegerDeserializer"}
    assert formatter(**properties).format(RECORD._replace(key=None, value=b"")) == b"null\t"


def test_the_logging_formatter_prints_and_logs():
    logged = []
    assert formatter("kafka.tools.LoggingMessageFormatter", logged.append).format(RECORD) == b"v"
    assert logged == ["CreateTime:1700, key:k, value:v"]


def test_an_unknown_formatter_is_named_with_the_known_ones():
    with pytest.raises(ConfigError, match=r"com\.example\.DefaultMessageFormatter") as refusal:
        formatter("com.example.DefaultMessageFormatter")
    assert "OffsetsMessageFormatter" in refusal.value.hint


COMMIT = RECORD._replace(
    key=b"\0\1\0\1g\0\1t\0\0\0\2",
    value=b"\0\3" + (7).to_bytes(8) + (5).to_bytes(4) + b"\0\1m" + (1700).to_bytes(8),
)
GROUP = RECORD._replace(
    key=b"\0\2\0\1g",
    value=b"\0\3\0\x08consumer\0\0\0\2\xff\xff\xff\xff" + (1700).to_bytes(8) + bytes(4),
)


@pytest.mark.parametrize(
    "package", ["org.apache.kafka.tools.consumer.", "kafka.coordinator.group.GroupMetadataManager$"]
)
def test_each_group_formatter_prints_its_own_kind_of_record(package):
    offsets = formatter(f"{package}OffsetsMessageFormatter")
    groups = formatter(f"{package}GroupMetadataMessageFormatter")
    assert offsets.format(COMMIT) + offsets.terminator == (
        b'{"key":{"type":1,"data":{"group":"g","topic":"t","partition":2}},"value":{"version":3,'
        b'"data":{"offset":7,"leaderEpoch":5,"metadata":"m","commitTimestamp":1700}}}\n'
    )
    assert groups.format(GROUP) == (
        b'{"key":{"type":2,"data":{"group":"g"}},"value":{"version":3,"data":{"protocolType":'
        b'"consumer","generation":2,"protocol":null,"leader":null,"currentStateTimestamp":1700,'
        b'"members":[]}}}'
    )
    assert groups.format(GROUP._replace(value=None)).endswith(b'"value":null}')
    assert offsets.format(GROUP) is groups.format(COMMIT) is None
    with pytest.raises(ValueError, match="OffsetCommitValue"):
        offsets.format(COMMIT._replace(value=b"\0\3short"))


def read_back(field):
    if isinstance(field, dict):
        return base64.b64decode(field["base64"])
    return None if field is None else field.encode()


data = st.binary() | st.text().map(str.encode) | st.just("\x85\u2028\n".encode())


@settings(derandomize=True, database=None, deadline=None)
@given(st.none() | data, st.none() | data, st.lists(st.tuples(data, st.none() | data), max_size=3))
def test_a_json_line_loses_nothing(key, value, headers):
    named = [(name.decode(errors="surrogateescape"), content) for name, content in headers]
    line = JsonFormatter(Options({})).format(RECORD._replace(key=key, value=value, headers=named))
    assert len(line.decode().splitlines()) == 1
    found = json.loads(line)
    assert (read_back(found["key"]), read_back(found["value"])) == (key, value)
    assert [(read_back(h["key"]), read_back(h["value"])) for h in found["headers"]] == headers


def test_the_shape_of_a_json_line():
    assert JsonFormatter(Options({})).format(RECORD._replace(value=b"\xff")) == (
        b'{"topic":"t","partition":2,"offset":40,"timestamp":1700,"timestamp_type":"CreateTime",'
        b'"key":"k","value":{"base64":"/w=="},'
        b'"headers":[{"key":"a","value":"1"},{"key":"b","value":null}]}'
    )
