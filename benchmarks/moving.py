"""The memory that copy, dump and load need for large records: `python -m benchmarks.moving`.

The records compress well, so a buffer that counts records or fetched bytes would hold them all.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from kcli import Producer
from kcli.testing import KafkaCluster

RECORDS = 3_000
RECORD_BYTES = 500_000
TARGET_MB = 200
COMMANDS = {
    "copy": "copy --topic large --to-topic copied",
    "dump": "dump --topic large > dump.jsonl",
    "load": "load --topic loaded < dump.jsonl",
}


def peak_mb(words: str, bootstrap: str, folder: str) -> float:
    variables = {k: v for k, v in os.environ.items() if not k.startswith("KCLI_")}
    variables |= {"KCLI_BOOTSTRAP_SERVER": bootstrap, "XDG_STATE_HOME": folder}
    command = ["sh", "-c", f'exec "$0" {words}', str(Path(sys.executable).with_name("kcli"))]
    process = subprocess.Popen(command, env=variables, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise click.ClickException(f"kcli {words} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


@click.command(help=__doc__)
def main() -> None:
    with KafkaCluster() as cluster, tempfile.TemporaryDirectory() as folder:
        bootstrap = cluster.bootstrap_servers
        # A child's peak counts what its parent held when it began.
        small = {"compression.type": "zstd", "buffer.memory": 4 * RECORD_BYTES}
        with Producer({"bootstrap.servers": bootstrap, **small}) as producer:
            for number in range(RECORDS):
                producer.send("large", b"%09d " % number * (RECORD_BYTES // 10))
        peaks = {name: peak_mb(words, bootstrap, folder) for name, words in COMMANDS.items()}
    for name, peak in peaks.items():
        click.echo(f"{name}: {peak:.0f} MB")
    if max(peaks.values()) >= TARGET_MB:
        raise click.ClickException(f"the target is under {TARGET_MB} MB")


if __name__ == "__main__":
    main()
