"""Keys land where an application on librdkafka puts them."""

import random
from collections import defaultdict

import pytest

from kcli import ConfigError, Producer
from tests.support.tools import require, run

KEYS = [random.Random(size).randbytes(size) for size in range(1, 60)]
# The keys that each partitioner does not hash.
SPREAD = {
    None: {None, b""},
    "consistent_random": {None, b""},
    "consistent": set(),
    "murmur2_random": {None},
    "murmur2": set(),
    "fnv1a_random": {None},
    "fnv1a": set(),
    "random": {None, b"", *KEYS},
}


def homes(peers, topic):
    """By who sent it and by key, the partitions that have such a record."""
    found = defaultdict(lambda: defaultdict(set))
    for message in peers.read(topic):
        found[message.value().strip().decode()][message.key()].add(message.partition())
    return found


@pytest.mark.parametrize("name", SPREAD)
def test_keys_go_where_confluent_kafka_puts_them(ours, topic, name):
    ours.create(topic, 7)
    keys = [*KEYS, *[None, b""] * 20]
    named = {"partitioner": name} if name else {}
    theirs = ours.producer(**named, **{"sticky.partitioning.linger.ms": 0})
    for key in keys:
        theirs.produce(topic, b"theirs", key=key)
    assert theirs.flush(60) == 0
    properties = named or {"partitioner.class": "consistent_random"}
    with ours.our_producer(**properties, **{"batch.size": 1}) as producer:
        producer.send_many(topic, [b"many"] * len(keys), keys=keys)
        for key in keys:
            producer.send(topic, b"one", key=key)
    found = homes(ours, topic)
    for way in ("many", "one"):
        for key in set(keys) - SPREAD[name]:
            assert found[way][key] == found["theirs"][key], key
    for way in found:
        assert {key for key in (None, b"") if len(found[way][key]) > 1} == SPREAD[name] - {*KEYS}


def test_the_console_producer_agrees_with_kcat_given_its_file(ours, topic, tmp_path):
    require("kcat")
    ours.create(topic, 7)
    file = tmp_path / "app.properties"
    file.write_text(f"bootstrap.servers={ours.address}\npartitioner=consistent_random\n")
    keys = [f"kéy-{number}" for number in range(40)]
    tool = ("kafka-console-producer", "--topic", topic, "--key-separator", ":")
    commands = {
        "kcat": ("kcat", "-P", "-b", ours.address, "-t", topic, "-K", ":"),
        "file": (*tool, "--command-config", file),
        "flag": (
            *tool,
            "--bootstrap-server",
            ours.address,
            "--command-property",
            "partitioner=consistent_random",
        ),
    }
    for name, command in commands.items():
        assert not run(*command, input="".join(f"{key}:{name}\n" for key in keys)).stderr
    found = homes(ours, topic)
    assert found["file"] == found["flag"] == found["kcat"] and len(found["kcat"]) == 40
    assert topic in run("kafka-topics", "--list", "--command-config", file).stdout


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ({"partitioner": "crc"}, "consistent_random"),
        (
            {"partitioner": "consistent", "partitioner.class": "murmur2"},
            "place records differently",
        ),
    ],
)
def test_a_doubtful_partitioner_is_refused(properties, words):
    with pytest.raises(ConfigError, match=words):
        Producer(properties)
