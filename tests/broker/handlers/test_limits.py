"""Bad requests and stated limits: each costs only the client that is at fault."""

import contextlib
import random
import socket
import struct

import pytest
import zstandard
from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for
from tests.support.wire.batches import CODECS, HEADER, T0, altered, batch
from tests.support.wire.broker import LATEST, MB, Broker, fetch_fields, new_name, produce_fields
from tests.support.wire.link import encode_request, framed

METADATA = encode_request("metadata", 1, {"topics": []})
HEADER_ONLY = METADATA[:-4]
FLEXIBLE_HEADER = struct.pack(">hhihb", 3, 12, 0, -1, 0)
BAD_REQUESTS = {
    "negative size": struct.pack(">i", -1),
    "oversized": struct.pack(">i", 100 * MB + 1),
    "http": b"GET / HTTP/1.1\r\n\r\n",
    "tls": bytes.fromhex("160301020001"),
    "empty": framed(b""),
    "half a header": framed(METADATA[:6]),
    "no body": framed(HEADER_ONLY),
    "unknown api": framed(struct.pack(">h", 999) + METADATA[2:]),
    "negative api": framed(struct.pack(">h", -1) + METADATA[2:]),
    "controller api": framed(encode_request("vote", 0, {})),
    "version too new": framed(struct.pack(">hh", 3, 99) + METADATA[4:]),
    "negative version": framed(struct.pack(">hh", 3, -1) + METADATA[4:]),
    "client id past the end": framed(struct.pack(">hhih", 3, 1, 0, 5000)),
    "array past the end": framed(HEADER_ONLY + struct.pack(">i", 2**31 - 1)),
    "string past the end": framed(HEADER_ONLY + struct.pack(">ih", 1, 50) + b"short"),
    "null for a name": framed(HEADER_ONLY + struct.pack(">ih", 1, -1)),
    "endless varint": framed(FLEXIBLE_HEADER + b"\xff" * 64),
    "huge compact array": framed(FLEXIBLE_HEADER + b"\xff\xff\xff\xff\x07"),
}


def is_served(address):
    with Broker(address) as broker, contextlib.suppress(ConnectionError):
        return broker.call("api_versions", 0).error_code == ErrorCode.none
    return False


@pytest.mark.parametrize("fault", BAD_REQUESTS)
def test_a_bad_request_closes_only_its_own_connection(broker, other, fault):
    assert broker.addresses()
    other.socket.sendall(BAD_REQUESTS[fault])
    assert other.is_closed()
    assert broker.addresses()


def test_a_request_may_arrive_a_byte_at_a_time(broker, other):
    for byte in framed(METADATA):
        other.socket.sendall(bytes([byte]))
        assert broker.addresses()
    assert other.receive_frame().startswith(struct.pack(">ii", 0, 1))


def test_half_a_produce_request_writes_nothing(broker):
    topic = broker.create()
    request = framed(encode_request("produce", 9, produce_fields(topic, {0: batch(b"a")})))
    with Broker(broker.address) as leaver:
        leaver.socket.sendall(request[:-1])
        leaver.socket.shutdown(socket.SHUT_WR)
        assert leaver.is_closed()
    assert broker.values(topic) == []


def test_unknown_tagged_fields_are_skipped(broker):
    request = encode_request("metadata", 12, {"topics": []})
    one_tag_numbered_99 = b"\x01\x63\x03abc"
    broker.socket.sendall(framed(request[:-1] + one_tag_numbered_99))
    assert broker.receive_frame().startswith(struct.pack(">i", 0))


def test_damaged_requests_are_answered_or_refused_and_hurt_nothing(new_cluster):
    """The cluster's fixture also fails the test if the broker logs a traceback."""
    rng, address = random.Random(1), new_cluster().bootstrap
    with Broker(address) as broker:
        topic, untouched = broker.create(name="damaged"), broker.create()
        broker.append(untouched, batch(b"kept"))
        offsets = [{"name": topic.name, "partitions": [{"timestamp": T0}]}]
        samples = {
            "produce": produce_fields(topic, {0: batch(b"a")}),
            "fetch": fetch_fields(topic, {0: 0}, min_bytes=0),
            "list_offsets": {"replica_id": -1, "topics": offsets},
            "metadata": {"topics": [{"name": topic.name}]},
            "describe_configs": {"resources": [{"resource_type": 2, "resource_name": topic.name}]},
        }
        for _ in range(1000):
            api = rng.choice(list(samples))
            request = bytearray(encode_request(api, rng.choice(broker.versions(api)), samples[api]))
            for _ in range(rng.randint(1, 3)):
                request[rng.randrange(8, len(request))] = rng.choice([0, 1, 0x7F, 0x80, 0xFF])
            with Broker(address) as client:
                client.socket.sendall(framed(bytes(request)))
                client.is_silent(0.05)  # The damage may have asked for a long wait, or no reply.
        assert broker.values(untouched) == [b"kept"]


