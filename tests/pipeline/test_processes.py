"""Drivers in processes of their own: other masters, spark-submit, and a terminal."""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pipeline.servers import PASSWORD, serving
from tests.pipeline.support import (
    ORDER,
    QUICK_JVM,
    checkpoint_of,
    committed,
    dead_letter_files,
    fill,
    orders,
    parquet_rows,
    run_once,
    send,
    settled_records,
    totals_of,
    unordered,
    write_file,
)
from tests.support.terminal import visible
from tests.support.tools import BIN, environment, require, run, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

EXAMPLES = Path(__file__).parents[2] / "examples/pipelines"


@pytest.fixture(autouse=True)
def java():
    require("java")


@contextlib.contextmanager
def revenue(folder, bootstrap, topic, postgres):
    """The one file that every kind of master runs, and the check of its result."""
    fill(bootstrap, topic, [*orders(0, 300), b"bad"], partitions=4)
    path = write_file(
        folder,
        sources={"orders": {"topic": topic, "schema": ORDER}},
        sql="SELECT customer, sum(amount) AS total FROM orders GROUP BY customer",
        sink={"type": "postgres", "url": postgres.url, "table": topic},
    )
    yield path
    assert unordered(postgres.rows(topic)) == totals_of(orders(0, 300))
    assert [letter["value"] for letter in dead_letter_files(path)] == ["bad"]
    assert committed(bootstrap, f"{folder.name}-pipeline") == 301


def test_two_executor_processes(bootstrap, topic, postgres, tmp_path):
    with revenue(tmp_path, bootstrap, topic, postgres) as path:
        flags = ["--bootstrap-server", bootstrap, "--master", "local-cluster[2,1,1024]"]
        flags += ["--conf", "spark.sql.shuffle.partitions=3"]
        done = run("kcli", "pipeline", "run", path, "--once", *flags, env=QUICK_JVM, timeout=600)
    assert done.stderr.endswith("Done: 301 rows in, 7 out, 1 dead letter, lag 0.\n")
    assert len([line for line in done.stderr.splitlines() if "rows/s" not in line]) == 2
    assert len(list(checkpoint_of(path).glob("spark/state/0/[0-9]"))) == 3
    assert PASSWORD not in (checkpoint_of(path) / "spark.log").read_text()


def test_spark_submit_to_a_standalone_master(bootstrap, topic, postgres, tmp_path):
    import pyspark

    from kcli.pipeline.spark.launch import packages

    settings = QUICK_JVM | {"SPARK_HOME": str(Path(pyspark.__file__).parent)}
    settings |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    settings |= {"KCLI_BOOTSTRAP_SERVER": bootstrap}

    def daemon(name, ready, *words):
        log = tmp_path / f"{name}.log"
        command = [BIN / "spark-class", f"org.apache.spark.deploy.{name.lower()}.{name}", *words]
        command += ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0"]
        quiet = environment(**settings, SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false")
        return serving(command, log, lambda: ready in log.read_text(), env=quiet)

    with revenue(tmp_path, bootstrap, topic, postgres) as path, daemon("Master", "ALIVE"):
        master = re.search(r"spark://[\d.:]+", (tmp_path / "Master.log").read_text())[0]
        with daemon("Worker", "Successfully registered", master, "-c", 2, "-d", tmp_path / "work"):
            flags = ["--master", master, "--packages", ",".join(packages())]
            flags += [
                "--conf",
                "spark.ui.enabled=false",
                "--conf",
                "spark.sql.shuffle.partitions=2",
            ]
            script = [EXAMPLES / "submit.py", path, "--once"]
            run("spark-submit", *flags, *script, env=settings, timeout=600)
    assert "Launching executor" in (tmp_path / "Master.log").read_text()


def test_apache_kafka(spark, apache, topic, postgres, tmp_path):
    with revenue(tmp_path, apache, topic, postgres) as path:
        run_once(path, apache)
    sink = {"type": "topic", "topic": f"{topic}-out"}
    run_once(write_file(tmp_path, "copy", sources={topic: {"schema": ORDER}}, sink=sink), apache)
    assert len(settled_records(apache, f"{topic}-out")) == 300


class Terminal:
    def __init__(self, *command):
        self._ours, theirs = pty.openpty()
        self.text = ""
        self.process = subprocess.Popen(
            [str(word) for word in command],
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
            env=environment(TERM="xterm", COLUMNS="120", **QUICK_JVM),
            start_new_session=True,
        )
        os.close(theirs)

    def expect(self, pattern):
        def has_come():
            while select.select([self._ours], [], [], 0)[0]:
                try:
                    self.text += os.read(self._ours, 65536).decode(errors="replace")
                except OSError:
                    assert re.search(pattern, visible(self.text)), self.text
                    break
            return re.search(pattern, visible(self.text))

        wait_for(has_come, 400)

    def type(self, text):
        os.write(self._ours, text.encode())

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)


def test_a_terminal_shows_progress_until_ctrl_c(spark, bootstrap, topic, tmp_path):
    fill(bootstrap, topic, [*orders(0, 10), b"bad"])
    sink = {"type": "parquet", "path": "out"}
    path = write_file(tmp_path, sources={topic: {"schema": ORDER}}, sink=sink)
    command = ["kcli", "pipeline", "run", path, "--bootstrap-server", bootstrap]
    with contextlib.closing(Terminal(*command)) as terminal:
        terminal.expect(r"11 rows in, 10 out, 1 dead letter, lag 0, \d+ rows/s")
        assert "running pipeline" in run(*command, status=1).stderr
        send(bootstrap, topic, orders(10, 20))
        wait_for((checkpoint_of(path) / "spark/offsets/1").exists, 200)
        os.killpg(terminal.process.pid, signal.SIGINT)
        terminal.expect("Stopped: ")
        assert terminal.process.wait(200) == 130
    assert not re.search("WARN|INFO|Traceback|ivy", terminal.text)
    run_once(path, bootstrap)
    assert unordered(parquet_rows(tmp_path / "out")) == unordered(orders(0, 20))


def test_the_prompt_outlives_a_mistake(bootstrap, topic):
    fill(bootstrap, topic, orders(0, 10))
    with contextlib.closing(Terminal("kcli", "sql", "--bootstrap-server", bootstrap)) as terminal:
        terminal.expect("sql> ")
        terminal.type(f"SELECT amont FROM {topic};\n")
        terminal.expect(r"(?s)error: .*`amont` cannot be resolved.*sql> ")
        terminal.type(f"SELECT sum(id) + 1000 AS n\nFROM {topic};\n")
        terminal.expect(r"(?s)1045.*sql> ")
        terminal.type("exit\n")
        assert terminal.process.wait(200) == 0
    assert not re.search(r"\tat |Traceback|stacktrace", terminal.text)


def test_a_missing_jar_is_named(bootstrap, tmp_path):
    flags = ["--conf", f"spark.jars.ivy={tmp_path}", "--conf", "spark.jars.packages=no.such:jar:1"]
    empty_mirror = QUICK_JVM | {
        "DEFAULT_ARTIFACT_REPOSITORY": tmp_path.as_uri(),
        "TMPDIR": str(tmp_path),
    }
    command = ["kcli", "sql", "SELECT 1", "--bootstrap-server", bootstrap, *flags]
    done = run(*command, env=empty_mirror, status=1, timeout=400)
    assert re.match(r"error: Spark cannot download the jar \S+:\S+:\d", done.stderr)
