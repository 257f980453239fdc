import contextlib
import http.client
import json
import subprocess
from urllib.parse import urlsplit

from kcli import Admin, Producer, TopicPartition
from tests.support.tools import environment

KEEP = {"retention.ms": "-1"}  # The records are stamped long ago.
NEVER_FENCED = {"broker.session.timeout.ms": 600_000, "replica.lag.time.max.ms": 600_000}
SCRIPT = '<script>document.title="pwned"</script><img src=x onerror="document.title=\'pwned\'">'


class View:
    """A running `kcli ui`."""

    def __init__(self, process, url):
        self.process, self.url, parts = process, url, urlsplit(url)
        self.port, self.root = parts.port, parts.path

    def request(self, method, path, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            sent = {"Content-Type": "application/json", **(headers or {})}
            connection.request(method, path, body, sent)
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    def call(self, call, /, status=200, **arguments):
        got, headers, body = self.request("POST", f"{self.root}api/{call}", json.dumps(arguments))
        assert status in (got, None), body
        self.frame = json.loads(headers.get("Kcli-Cluster", "null"))
        return json.loads(body)

    def cancel(self, headers):
        return json.loads(self.request("POST", f"{self.root}api/cancel", "{}", headers)[2])[
            "in_time"
        ]


@contextlib.contextmanager
def serving(*flags, env=None):
    command = ["kcli", "ui", *map(str, flags)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(**(env or {})), **pipes) as process:
        try:
            url = process.stdout.readline().strip()
            assert url, process.stderr.read()
            yield View(process, url)
        finally:
            process.terminate()
        errors = process.stderr.read()
        assert "Traceback" not in errors, errors


def read_all(view, **query):
    records, cursor = [], None
    while True:
        page = view.call("read_records", cursor=cursor, **query)
        assert len(page["records"]) <= 50
        records += page["records"]
        cursor = page["cursor"]
        if not page["left"]:
            return records


def numbers(records):
    return [int(record["key"]["data"][1:]) for record in records]


def text(data):
    return {"encoding": "text", "data": data}


def configured(folder, line):
    (path := folder / "client.properties").write_text(line)
    return "--command-config", path


def patience(folder):
    """The flags with which a view waits for a paused cluster for longer than a test takes."""
    return configured(folder, "socket.connection.setup.timeout.ms=120000")


class Seeder:
    """Puts things into a cluster, and reads them back, without the view."""

    def __init__(self, bootstrap):
        self.properties = {"bootstrap.servers": bootstrap}
        self.admin = Admin(self.properties)

    def topic(self, name, partitions=1, count=0, **configs):
        """Record N has the key kN and the value vN, and goes to each partition in turn."""
        self.admin.topics.create(name, partitions=partitions, configs=KEEP | configs)
        with Producer(self.properties) as producer:
            for n in range(count):
                place = {"partition": n % partitions, "timestamp": self.time_of(n)}
                producer.send(name, b"v%d" % n, key=b"k%d" % n, **place)

    @staticmethod
    def time_of(n):
        return 1_700_000_000_000 + 1000 * n

    def send(self, topic, value, **fields):
        with Producer(self.properties) as producer:
            return producer.send(topic, value, **fields).result()

    def commit(self, group, topic, *offsets):
        wanted = {TopicPartition(topic, index): offset for index, offset in enumerate(offsets)}
        self.admin.group_offsets.commit(group, wanted)

    def committed(self, group):
        return [each.offset for each in self.admin.group_offsets.fetch([group])[group].values()]
