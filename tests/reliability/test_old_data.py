"""Data of each format, by write_data.py. Every later release must pass this as it stands."""

import tarfile
import time
from pathlib import Path

import pytest
from kio.schema.errors import ErrorCode

from kcli_storage.directory.identity import FORMAT_VERSION, read_identity
from tests.broker.cleaning.support import EAGER, start_of
from tests.broker.groups.consumers import Consumer, describe, partitions_in
from tests.broker.groups.members import Group, subscription
from tests.broker.requests.test_quotas import described
from tests.broker.transactions.support import Session, read_committed, stable_offset
from tests.support.tools import wait_for
from tests.support.wire.batches import CODECS, batch, header_of, records, split
from tests.support.wire.broker import LATEST, Broker, Topic

OK = ErrorCode.none
ARCHIVES = Path(__file__).parent / "data"
WRITTEN_MS = 4_102_444_800_000
# Cleaning is prompt, so that it would show at once if it took anything for expired.
SETTINGS = EAGER | {
    "offsets.retention.check.interval.ms": 50,
    "group.consumer.session.timeout.ms": 600_000,
}


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), ids="format-{}".format)
def data(request, tmp_path):
    with tarfile.open(ARCHIVES / f"format-{request.param}.tar.gz") as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(tmp_path)
    return tmp_path / "data"


def find(broker, name):
    return Topic(name, broker.describe(name).topic_id)


def group_named(broker, name):
    group = Group(name, lambda: broker.coordinator(name))
    wait_for(lambda: group.fetch().error_code == OK)
    return group


def stored(broker, topic, offset=0):
    found = []
    while more := records(broker.fetch(topic, offset).records):
        found += more
        offset = more[-1].offset + 1
    return found


def check_metadata(broker):
    topics = broker.call("metadata", topics=None).topics
    assert {each.name: len(each.partitions) for each in topics} == {
        "orders": 3,
        "table": 1,
        "ledger": 1,
        "__consumer_offsets": 2,
        "__transaction_state": 2,
    }
    assert broker.topic_config(find(broker, "table"), "cleanup.policy") == "compact"
    assert broker.topic_config(find(broker, "orders"), "index.interval.bytes") == "200"
    assert broker.topic_config(find(broker, "orders"), "max.message.bytes") == "2000000"
    assert described(broker) == {"slow": {"producer_byte_rate": 1024}}


def check_orders(broker, orders):
    assert start_of(broker, orders) == 15
    assert [
        (r.offset, r.timestamp, r.key, r.value, r.headers) for r in stored(broker, orders, 15)
    ] == [
        (number, WRITTEN_MS + number, b"k", b"%d" % number, [("h", b"v")])
        for number in range(15, 40)
    ]
    assert broker.list_offset(orders, WRITTEN_MS + 33).offset == 33
    batches = split(broker.fetch(orders, 0, 1).records)
    assert [(header_of(each).codec, records(each)[0].value) for each in batches] == [
        (codec, codec.encode() * 50) for codec in CODECS
    ]
    retried = broker.fetch(orders, 0, 2).records
    assert (
        broker.alter_config(orders, "message.timestamp.after.max.ms", str(2**62)).error_code == OK
    )
    assert broker.append(orders, retried, 2) == 0
    assert broker.values(orders, 2) == [b"once"]


def check_table(broker, table):
    found = [(each.offset, each.key, each.value) for each in stored(broker, table)]
    assert found == [(2, b"c", b"1"), (3, b"a", b"2"), (4, b"b", None)]
    assert broker.append(table, batch(b"2", key=b"c")) == 5
    assert broker.alter_config(table, "internal.segment.bytes", "100").error_code == OK
    broker.append(table, batch(b"1", key=b"d"))
    wait_for(lambda: [each.offset for each in stored(broker, table)] == [3, 4, 5, 6])


def check_groups(broker, orders):
    classic = group_named(broker, "classic")
    assert (classic.state(), classic.offsets()) == ("Stable", {("orders", 0): 20})
    saved = broker.committed("classic", orders)
    assert (saved.metadata, saved.committed_leader_epoch) == ("note", 0)
    (listed,) = classic.describe().members
    assert listed.member_metadata == subscription("orders")
    assert listed.member_assignment == listed.member_id.encode()
    member = classic.member(instance="static")
    member.id, member.generation = listed.member_id, 1
    assert member.heartbeat() == OK

    modern = group_named(broker, "modern")
    assert modern.offsets() == {("orders", 0): 21, ("orders", 1): 2}
    (listed,) = describe(modern).members
    consumer = Consumer(modern, orders, id="member")
    consumer.epoch, consumer.owned = listed.member_epoch, partitions_in(listed.assignment)
    assert consumer.indexes(orders) == [0, 1, 2]
    consumer.beat()
    assert (consumer.epoch, consumer.indexes(orders)) == (listed.member_epoch, [0, 1, 2])


def check_transactions(broker, ledger):
    assert Session(broker, "ended").describe().transaction_state == "CompleteAbort"
    session, group = Session(broker, "open"), group_named(broker, "empty")
    state = session.describe()
    assert state.transaction_state == "Ongoing"
    assert (stable_offset(broker, ledger), read_committed(broker, ledger)) == (4, [b"committed"])
    assert group.offsets() == {("orders", 0): 22}
    session.become(state)
    session.end(commit=True)
    assert read_committed(broker, ledger) == [b"committed", b"open", b"behind"]
    assert group.offsets() == {("orders", 0): 30}


@pytest.mark.parametrize("has_caches", [True, False], ids=["as-written", "crashed-without-caches"])
def test_it_opens_whole_and_work_goes_on(new_cluster, data, has_caches):
    for pattern in () if has_caches else (".clean-stop", "*/*index", "*/*.summary"):
        for path in data.glob(pattern):
            path.unlink()
    cluster = new_cluster(settings=SETTINGS | {"log.dirs": data})
    with Broker(cluster.bootstrap) as broker:
        check_metadata(broker)
        check_orders(broker, find(broker, "orders"))
        check_table(broker, find(broker, "table"))
        check_groups(broker, find(broker, "orders"))
        check_transactions(broker, find(broker, "ledger"))
    assert "ERROR" not in cluster.logs()
    assert [*data.glob("*-stray"), *data.glob("*/*.damaged")] == []
    assert read_identity(data).version == FORMAT_VERSION
    cluster.stop()
    cluster.start()
    with Broker(cluster.bootstrap) as broker:
        assert [each.offset for each in stored(broker, find(broker, "orders"), 15)] == [
            *range(15, 40)
        ]
    assert "damaged" not in cluster.logs()


@pytest.mark.slow
def test_its_deadlines_pass_when_their_time_comes(new_cluster, data, clock):
    clock.set(f"{WRITTEN_MS // 1000 - int(time.time()) + 30 * 86_400:+}")
    cluster = new_cluster(settings=SETTINGS | {"log.dirs": data}, program=clock.program)
    with Broker(cluster.bootstrap) as broker:
        orders, table = find(broker, "orders"), find(broker, "table")
        wait_for(lambda: Session(broker, "open").describe().transaction_state == "CompleteAbort")
        wait_for(
            lambda: start_of(broker, orders) == broker.list_offset(orders, LATEST).offset == 40
        )
        wait_for(lambda: broker.values(table) == [b"1", b"2"])
        empty = group_named(broker, "empty")
        wait_for(lambda: empty.offsets() == {})
