"""The kinds of fault that fuzzing has shown, each tried in full."""

import pytest

from kcli.broker.groups.consumer.target_assignment import matcher
from kcli.formats.options import Options
from kcli.formats.readers.csv_input import CsvReader
from kcli.formats.readers.json_input import JsonReader
from kcli.formats.readers.lines import BadLineError
from kcli.protocol import codec
from kcli.protocol.errors import ErrorCode, KafkaError, ProtocolError
from kcli.protocol.internal.replica_fetch import ReplicaFetchPartition, ReplicaFetchRequest
from kcli.protocol.messages.fetch import FetchRequest
from kcli.protocol.schema import Struct, fields_of
from kcli_storage.errors import CorruptBatchError
from tests.fuzz import handlers
from tests.fuzz.choices import Choices
from tests.fuzz.messages import ANSWERED
from tests.simulation.cluster import Cluster
from tests.simulation.world import World
from tests.storage.support import NOW, Store, batch, segment_files, values


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "data")
    for value in (b"a", b"b"):
        store.log.append(batch(value), 0, NOW)
    yield store
    store.stop(clean=False)


def with_error_messages(cls, version):
    for field in fields_of(cls):
        kind = field.kind[0] if isinstance(field.kind, list) else field.kind
        if not field.since <= version <= field.until:
            continue
        if field.name.endswith("error_message"):
            yield cls, field.name
        elif isinstance(kind, type) and issubclass(kind, Struct):
            yield from with_error_messages(kind, version)


def test_an_error_that_quotes_the_longest_string_is_cut_to_fit():
    tried = 0
    for request, version in ANSWERED:
        form = version, version >= request.FLEXIBLE
        for cls, name in with_error_messages(request.RESPONSE, version):
            data = codec.encode(cls(**{name: "Unknown: " + "😀" * 32_767}), *form)
            assert getattr(codec.decode(cls, data, *form), name).startswith("Unknown: 😀")
            tried += 1
    assert tried > 50


def test_a_tagged_field_may_not_reach_past_its_size():
    """Or each of a million tags could have the same megabyte read again."""
    data = codec.encode(FetchRequest(cluster_id="abc"), 12, True)
    assert data.endswith(b"\x01\x00\x04\x04abc")
    for size in range(4):
        with pytest.raises(ProtocolError, match="longer than it says"):
            codec.decode(FetchRequest, data[:-5] + bytes([size]) + data[-4:], 12, True)


def test_patterns_and_names_need_not_be_utf_8():
    assert not matcher("t.*")("\udcff")
    assert matcher("é.")("éé")
    with pytest.raises(KafkaError, match="INVALID_REGULAR_EXPRESSION"):
        matcher("\udcff")


def test_a_leader_is_not_its_own_follower(tmp_path):
    cluster = Cluster(World(0), tmp_path, 1, 1, {})
    try:
        fuzzer = handlers.Fuzzer(cluster, Choices(b""))
        fuzzer.prepare()
        topic_id = fuzzer.process.broker.image.topics.partition("t", 0).topic_id
        wanted = ReplicaFetchPartition(topic_id=topic_id, leader_epoch=-1, last_epoch=-1)
        request = ReplicaFetchRequest(broker_id=handlers.BROKER, partitions=[wanted])
        assert fuzzer.ask(request).partitions[0].error_code == ErrorCode.UNKNOWN_LEADER_EPOCH
    finally:
        cluster.close()


@pytest.mark.parametrize("text", [f"{2**63} 0 -1", f"0 {10**30} -1", "-1 0 -1", "1 -5 -1", "1 2"])
def test_bounds_that_no_log_can_have_lose_nothing(store, text):
    store.stop()
    (store.log.path / "log.bounds").write_text(text)
    assert values(store.open()) == [b"a", b"b"]


@pytest.mark.parametrize("place", range(8))
def test_a_damaged_offset_is_named_as_damage(store, place):
    store.log.append(batch(bytes(5000)), 0, NOW)  # Enough to be summarised, and so not checked.
    store.stop()
    with segment_files(store.log)[0].open("r+b") as file:
        file.seek(len(batch(b"a")) + place)
        file.write(b"\x7f")
    with pytest.raises(CorruptBatchError, match=r"has a bad batch at byte 70\. Its offset"):
        values(store.open())


@pytest.mark.parametrize("blank", ["\x1a", "\xa0", "\x0c;\x0c", '"\xa0"'])
def test_a_row_of_invisible_cells_is_no_header(blank):
    parts = CsvReader(Options({}), None).read([f"{blank}\na,b\n1,2\n".encode()], 100)
    assert [value for part in parts for value in part.values] == [b'{"a":"1","b":"2"}']


@pytest.mark.parametrize(
    "record",
    [
        r'{"value": "\ud800"}',
        r'{"value": 1, "key": {"\ud800": 1}}',
        r'{"value": 1, "headers": {"\ud800": "v"}}',
        r'{"value": 1, "headers": [{"key": "\ud800", "value": "v"}]}',
    ],
)
def test_half_a_surrogate_pair_is_a_bad_line_wherever_it_is(record):
    with pytest.raises(BadLineError, match=r"Line 1: .* half of a surrogate pair"):
        list(JsonReader(Options({})).read([record.encode()], 100))
