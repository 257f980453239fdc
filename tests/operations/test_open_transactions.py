import json
import subprocess

import pytest

from kcli.client.copying import Copy, IncompleteCopyError
from kcli.client.offset_ranges import OffsetLookup
from kcli.operations.transfer.dump import DumpFilter, dump
from tests.support.tools import environment


@pytest.fixture
def transaction(peers, topic):
    """A producer whose open transaction lies between two plain records."""
    peers.create(topic)
    peers.write(topic, [b"before"])
    producer = peers.producer(**{"transactional.id": f"{topic}-payments"})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, b"within")
    assert producer.flush(60) == 0
    peers.write(topic, [b"after"])
    return producer


def test_the_tools_fail_and_name_the_transaction(peers, topic, transaction):
    side = {"bootstrap.servers": peers.address}
    copying = ["copy", "--from", peers.address, "--to", peers.address, "--to-topic", f"{topic}-2"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    processes = [
        subprocess.Popen(["kcli", *words, "--topic", topic], env=environment(), **streams)
        for words in ([*copying, "--output", "json"], ["dump", "--bootstrap-server", peers.address])
    ]
    with pytest.raises(IncompleteCopyError), Copy(side, side) as copy:
        copy.topic(topic, to_topic=f"{topic}-3")
    (report, _), (data, _) = outputs = [process.communicate(timeout=90) for process in processes]
    for process, (_, errors) in zip(processes, outputs, strict=True):
        assert process.returncode == 1
        assert f"'{topic}-payments' of producer" in errors
        assert f"at offset 1 of {topic}-0" in errors
    assert (json.loads(report)[0]["complete"], data) == (False, "")
    transaction.commit_transaction(60)
    with Copy(side, side) as copy:
        assert copy.topic(topic, to_topic=f"{topic}-2").complete
    assert peers.values(f"{topic}-2") == [b"before", b"within", b"after"]


def test_a_transaction_that_ends_soon_is_waited_for(peers, topic, transaction, monkeypatch):
    look_up, seen = OffsetLookup.ends, []

    def ends(*arguments):
        found = look_up(*arguments)
        seen.extend(found.values())
        if seen[-1] == 1 and seen.count(1) == 1:
            transaction.abort_transaction(60)
        return found

    monkeypatch.setattr(OffsetLookup, "ends", ends)
    lines = []
    dump({"bootstrap.servers": peers.address}, [topic], lines.append, wanted=DumpFilter())
    assert [json.loads(line)["value"] for line in lines[2:-1]] == ["before", "after"]
