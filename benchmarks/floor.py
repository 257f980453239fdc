"""How low the `latency` row can go: Kafka, kcli and a broker that does no work, in turns."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.experiments import ROUND_TRIPS, mean_latency_ms
from benchmarks.systems import CHECKOUT, BenchmarkError, install_kafka, install_kcli, new_cluster
from benchmarks.workload import Topic


@contextlib.contextmanager
def idle_broker() -> Iterator[str]:
    command = (sys.executable, "-m", "benchmarks.idle_broker")
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as broker:
        try:
            assert broker.stdout
            yield broker.stdout.readline().strip()
        finally:
            broker.kill()


def collect(runs: int, folder: Path) -> dict[str, list[float]]:
    """All three stay up, so that their turns are seconds apart. The first round is untimed."""
    systems = [kafka := install_kafka(), install_kcli(folder / "venv")]
    with contextlib.ExitStack() as running:
        addresses = {}
        for system in systems:
            cluster = running.enter_context(new_cluster(system, folder / system.name, 1))
            Topic(cluster, "latency", 1)
            addresses[system.name] = cluster.bootstrap
        addresses["no work"] = running.enter_context(idle_broker())
        samples: dict[str, list[float]] = {name: [] for name in addresses}
        for run in range(runs + 1):
            for name, address in addresses.items():
                samples[name].append(mean_latency_ms(kafka.tools, address, ROUND_TRIPS))
                click.echo(f"run {run}/{runs}  {name:8} {samples[name][-1]:.3f} ms", err=True)
    return {name: means[1:] for name, means in samples.items()}


@click.command()
@click.option("--runs", type=click.IntRange(1), default=7, show_default=True)
def main(runs: int) -> None:
    """Measure kafka-e2e-latency on Kafka, on kcli and on a broker that does no work."""
    with tempfile.TemporaryDirectory(prefix="kcli-bench-") as folder:
        try:
            samples = collect(runs, Path(folder))
        except BenchmarkError as error:
            raise click.ClickException(str(error)) from None
    medians = {name: statistics.median(means) for name, means in samples.items()}
    click.echo("| broker | mean latency | Kafka's over it |\n|---|---|---|")
    for name, median in medians.items():
        click.echo(f"| {name} | {median:.3g} ms | {medians['Kafka'] / median:.2f}x |")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.floor")
