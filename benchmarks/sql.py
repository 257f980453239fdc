"""A GROUP BY with `kcli sql`, from start to exit, on both engines: `python -m benchmarks.sql`."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import click

from kcli import Admin, Producer
from kcli.testing import KafkaCluster

PARTITIONS = 6
LINE = b'{"id":%d,"customer":"c%d","amount":%d.25,"at":"2030-01-01T00:00:%02dZ"}'
QUERY = "SELECT customer, sum(amount) AS total FROM {} GROUP BY 1"


class Run(NamedTuple):
    seconds: float
    megabytes: float


def fill(bootstrap: str, topic: str, count: int) -> dict[str, float]:
    """Returns the right answer."""
    totals: dict[str, float] = defaultdict(float)
    properties = {"bootstrap.servers": bootstrap, "batch.size": 500_000, "linger.ms": 100}
    with Admin({"bootstrap.servers": bootstrap}) as admin, Producer(properties) as producer:
        admin.topics.create(topic, partitions=PARTITIONS)
        for n in range(count):
            producer.send(topic, LINE % (n, n % 1000, n % 90, n % 60), partition=n % PARTITIONS)
            totals[f"c{n % 1000}"] += n % 90 + 0.25
    return totals


def run(bootstrap: str, topic: str, engine: str, totals: dict[str, float]) -> Run:
    command = [str(Path(sys.executable).with_name("kcli")), "sql", QUERY.format(topic)]
    flags = ["--bootstrap-server", bootstrap, "--engine", engine, "--output", "json"]
    began = time.perf_counter()
    with subprocess.Popen([*command, *flags], stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status or {row["customer"]: row["total"] for row in json.loads(output)} != totals:
        raise click.ClickException(f"the answer over {topic} is wrong with --engine {engine}")
    return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def compare(bootstrap: str, count: int, runs: int) -> tuple[Run, float]:
    """Returns the default engine's figures, and how many times longer Spark takes."""
    totals = fill(bootstrap, topic := f"orders{count}", count)
    quick = [run(bootstrap, topic, "auto", totals) for _ in range(runs)]
    ours = Run(statistics.median(r.seconds for r in quick), max(r.megabytes for r in quick))
    spark_s = run(bootstrap, topic, "spark", totals).seconds
    click.echo(
        f"{count:,} records: {ours.seconds:.2f} s in {ours.megabytes:.0f} MB;"
        f" on Spark {spark_s:.1f} s, {spark_s / ours.seconds:.1f} times as long"
    )
    return ours, spark_s / ours.seconds


@click.command(help=__doc__)
@click.option("--records", type=click.IntRange(2000), default=5_000_000, help="Of the large topic.")
def main(records: int) -> None:
    with KafkaCluster() as cluster:
        small, small_gain = compare(cluster.bootstrap_servers, 1000, 7)
        large, large_gain = compare(cluster.bootstrap_servers, records, 3)
    targets = {
        "the small topic in under 1 s": small.seconds < 1,
        "the small topic 20 times quicker than on Spark": small_gain >= 20,
        "the large topic 3 times quicker than on Spark": large_gain >= 3,
        "the large topic in under 1 GB": large.megabytes < 1000,
    }
    if missed := [target for target, is_met in targets.items() if not is_met]:
        raise click.ClickException(f"missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
