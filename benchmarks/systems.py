"""The contenders, and their running clusters."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[1]
COMMAND_TIMEOUT_S = 1800
# Both sides run as they ship, whatever the shell has tuned.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("KAFKA_", "KCLI_", "PYTHON"))
}


class BenchmarkError(Exception):
    """A command failed or its result was wrong, so there is no figure to report."""


def run(*command: object, stdin: Path | None = None, stdout: Path | None = None) -> str:
    """Run a command, and return its output unless that goes to a file."""
    words = [str(word) for word in command]
    with contextlib.ExitStack() as files:
        done = subprocess.run(
            words,
            stdin=files.enter_context(stdin.open("rb")) if stdin else subprocess.DEVNULL,
            stdout=files.enter_context(stdout.open("wb")) if stdout else subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=ENVIRONMENT,
            cwd="/",  # In the checkout, `python -m` would import the sources.
            timeout=COMMAND_TIMEOUT_S,
        )
    if done.returncode:
        raise BenchmarkError(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout or ""


class System(NamedTuple):
    name: str
    launcher: tuple[object, ...]
    tools: Path
    pipeline_python: tuple[object, ...] = (sys.executable,)


def install_kcli(folder: Path, source: object = CHECKOUT, name: str = "kcli") -> System:
    """Install as a user would: not editable, with compiled bytecode."""
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", "-m", "pip", "install", "--compile", source)
    [packages] = folder.glob("lib/python*/site-packages")
    with_our_spark = ("env", f"PYTHONPATH={packages}", sys.executable)
    return System(name, (folder / "bin/kcli",), folder / "bin", with_our_spark)


def install_commit(folder: Path, commit: str) -> System:
    digest = run("git", "-C", CHECKOUT, "rev-parse", "--verify", f"{commit}^{{commit}}").strip()
    return install_kcli(folder, f"git+file://localhost{CHECKOUT}@{digest}", digest[:7])


def install_kafka() -> System:
    launcher = (sys.executable, CHECKOUT / "tests/reference-kafka")
    return System("Kafka", launcher, Path(run(*launcher, "home").strip()) / "bin")


def build_crowd(program: Path) -> Path:
    """Compile crowd.go with the franz-go that the tests pin."""
    module, source = CHECKOUT / "tests/interop/drivers/go", CHECKOUT / "benchmarks/crowd.go"
    run("go", "-C", module, "build", "-o", program, source)
    return program


class Cluster:
    """Is made by its first start."""

    def __init__(self, system: System, folder: Path, brokers: int) -> None:
        self.system, self.folder, self.brokers = system, folder, brokers
        began = time.perf_counter()
        self.start("--brokers", brokers, "--port", "auto")
        self.started_at = time.perf_counter()
        self.start_s = self.started_at - began

    def start(self, *flags: object) -> None:
        command = (*self.system.launcher, "cluster", "start", "--dir", self.folder)
        described = json.loads(run(*command, "--output", "json", *flags))
        self.bootstrap: str = described["bootstrap_servers"]
        self.pids: dict[int, int] = {node["id"]: node["pid"] for node in described["nodes"]}

    def end(self, verb: str) -> None:
        """`verb` is "stop" or "kill"."""
        run(*self.system.launcher, "cluster", verb, "--dir", self.folder)

    def tool(self, name: str) -> tuple[object, ...]:
        """The start of a command line for this system's own tool."""
        return (self.system.tools / f"kafka-{name}", "--bootstrap-server", self.bootstrap)

    def memory_mb(self, field: str) -> float:
        """Sum a field of /proc/PID/status over the nodes."""
        status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in self.pids.values())
        return sum(int(kb) for kb in re.findall(rf"{field}:\s+(\d+)", status)) / 1024

    def cpu_s(self) -> float:
        # Linux's clock id for a process's CPU time. /proc counts in 10 ms, too coarse when idle.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.pids.values())


@contextlib.contextmanager
def new_cluster(system: System, folder: Path, brokers: int) -> Iterator[Cluster]:
    os.sync()  # Or its first fsync would wait for what the last cluster wrote and deleted.
    try:
        yield Cluster(system, folder, brokers)
    finally:
        with contextlib.suppress(BenchmarkError):  # A failed start may have left no cluster.
            run(*system.launcher, "cluster", "kill", "--dir", folder)
        shutil.rmtree(folder, ignore_errors=True)
