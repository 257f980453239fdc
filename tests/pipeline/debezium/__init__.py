"""Debezium's embedded engine, which sends a real PostgreSQL's changes to topics."""

import contextlib
import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from tests.pipeline.servers import QUICK_JAVA, serving
from tests.support.tools import require, run

HERE = Path(__file__).parent


@contextlib.contextmanager
def capturing(folder, postgres, bootstrap, table, engines):
    """`engines` has each one's own settings, by the prefix of its topic `PREFIX.public.TABLE`."""
    require("java", "mvn")
    folder.mkdir()
    shutil.copy(HERE / "pom.xml", folder)
    quick = {"MAVEN_OPTS": " ".join([os.environ.get("MAVEN_OPTS", ""), *QUICK_JAVA])}
    run("mvn", "-q", "-B", "dependency:copy-dependencies", cwd=folder, env=quick, timeout=600)
    url, slots = urlsplit(postgres.url), [f"{table}_{n}" for n in range(len(engines))]
    postgres.execute(f"CREATE PUBLICATION {table} FOR TABLE {table}")
    for slot, (prefix, own) in zip(slots, engines.items(), strict=True):
        settings = {
            "name": slot,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            "database.hostname": url.hostname,
            "database.port": url.port,
            "database.user": url.username,
            "database.password": url.password,
            "database.dbname": url.path[1:],
            "plugin.name": "pgoutput",
            "publication.name": table,
            "slot.name": slot,
            "table.include.list": f"public.{table}",
            "topic.prefix": prefix,
            "skipped.operations": "none",  # By default, it skips truncates.
            "poll.interval.ms": 50,
        }
        (folder / slot).write_text("".join(f"{k}={v}\n" for k, v in (settings | own).items()))

    def is_streaming():
        active = postgres.execute(
            "SELECT application_name FROM pg_stat_replication WHERE state = 'streaming'"
        )
        return len(active) == len(slots)

    java = ["java", *QUICK_JAVA, "-cp", "target/dependency/*", HERE / "Capture.java"]
    with serving([*java, bootstrap, *slots], folder / "log", is_streaming):
        yield
