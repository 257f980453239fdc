"""A real PostgreSQL and a real OpenSearch, on loopback. Neither will run as root."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import urllib.request
from pathlib import Path

from kcli.cluster.planning.ports import pick
from tests.support.tools import unavailable, wait_for

PASSWORD = "hunter2-secret"
OPENSEARCH_PREFIX = Path(os.environ.get("TEST_OPENSEARCH_PREFIX", "/opt/kcli-ci/opensearch"))
# Tests are short, so a JVM that compiles and verifies little ends them sooner.
QUICK_JAVA = [
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",  # With that level it is 48 MB, which Spark's queries fill.
    "-XX:+UseSerialGC",
    "-XX:MetaspaceSize=400m",  # Each time that classes outgrow it, the whole heap is collected.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
]
_UNPRIVILEGED = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def _folder():
    """Not pytest's, which only its owner can enter."""
    with tempfile.TemporaryDirectory(prefix="kcli-test-") as name:
        if _UNPRIVILEGED:
            os.chown(name, 65534, 65534)
        yield Path(name)


@contextlib.contextmanager
def serving(command, log, is_ready, stop=signal.SIGKILL, **options):
    """Run a server and its children until the block ends."""
    with log.open("wb") as output:
        words = [str(word) for word in command]
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        server = subprocess.Popen(
            words, cwd=log.parent, start_new_session=True, **streams, **options
        )
    try:
        wait_for(lambda: server.poll() is not None or is_ready(), 400)
        assert server.poll() is None, log.read_text()[-3000:]
        yield server
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, stop)
        server.wait()


class Postgres:
    def __init__(self, port):
        self.port = port
        self.url = f"postgresql://kcli:{PASSWORD}@127.0.0.1:{port}/postgres"

    def execute(self, statement):
        import psycopg.rows

        with psycopg.connect(self.url, autocommit=True, row_factory=psycopg.rows.dict_row) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def rows(self, table, columns="*"):
        return self.execute('SELECT {} FROM "{}"'.format(columns, table.replace('"', '""')))


@contextlib.contextmanager
def postgres():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if found is None:
        unavailable("PostgreSQL's server is not installed (Debian's postgresql)")
    programs = Path(found).resolve().parent
    with _folder() as folder:
        (folder / "password").write_text(PASSWORD)
        flags = ["-Ukcli", "-Ascram-sha-256", "--pwfile=password", "-EUTF8", "--no-locale", "-N"]
        initdb = [programs / "initdb", "data", *flags]
        subprocess.run(initdb, cwd=folder, check=True, capture_output=True, **_UNPRIVILEGED)
        port = pick()
        log = folder / "log"
        network = ["-k", "", "-h", "127.0.0.1", "-p", port]
        command = [programs / "postgres", "-D", "data", "-F", "-c", "wal_level=logical", *network]

        def is_ready():
            return "ready to accept" in log.read_text()

        with serving(command, log, is_ready, signal.SIGQUIT, **_UNPRIVILEGED):
            yield Postgres(port)


@contextlib.contextmanager
def pgbouncer(server):
    """In transaction mode, with one connection to `server` for all clients."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        unavailable("PgBouncer is not installed (Debian's pgbouncer)")
    with _folder() as folder:
        port, log = pick(), folder / "log"
        (folder / "users").write_text(f'"kcli" "{PASSWORD}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        command = [program, "pgbouncer.ini"]
        with serving(command, log, lambda: "process up" in log.read_text(), **_UNPRIVILEGED):
            yield Postgres(port)


class OpenSearch:
    def __init__(self, address):
        self.url = f"http://{address}"

    def call(self, method, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/{path}", data, headers, method=method)
        with _DIRECT.open(request, timeout=120) as response:
            return json.load(response)

    def documents(self, index):
        self.call("POST", f"{index}/_refresh")
        hits = self.call("GET", f"{index}/_search?size=10000")["hits"]["hits"]
        return {hit["_id"]: hit["_source"] for hit in hits}


@contextlib.contextmanager
def opensearch():
    program = OPENSEARCH_PREFIX / "bin/opensearch"
    if not program.exists():
        unavailable(f"OpenSearch (conda-forge's) is not installed in {OPENSEARCH_PREFIX}")
    with _folder() as folder:
        config = folder / "config"
        config.mkdir()
        config.chmod(0o777)
        shutil.copy(program.resolve().parents[1] / "config/log4j2.properties", config)
        agent = program.resolve().parents[1] / "agent/opensearch-agent.jar"
        options = ["-Xms400m", "-Xmx400m", *QUICK_JAVA]
        options += [f"-javaagent:{agent}", f"-Djava.io.tmpdir={folder}"]
        (config / "jvm.options").write_text("\n".join(options))
        settings = {
            "path.data": str(folder / "data"),
            "path.logs": str(folder / "logs"),
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": 0,
            "transport.port": 0,
            "node.portsfile": True,
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        (config / "opensearch.yml").write_text(json.dumps(settings))
        environment = {
            "PATH": "/usr/bin:/bin",
            "OPENSEARCH_JAVA_HOME": str(OPENSEARCH_PREFIX / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": str(folder),
        }
        log = folder / "log"

        def is_ready():
            return "] started" in log.read_text()

        with serving([program.resolve()], log, is_ready, env=environment, **_UNPRIVILEGED):
            server = OpenSearch((folder / "logs/http.ports").read_text().split()[0])
            server.call("GET", "_cluster/health?wait_for_status=yellow&timeout=100s")
            yield server