def test_the_request_size_limit_is_exact(new_cluster):
    address = new_cluster(settings={"socket.request.max.bytes": 20_000}).bootstrap
    spare = 20_000 - len(encode_request("metadata", 1, {"topics": []}, client_id=""))
    with Broker(address, client_id="x" * spare) as fitting, Broker(address) as oversized:
        oversized.socket.sendall(struct.pack(">i", 20_001))
        assert oversized.is_closed()
        assert fitting.call("metadata", 1, topics=[]).brokers


def test_connections_past_the_limit_are_closed_until_one_ends(new_cluster):
    address = new_cluster(settings={"max.connections": 10}).bootstrap
    with contextlib.ExitStack() as stack:
        admitted = []
        with pytest.raises(ConnectionError):
            for _ in range(11):
                link = stack.enter_context(Broker(address))
                link.call("api_versions", 0)
                admitted.append(link)
        assert len(admitted) == 10
        assert all(link.call("metadata", 1, topics=[]).brokers for link in admitted)
        admitted[0].socket.close()
        wait_for(lambda: is_served(address))


def test_partitions_past_the_limit_are_refused_with_its_name(new_cluster):
    with Broker(new_cluster(settings={"kcli.max.partitions": 10}).bootstrap) as broker:
        topic = broker.create(9)
        for refused in (
            broker.try_create(new_name(), num_partitions=2),
            broker.try_create(new_name(), num_partitions=2**31 - 1),
            broker.grow(topic.name, 11),
            broker.grow(topic.name, 2**31 - 1),
        ):
            assert refused.error_code != ErrorCode.none
            assert "kcli.max.partitions" in refused.error_message
        broker.create(1)
        assert broker.describe(new_name(), create=True).error_code != ErrorCode.none
        broker.delete(topic.name)
        broker.create(9)


@pytest.fixture(scope="module")
def bomb():
    """A zstd batch of some 30 KB, whose one record has a value of 1 GB."""
    value_size, record_size = b"\x80\x80\x80\x80\x08", b"\x96\x80\x80\x80\x08"
    packer = zstandard.ZstdCompressor(level=1).compressobj()
    pieces = [record_size + b"\0\0\0\x02k" + value_size, *[bytes(MB)] * 1024, b"\0"]
    body = b"".join(map(packer.compress, pieces)) + packer.flush()
    return altered(batch(b"a"), body=body, attributes=CODECS.index("zstd"))


@pytest.mark.parametrize(
    ("configs", "header"),
    [
        ({"cleanup.policy": "compact"}, {}),
        ({"compression.type": "gzip"}, {}),
        ({}, {"max_timestamp": -1}),
    ],
    ids=["compacted", "recompressed", "no max timestamp"],
)
def test_a_batch_that_must_be_walked_is_refused_if_it_cannot_be(kcli, bomb, configs, header):
    topic, sound = kcli.create(configs=configs), batch(b"a" * 200, key=b"k", codec="lz4")
    refusals = (ErrorCode.message_too_large, ErrorCode.invalid_record, ErrorCode.corrupt_message)
    for bad in (
        bomb,
        altered(sound, body=b"not lz4"),
        altered(sound, body=sound[HEADER.size : -10]),
        altered(sound, body=b"\x7f" * 20, attributes=0),
    ):
        result = kcli.produce(topic, altered(bad, **header))
        assert result.error_code in refusals
        assert result.error_message
    assert kcli.append(topic, sound) == 0


def test_a_time_lookup_in_a_stored_bomb_is_an_error_and_no_more(kcli, bomb):
    topic = kcli.create()
    kcli.append(topic, bomb)  # An ordinary topic does not look inside a batch.
    assert kcli.list_offset(topic, T0).error_code != ErrorCode.none
    assert kcli.list_offset(topic, LATEST).offset == 1
