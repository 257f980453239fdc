import gc
import subprocess
import sys
import warnings

import pytest

from tests.pipeline import servers
from tests.support.tools import require

# Plans and generated code stay as in a real run. Drivers in processes of their own have none of it.
TINY_JOBS = {
    "spark.sql.shuffle.partitions": "1",  # Each partition of state costs files in every batch.
    "spark.buffer.pageSize": "256k",  # Each sort and aggregate starts by clearing a page.
    "spark.shuffle.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    # Without its native library, Hadoop starts processes for each file. These two spare most.
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
    "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
    "spark.sql.streaming.pollingDelay": "50ms",
}


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The session in which most slow tests run. A start takes longer than several of them."""
    require("java")
    from kcli.pipeline.spark.launch import start

    log = tmp_path_factory.mktemp("spark") / "spark.log"
    java = [*servers.QUICK_JAVA, "-Xms1g"]
    conf = TINY_JOBS | {"spark.driver.extraJavaOptions": " ".join(java)}
    session = start("local[2]", conf, log=log, brief=True)
    yield session
    session.stop()


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def opensearch():
    with servers.opensearch() as server:
        yield server


@pytest.fixture(autouse=True)
def expected_dead_letters():
    """Most tests send a bad record, and look for it where it is kept."""
    warnings.filterwarnings("ignore", "Dead letters: ")


@pytest.fixture
def kcli_here(bootstrap, capfd, monkeypatch):
    """Run a `kcli` command in this process, where it finds the shared session if it needs one."""
    from kcli.commands import root
    from kcli.commands.framework import exits

    monkeypatch.setenv("KCLI_BOOTSTRAP_SERVER", bootstrap)
    monkeypatch.setenv("KCLI_TRACEBACK", "1")
    for name in ("stdout", "stderr"):  # A tool puts streams of its own in their place.
        monkeypatch.setattr(sys, name, getattr(sys, name))

    def run(*words, status=0):
        with warnings.catch_warnings(), pytest.raises(SystemExit) as end:
            warnings.simplefilter("always", UserWarning)
            exits.run(root.build_kcli, "kcli", [str(word) for word in words])
        gc.unfreeze()
        out, err = capfd.readouterr()
        assert end.value.code == status, (out, err)
        assert "\tat " not in err and "Traceback" not in err, err
        return subprocess.CompletedProcess(words, status, out, err)

    return run


@pytest.fixture
def two_partitions(spark):
    """For tests in which it matters that a shuffle can part rows."""
    setting = "spark.sql.shuffle.partitions"
    before = spark.conf.get(setting)
    spark.conf.set(setting, "2")
    yield
    spark.conf.set(setting, before)
