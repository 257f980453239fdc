import io
import json

import fastavro

from tests.commands.console.support import Console, contents, fill_awkwardly, reader
from tests.support.tools import run, wait_for

SCHEMA = {
    "type": "record",
    "name": "User",
    "fields": [{"name": "id", "type": "long"}, {"name": "name", "type": ["null", "string"]}],
}


def test_what_the_consumer_prints_loads_as_the_same_records(peers, topic):
    expected = fill_awkwardly(peers, topic)
    flags = ("--exit-at-end", "--isolation-level", "read_committed", "--output", "json")
    dump = Console(peers.address, topic).consume(*flags).stdout
    peers.create(f"{topic}-produced", 3)  # Its keys were placed by hand.
    Console(peers.address, f"{topic}-produced").produce(dump, "--input", "json")
    assert contents(peers, f"{topic}-produced") == expected
    flags = ("--bootstrap-server", peers.address, "--topic", f"{topic}-loaded")
    run("kcli", "load", *flags, input=dump, text=False)
    assert contents(peers, f"{topic}-loaded") == expected


def test_only_a_topic_that_the_load_made_is_grown(console, ours, topic):
    producer = console.start("producer", "--input", "json", "--output", "json")
    producer.stdin.write(b'{"partition": 0, "value": "a"}\n')
    wait_for(lambda: ours.leaders(topic))
    assert json.loads(producer.communicate(b'{"partition": 2, "value": "b"}\n')[0])["failed"] == 0
    assert [(m.partition(), m.value()) for m in ours.read(topic)] == [(0, b"a"), (2, b"b")]
    far = b'{"partition": 3, "value": "c"}\n'
    assert b"ignore.partition" in console.produce(far, "--input", "json", status=1).stderr
    console.produce(far, "--input", "json", *reader("ignore.partition=true"))
    assert sorted(ours.values(topic)) == [b"a", b"b", b"c"]


def test_a_bad_line_ends_the_load_after_the_lines_before_it(console, ours, topic):
    data = b'{"value": "a", "timestamp": 1}\n\n{"value": oops}\n{"value": "b"}\n'
    assert b"Line 3: it is not JSON" in console.produce(data, "--input", "json", status=1).stderr
    assert ours.values(topic) == [b"a"]


def test_short_flags(console, ours, topic):
    ours.create(topic, 3)
    flags = ("--key-separator", ":", "--partition", 2, "--header", "a=1", "--header", "b=x=y")
    console.produce(b"k:v:w\n", *flags)
    ((partition, _, key, value, headers),) = contents(ours, topic)
    assert (partition, key, value, headers) == (2, b"k", b"v:w", [("a", b"1"), ("b", b"x=y")])


def test_csv_becomes_avro_and_is_read_with_or_without_a_prefix(console, ours, topic, tmp_path):
    schema = tmp_path / "user.avsc"
    schema.write_text(json.dumps(SCHEMA))
    flags = ("--value-schema", schema)
    console.produce(b"id;name\r\n7;Zo\xc3\xab\r\n", "--input", "csv", "--key-field", "id", *flags)
    console.produce(b'{"id": 0}\n', *flags, *reader("value.schema.id=258"))
    bare, prefixed = ours.values(topic)
    assert fastavro.schemaless_reader(io.BytesIO(bare), SCHEMA) == {"id": 7, "name": "Zoë"}
    assert prefixed == b"\x00\x00\x00\x01\x02\x00\x00"
    printed = console.consume("--exit-at-end", "--print-key", *flags).stdout.decode()
    assert printed == '7\t{"id":7,"name":"Zoë"}\nnull\t{"id":0,"name":null}\n'
    dump = console.consume("--exit-at-end", "--output", "json", "--grep", "Zoë", *flags).stdout
    assert json.loads(dump)["value"] == {"id": 7, "name": "Zoë"}
    console.produce(dump, "--input", "json", *flags)
    assert ours.values(topic)[2] == bare
