"""A raw socket that speaks Kafka's protocol through kio, and shares no code with kcli."""

import collections
import functools
import itertools
import select
import socket
import struct

from kio.index import load_entity_schema
from kio.schema.index import api_key_map, schema_name_map
from kio.static.constants import EntityType

from tests.support.wire.entities import build, read, write

API_KEYS = {name: key for key, name in api_key_map.items()}
PATIENCE_S = 60


def framed(payload):
    return struct.pack(">i", len(payload)) + payload


def encode_request(api, version, fields, *, correlation_id=0, client_id="wire"):
    schema = load_entity_schema(api, version, EntityType.request)
    header = {
        "request_api_key": API_KEYS[api],
        "request_api_version": version,
        "correlation_id": correlation_id,
        "client_id": client_id,
    }
    return write(build(schema.__header_schema__, header), build(schema, fields))


def decode_response(api, version, payload):
    schema = load_entity_schema(api, version, EntityType.response)
    return read(payload, schema.__header_schema__, schema)


class Link:
    """APIs and fields have kio's names. Durations are in seconds."""

    def __init__(self, address, *, client_id="wire"):
        self.address, self.client_id = address, client_id
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), timeout=PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.correlation_ids = itertools.count(1)
        self.awaited = collections.deque()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    @functools.cached_property
    def advertised(self):
        """The range of versions for each API key."""
        with Link(self.address) as other:
            listed = other.call("api_versions", 0).api_keys
        return {api.api_key: range(api.min_version, api.max_version + 1) for api in listed}

    def versions(self, api):
        """The versions that the broker advertises and kio knows."""
        return [v for v in self.advertised.get(API_KEYS[api], ()) if v in schema_name_map[api]]

    def send(self, api, version=None, **fields):
        version = self.versions(api)[-1] if version is None else version
        number = next(self.correlation_ids)
        payload = encode_request(
            api, version, fields, correlation_id=number, client_id=self.client_id
        )
        self.socket.sendall(framed(payload))
        if fields.get("acks") != 0:
            self.awaited.append((api, version, number))

    def receive(self):
        """Read the reply to the oldest request that has none yet."""
        api, version, number = self.awaited.popleft()
        header, response = decode_response(api, version, self.receive_frame())
        assert header.correlation_id == number
        return response

    def call(self, api, version=None, **fields):
        self.send(api, version, **fields)
        return self.receive()

    def receive_frame(self):
        return self.receive_exactly(*struct.unpack(">i", self.receive_exactly(4)))

    def receive_exactly(self, size):
        data = bytearray()
        while len(data) < size:
            if not (piece := self.socket.recv(size - len(data))):
                raise ConnectionResetError("the broker closed the connection")
            data += piece
        return bytes(data)

    def is_silent(self, seconds=0.2):
        return not select.select([self.socket], [], [], seconds)[0]

    def is_closed(self):
        """Wait for the broker's next move, and say whether it was to hang up."""
        try:
            return self.socket.recv(1) == b""
        except ConnectionResetError:
            return True
