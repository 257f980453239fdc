"""JSON records to Parquet, through `kcli pipeline run`."""

import json
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.compute
import pyarrow.parquet

from benchmarks.experiments import PARTITIONS, Figures, Trial
from benchmarks.systems import run
from benchmarks.workload import Topic, expect

SCHEMA = "id BIGINT, customer STRING, amount DOUBLE, at TIMESTAMP"
LONG_RUN_TIMES = 10
SAMPLE_EVERY_S = 0.25


class Orders:
    """A topic of orders, and the pipeline that writes them to Parquet."""

    def __init__(self, trial: Trial, name: str, count: int) -> None:
        self.count, self.folder = count, trial.inputs.output.with_name(name)
        self.folder.mkdir(exist_ok=True)
        servers, lines = trial.cluster.bootstrap, self.folder / "lines"
        topic = Topic(trial.cluster, name, PARTITIONS)
        line = '{"id":%d,"customer":"c%d","amount":%d.25,"at":"2030-01-01T00:00:%02dZ"}\n'
        with lines.open("w") as file:
            file.writelines(line % (n, n % 1000, n % 90, n % 60) for n in range(count))
        run("kcat", "-q", "-P", "-b", servers, "-t", name, stdin=lines)
        lines.unlink()
        topic.expect_count(count)
        self.file = self.folder / "pipeline.yaml"
        sink = {"type": "parquet", "path": "out"}
        plan = {"sources": {name: {"schema": SCHEMA}}, "sink": sink, "checkpoint": "checkpoint"}
        self.file.write_text(json.dumps(plan))
        flags = ("--once", "--bootstrap-server", servers)
        python = trial.cluster.system.pipeline_python
        self.pipeline = (*python, "-m", "kcli", "pipeline", "run", self.file, *flags)
        script = Path(__file__).with_name("by_hand.py")
        self.by_hand = (sys.executable, script, servers, name, SCHEMA, self.folder)

    def expect_written(self) -> None:
        ids = pyarrow.parquet.read_table(self.folder / "out", columns=["id"])["id"]
        found = len(ids), pyarrow.compute.sum(ids).as_py()
        expect(found, (self.count, sum(range(self.count))), "the count and sum of the ids")
        for name in ("out", "checkpoint"):
            shutil.rmtree(self.folder / name)


def _count(trial: Trial) -> int:
    return trial.inputs.lines.count * 2 // 3


def pipeline(trial: Trial) -> Figures:
    # Spark downloads its connectors on its first start.
    run(sys.executable, "-c", "import kcli.pipeline; kcli.pipeline.session()")
    orders = Orders(trial.warm, "orders", _count(trial))
    times_s = []
    for command in (orders.by_hand, orders.pipeline):
        times_s.append(trial.timed(*command).elapsed_s)
        orders.expect_written()
    return {"pipeline": times_s[1], "pipeline-cost": times_s[1] / times_s[0]}


def long_pipeline(trial: Trial) -> Figures:
    orders = Orders(trial, "many-orders", LONG_RUN_TIMES * _count(trial))
    samples = []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, *orders.pipeline)
        while not running.done():
            samples.append(_driver_kb(orders.file))
            time.sleep(SAMPLE_EVERY_S)
        running.result()
    orders.expect_written()
    return {"pipeline-memory": max(samples) / max(samples[: len(samples) // 2])}


def _driver_kb(file: Path) -> int:
    """The resident memory of the process that runs `file`, and of its JVM."""
    table = subprocess.check_output(["ps", "-eww", "-o", "pid=,ppid=,rss=,args="], text=True)
    processes = re.findall(r"(\d+) +(\d+) +(\d+) (.*)", table)
    drivers = {pid for pid, _, _, command in processes if str(file) in command}
    return sum(int(kb) for pid, parent, kb, _ in processes if drivers & {pid, parent})
