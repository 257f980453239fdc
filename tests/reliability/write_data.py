"""Writes a data directory for test_old_data.py: python -m tests.reliability.write_data NEW.tar.gz

The node's clock is set to the year 2100, so that no deadline in the data has passed when a later
release opens it. An archive that is committed is never written again.
"""

import sys
import tarfile
import tempfile
import time
from pathlib import Path

from kio.schema.errors import ErrorCode

from tests.broker.cleaning.support import EAGER, PROMPTLY_COMPACTED, delete_records, start_of
from tests.broker.groups.consumers import Consumer
from tests.broker.groups.members import Group, subscription
from tests.broker.requests.test_quotas import alter
from tests.broker.transactions.support import TRANSACTIONAL, Session
from tests.reliability.false_clock import FalseClock
from tests.support.clusters import Cluster
from tests.support.tools import run, wait_for
from tests.support.wire.batches import CODECS, altered, batch
from tests.support.wire.broker import Broker

OK = ErrorCode.none
WRITTEN_MS = 4_102_444_800_000
SETTINGS = EAGER | {
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 2,
    "metadata.log.max.record.bytes.between.snapshots": 1000,
}
OF_THIS_MACHINE = (".boot-id", ".lock")


def dated(*values, **options):
    return batch(*values, timestamps=[WRITTEN_MS] * len(values), **options)


class DatedSession(Session):
    def batch(self, *values, sequence=0):
        data = dated(*values, producer=(self.id, self.epoch, sequence))
        return altered(data, attributes=TRANSACTIONAL)


def write_orders(broker):
    """Sealed segments with indexes, a start inside one, each codec and an idempotent producer."""
    configs = {"internal.segment.bytes": 1000, "index.interval.bytes": 200}
    orders = broker.create(3, name="orders", configs=configs)
    for number in range(40):
        data = batch(
            b"%d" % number, key=b"k", headers=[("h", b"v")], timestamps=[WRITTEN_MS + number]
        )
        broker.append(orders, data)
    assert delete_records(broker, "orders", 15) == (OK, 15)
    wait_for(lambda: start_of(broker, orders) == 15)
    for codec in CODECS:
        broker.append(orders, dated(codec.encode() * 50, codec=codec), 1)
    broker.append(orders, dated(b"once", producer=(broker.new_producer_id(), 0, 0)), 2)
    return orders


def write_table(broker):
    table = broker.create(name="table", configs=PROMPTLY_COMPACTED)
    for key, value in [(b"a", b"1"), (b"b", b"1"), (b"c", b"1"), (b"a", b"2"), (b"b", None)]:
        broker.append(table, dated(value, key=key))
    wait_for(lambda: broker.values(table) == [b"1", b"2", None])


def write_groups(broker, orders):
    classic, modern, empty = (
        Group(name, lambda name=name: broker.coordinator(name))
        for name in ("classic", "modern", "empty")
    )
    wait_for(lambda: all(group.fetch().error_code == OK for group in (classic, modern, empty)))
    protocols = {"range": subscription("orders")}
    (member,) = classic.stable(1, instance="static", session=1800, protocols=protocols)
    assert member.commit(orders, 20, metadata="note", epoch=0) == OK
    consumer = Consumer(modern, orders, id="member")
    wait_for(lambda: consumer.beat() and len(consumer.owned) == 3)
    identity = {"member_id": "member", "generation_id_or_member_epoch": consumer.epoch}
    assert modern.commit(orders, {0: 21, 1: 2}, **identity) == [OK, OK]
    assert empty.commit(orders, {0: 22}) == [OK]


def write_transactions(broker, orders):
    ledger = broker.create(name="ledger", configs={"internal.segment.bytes": 100})
    ended = DatedSession(broker, "ended", v2=True).init(timeout=900)
    for value, commit in [(b"committed", True), (b"aborted", False)]:
        ended.write(ledger, value)
        ended.end(commit)
    still_open = DatedSession(broker, "open").init(timeout=900)
    still_open.write(ledger, b"open")
    assert still_open.add_offsets("empty") == OK
    assert still_open.try_commit_offset("empty", orders, 30) == OK
    broker.append(ledger, dated(b"behind"))


def write_metadata(broker):
    """These come last, so that the metadata log has entries after its snapshot."""
    broker.create(name="deleted")
    assert broker.delete("deleted").error_code == OK
    assert alter(broker, "slow", {"producer_byte_rate": 1024}).error_code == OK
    default = ["--entity-type", "brokers", "--entity-default"]
    change = ["--alter", "--add-config", "message.max.bytes=2000000"]
    run("kafka-configs", "--bootstrap-server", broker.address, *default, *change)


def anonymous(member):
    if Path(member.name).name in OF_THIS_MACHINE:
        return None
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mtime = WRITTEN_MS // 1000
    return member


def write(folder, archive):
    clock = FalseClock(folder)
    clock.set(f"{WRITTEN_MS // 1000 - int(time.time()):+}")
    cluster = Cluster(folder / "cluster", settings=SETTINGS, program=clock.program)
    try:
        with Broker(cluster.bootstrap) as broker:
            orders = write_orders(broker)
            write_table(broker)
            write_groups(broker, orders)
            write_transactions(broker, orders)
            write_metadata(broker)
        cluster.stop()
    finally:
        cluster.close()
        clock.close()
    with tarfile.open(archive, "x:gz") as tar:
        tar.add(cluster.folder / "data-1", "data", filter=anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch), sys.argv[1])
