"""Each sink equals a plain computation after a killed driver, a replay and a killed broker.

The four sinks share each step, because a driver takes longer to start than to be tested.
"""

import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import kcli
from tests.pipeline.servers import serving
from tests.pipeline.support import (
    ORDER,
    QUICK_JVM,
    committed,
    create,
    dead_letter_files,
    forget_last_commit,
    orders,
    parquet_rows,
    records,
    run_once,
    send,
    settled_records,
    totals_of,
    unordered,
    write_file,
)
from tests.support.tools import environment, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# While the file `hold` exists, the task that meets order 500 hangs, and the others finish.
JOB = """
import time
from pathlib import Path
from pyspark.sql.functions import udf

def held(name):
    folder = Path(__file__).parent

    @udf("int", useArrow=False)
    def gate(number):
        while number == 500 and (folder / "hold").exists():
            (folder / f"reached-{name}").touch()
            time.sleep(0.1)
        return number

    return lambda orders: orders.select(gate("id").alias("id"), "customer", "amount")

parquet, postgres, search = held("parquet"), held("postgres"), held("search")
"""


class Sinks:
    def __init__(self, folder, bootstrap, topic, postgres, opensearch):
        self.folder, self.bootstrap, self.topic = folder, bootstrap, topic
        self.postgres, self.opensearch = postgres, opensearch
        self.sent, self.bad = [], []
        (folder / "job.py").write_text(JOB)
        documents = {
            "parquet": {"type": "parquet", "path": "out"},
            "postgres": {"type": "postgres", "url": postgres.url, "table": topic},
            "search": {"type": "opensearch", "url": opensearch.url, "index": topic},
        }
        documents = {n: {"python": f"job.py:{n}", "sink": sink} for n, sink in documents.items()}
        documents["topic"] = {
            "sink": {"type": "topic", "topic": f"{topic}-out"},
            "dead_letters": f"{topic}-bad",
        }
        documents["totals"] = {
            "sql": "SELECT customer, sum(amount) AS total FROM orders GROUP BY customer",
            "sink": {"type": "postgres", "url": postgres.url, "table": f"{topic}_totals"},
        }
        common = {"sources": {"orders": {"topic": topic, "schema": ORDER}}, "batch_records": 303}
        self.paths = {n: write_file(folder, n, **common, **each) for n, each in documents.items()}

    def send(self, count):
        rows = orders(len(self.sent), len(self.sent) + count)
        self.sent += rows
        self.bad += [f"bad {len(self.sent)}"]
        send(self.bootstrap, self.topic, [*rows, self.bad[-1].encode()])

    def have_read_everything(self):
        groups = [f"{self.folder.name}-{name}" for name in self.paths]
        return all(committed(self.bootstrap, g) == len(self.sent) + len(self.bad) for g in groups)

    def run_once(self):
        with ThreadPoolExecutor(len(self.paths)) as pool:
            list(pool.map(lambda path: run_once(path, self.bootstrap), self.paths.values()))

    def check(self):
        wanted, topic = unordered(self.sent), self.topic
        assert unordered(parquet_rows(self.folder / "out")) == wanted
        assert unordered(self.postgres.rows(topic, "id, customer, amount")) == wanted
        assert unordered(self.postgres.rows(f"{topic}_totals")) == totals_of(self.sent)
        documents = self.opensearch.documents(topic).values()
        assert unordered({name: d[name] for name in wanted[0]} for d in documents) == wanted
        written = settled_records(self.bootstrap, f"{topic}-out")
        assert unordered(json.loads(record.value()) for record in written) == wanted
        letters = settled_records(self.bootstrap, f"{topic}-bad")
        assert sorted(letter.value().decode() for letter in letters) == sorted(self.bad)
        for name in self.paths.keys() - {"topic"}:
            assert [letter["value"] for letter in dead_letter_files(self.paths[name])] == self.bad


def kill_a_driver_in_mid_batch(sinks):
    folder, log = sinks.folder, sinks.folder / "driver.log"
    (folder / "hold").touch()

    def is_half_done():
        assert "failed:" not in log.read_text(), log.read_text()[-3000:]
        return (
            len(list(folder.glob("reached-*"))) == 4
            and list(folder.glob("out/.kcli-*/_temporary/0/task_*/*.parquet"))
            and 303 < len(sinks.postgres.rows(sinks.topic)) < len(sinks.sent)
            and 303 < len(sinks.opensearch.documents(sinks.topic)) < len(sinks.sent)
        )

    driver = [sys.executable, Path(__file__).with_name("driver.py"), sinks.bootstrap]
    variables = environment(**QUICK_JVM, SPARK_LOCAL_DIRS=str(folder / "scratch"))
    with serving([*driver, *sinks.paths.values()], log, is_half_done, env=variables):
        pass  # Its end is a SIGKILL to Python and the JVM.
    (folder / "hold").unlink()
    out = f"{sinks.topic}-out"
    assert len(records(sinks.bootstrap, out)) < len(
        records(sinks.bootstrap, out, "read_uncommitted")
    )


def kill_a_broker_in_mid_stream(sinks, cluster, spark):
    from kcli.pipeline import files
    from kcli.pipeline.runtime.streaming import RunListener

    properties, stop = {"bootstrap.servers": sinks.bootstrap}, []
    listener = RunListener(should_stop=lambda: bool(stop))
    with kcli.Admin(properties) as admin:
        out = f"{sinks.topic}-out"
        leader = admin.topics.find([out])[out].partitions[0].leader
    pid = cluster.node(leader)["pid"]

    def run(path):
        files.run(files.load(path), properties, lambda _: spark, listener, once=False)

    def wait_to_catch_up():
        def has_caught_up():
            time.sleep(0.3)  # Each look opens connections.
            return any(each.done() for each in runs) or sinks.have_read_everything()

        wait_for(has_caught_up, 400)

    with ThreadPoolExecutor(len(sinks.paths)) as pool:
        runs = [pool.submit(run, path) for path in sinks.paths.values()]
        try:
            sinks.send(50)
            wait_to_catch_up()
            sinks.send(200)
            planned = sinks.folder / ".kcli/topic/spark/offsets/3"
            wait_for(lambda: planned.exists() or any(each.done() for each in runs), 200)
            os.kill(pid, signal.SIGKILL)
            sinks.send(50)
            wait_to_catch_up()
        finally:
            stop.append(True)
        for each in runs:
            each.result()


@pytest.mark.usefixtures("two_partitions")
def test_every_sink_is_exact(spark, postgres, opensearch, new_cluster, topic, tmp_path):
    cluster = new_cluster(brokers=3)
    create(cluster.bootstrap, topic, partitions=3)
    sinks = Sinks(tmp_path, cluster.bootstrap, topic, postgres, opensearch)
    sinks.send(599)

    kill_a_driver_in_mid_batch(sinks)
    sinks.run_once()
    sinks.check()

    for path in sinks.paths.values():
        forget_last_commit(path)
    sinks.run_once()
    sinks.check()

    kill_a_broker_in_mid_stream(sinks, cluster, spark)
    sinks.check()
