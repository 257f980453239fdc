"""Run the tools that move records."""

import json

from kcli import Admin
from kcli.client.producer.partitioner import partition_for
from tests.support.tools import run

IN_2020 = 1_577_836_800_000


def tool(name, peers, *flags, input=None, status=0):
    return run(
        "kcli", name, "--bootstrap-server", peers.address, *flags, input=input, status=status
    )


def copy_tool(peers, topic, to_topic, *flags, status=0):
    sides = ("--from", peers.address, "--to", peers.address)
    return run(
        "kcli", "copy", *sides, "--topic", topic, "--to-topic", to_topic, *flags, status=status
    )


def own_settings(peers, topic):
    with Admin({"bootstrap.servers": peers.address}) as admin:
        found = admin.configs.describe("topic", [topic])[topic]
    return {name: config.value for name, config in found.items() if config.is_own}


def json_lines(documents):
    return "".join(f"{json.dumps(document)}\n" for document in documents)


def keyed_records(partitions, used, place=partition_for):
    """Records of a topic whose partitions from `used` on are empty, as the consumer prints them."""
    homes = {f"key-{n}": place(b"key-%d" % n, partitions) for n in range(60)}
    records = [{"key": k, "value": "v", "partition": p} for k, p in homes.items() if p < used]
    return sorted(records, key=lambda record: record["partition"])
