"""A table of many keys to PostgreSQL, and then a few changes: `python -m benchmarks.tables`.

A batch lasts from Spark's note of its offsets to its commit. Both runs are in one session, as the
batches of a live pipeline are. A third, of as many changes, is a new process with a cold JVM.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import click
import psycopg

from kcli import Admin, Producer
from kcli.pipeline import run_file
from kcli.testing import KafkaCluster
from tests.pipeline import servers

CHANGES = 1_000
TARGET = 0.1


def send(cluster: Mapping[str, str], changes: Mapping[int, int | None]) -> None:
    """None deletes its key."""
    with Producer(cluster) as producer:
        for key, n in changes.items():
            value = None if n is None else b'{"id":%d,"name":"name %d","n":%d}' % (key, key, n)
            producer.send("people", value, key=b"%d" % key)


def batches_s(checkpoint: Path, first: int) -> list[float]:
    def noted(log: str, number: int) -> float:
        return (checkpoint / "spark" / log / str(number)).stat().st_mtime

    count = len(list(checkpoint.glob("spark/commits/[0-9]*")))
    return [noted("commits", n) - noted("offsets", n) for n in range(first, count)]


@click.command(help=__doc__)
@click.option("--keys", default=1_000_000, show_default=True)
@click.option("--sink-key", is_flag=True, help="Key the sink by a field, not the record's key.")
def main(keys: int, sink_key: bool) -> None:
    chance, times_s, batches = random.Random(0), [], 0
    with KafkaCluster() as kafka, servers.postgres() as db, tempfile.TemporaryDirectory() as folder:
        cluster, file = {"bootstrap.servers": kafka.bootstrap_servers}, Path(folder, "people.yaml")
        source = {"as": "table", "schema": "id BIGINT, name STRING, n INT"}
        sink = {"type": "postgres", "url": db.url, "table": "people"}
        sink |= {"key": "id"} if sink_key else {}
        file.write_text(json.dumps({"sources": {"people": source}, "sink": sink}))
        with Admin(cluster) as admin:
            admin.topics.create("people", partitions=4)
        table: dict[int, int | None] = dict.fromkeys(range(keys), 0)
        for run in range(3):
            some = chance.sample(range(keys), CHANGES)
            changes = {key: run if key % 10 else None for key in some} if run else table
            send(cluster, changes)
            table |= changes
            if run < 2:
                run_file(file, cluster, once=True)
            else:
                flags = ["--once", "--bootstrap-server", kafka.bootstrap_servers]
                command = [sys.executable, "-m", "kcli", "pipeline", "run", str(file), *flags]
                subprocess.run(command, check=True)
            each_s = batches_s(Path(folder, ".kcli/people"), batches)
            times_s.append(sum(each_s))
            batches += len(each_s)
            with psycopg.connect(db.url) as connection:
                held: dict[int, int] = dict(connection.execute("SELECT id, n FROM people"))
            if held != {key: n for key, n in table.items() if n is not None}:
                raise click.ClickException("PostgreSQL does not have the table's rows")
    first_s, second_s, cold_s = times_s
    click.echo(f"{keys:,} keys: {first_s:.1f} s")
    click.echo(
        f"{CHANGES:,} changes: {second_s:.1f} s, {second_s / first_s:.3f} of it (< {TARGET})"
    )
    click.echo(f"the same in a new process: {cold_s:.1f} s, {cold_s / first_s:.3f} of it")
    sys.exit(second_s >= TARGET * first_s)


if __name__ == "__main__":
    main()
