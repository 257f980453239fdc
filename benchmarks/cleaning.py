"""Compact a large log on one kcli broker, and print its peak memory and its slowest request."""

# mypy: allow-untyped-calls

import os
import platform
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.systems import BenchmarkError, Cluster, System, new_cluster
from kcli_storage.records.codec import Record, encode_batch
from tests.support.wire.batches import batch
from tests.support.wire.broker import Broker, Topic

RECORD_BYTES = 100
BATCH_RECORDS = 1000
PROBE_PAUSE_S = 0.002
LOOK_EVERY_S = 0.5
QUIET_S = 20
TIMEOUT_S = 1800
TARGET_MS = 50


class Wait(NamedTuple):
    total_ms: float
    queued_ms: float


def fill(broker: Broker, topic: Topic, records: int, keys: int) -> None:
    value, now_ms = bytes(RECORD_BYTES - 20), int(time.time() * 1000)
    for first in range(0, records, BATCH_RECORDS):
        numbers = range(first, first + BATCH_RECORDS)
        data = encode_batch([Record(0, now_ms, b"%010d" % (n % keys), value) for n in numbers])
        broker.append(topic, data)


def queued_ms(cluster: Cluster) -> float:
    """How long this process and the broker's event loop have waited for a core."""
    paths = [Path(f"/proc/{pid}/schedstat") for pid in ("self", *cluster.pids.values())]
    return sum(int(path.read_text().split()[1]) for path in paths) / 1e6


def probe(cluster: Cluster, broker: Broker, topic: Topic, duration_s: float) -> list[Wait]:
    """Time one small write after another."""
    data, waits, end = batch(b"probe"), [], time.perf_counter() + duration_s
    while time.perf_counter() < end:
        queued, began = queued_ms(cluster), time.perf_counter()
        broker.append(topic, data)
        waits.append(Wait((time.perf_counter() - began) * 1000, queued_ms(cluster) - queued))
        time.sleep(PROBE_PAUSE_S)
    return waits


def peak_mb(cluster: Cluster) -> float:
    (pid,) = cluster.pids.values()
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def shown(waits: list[Wait]) -> str:
    ranked = sorted(wait.total_ms for wait in waits)
    unshared = max(wait.total_ms - wait.queued_ms for wait in waits)
    median, rare = ranked[len(ranked) // 2], ranked[len(ranked) * 999 // 1000]
    return (
        f"median {median:.1f} ms, 99.9% {rare:.1f} ms, slowest {ranked[-1]:.0f} ms "
        f"({unshared:.0f} ms without waits for a core); "
        f"{sum(each > TARGET_MS for each in ranked)} of {len(ranked):,} over {TARGET_MS} ms"
    )


def measure(cluster: Cluster, folder: Path, records: int, keys: int) -> None:
    with Broker(cluster.bootstrap) as broker:
        topic, probed = broker.create(), broker.create()
        fill(broker, topic, records, keys)
        os.sync()
        click.echo(f"requests before:  {shown(probe(cluster, broker, probed, QUIET_S))}")
        broker.alter_config(topic, "max.compaction.lag.ms", "1")
        broker.alter_config(topic, "cleanup.policy", "compact")
        cpu_s, deadline, waits = cluster.cpu_s(), time.monotonic() + TIMEOUT_S, []
        report = rf"below offset {records}, from (\d+) to (\d+) bytes, in (\d+) ms"
        while not (done := re.search(report, "".join(map(Path.read_text, folder.glob("*.log"))))):
            if time.monotonic() > deadline:
                raise BenchmarkError("compaction did not end")
            waits += probe(cluster, broker, probed, LOOK_EVERY_S)
    before, after, elapsed_ms = map(int, done.groups())
    if abs(after / before - keys / records) > 0.01:
        raise BenchmarkError(f"compaction left {after} of {before} bytes")
    click.echo(f"requests during:  {shown(waits)}")
    click.echo(f"compaction:       {before / 1e6:,.0f} MB to {after / 1e6:,.0f} MB")
    click.echo(f"time:             {elapsed_ms / 1000:.0f} s, CPU {cluster.cpu_s() - cpu_s:.0f} s")
    click.echo(f"broker's peak RSS: {peak_mb(cluster):.0f} MB")


@click.command()
@click.option("--records", type=click.IntRange(1), default=10_000_000, show_default=True)
@click.option("--keys", type=click.IntRange(1), default=9_000_000, show_default=True)
def main(records: int, keys: int) -> None:
    """Compact records of about 100 bytes while a client writes to another topic."""
    if platform.system() != "Linux":
        raise click.ClickException("the benchmarks read /proc, so they need Linux")
    records += -records % BATCH_RECORDS
    tools = Path(sys.executable).parent
    kcli = System("kcli", (tools / "kcli",), tools)
    with tempfile.TemporaryDirectory(prefix="kcli-bench-") as name:
        folder = Path(name) / "cluster"
        try:
            with new_cluster(kcli, folder, 1) as cluster:
                measure(cluster, folder, records, min(keys, records))
        except BenchmarkError as error:
            raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.cleaning")
