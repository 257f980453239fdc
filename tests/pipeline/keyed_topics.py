"""Topics with keys and tombstones, and what a sink holds as other programs read it."""

import json

import kcli
from tests.pipeline.support import parquet_rows, settled_records, unordered


def put(bootstrap, topic, pairs, **options):
    """Send keys with their values: a dict as JSON, bytes as they are, None as a tombstone."""
    with kcli.Producer({"bootstrap.servers": bootstrap}) as producer:
        for key, value in pairs.items() if isinstance(pairs, dict) else pairs:
            data = json.dumps(value).encode() if isinstance(value, dict) else value
            producer.send(topic, data, key=key and key.encode("latin-1"), **options)


def history(bootstrap, topic):
    """Each record's key and value."""
    found = settled_records(bootstrap, topic)
    return [(r.key() and r.key().decode(), r.value() and json.loads(r.value())) for r in found]


class Outputs:
    """The sinks of one test, which have `name`. `servers` has the fixtures that they need."""

    def __init__(self, name, folder, bootstrap, **servers):
        self.name, self._folder, self._bootstrap, self._servers = name, folder, bootstrap, servers

    def sink(self, kind, key=None):
        if kind == "parquet":
            return {"type": kind, "path": str(self._folder / self.name)}
        place = {"postgres": "table", "opensearch": "index", "topic": "topic"}[kind]
        url = {} if kind == "topic" else {"url": self._servers[kind].url}
        return {"type": kind, place: self.name, **url} | ({"key": key} if key else {})

    def rows(self, kind):
        """Less the columns that kcli adds. A topic is read as compaction would leave it."""
        if kind == "parquet":
            rows = parquet_rows(self._folder / self.name)
        elif kind == "postgres":
            rows = self._servers[kind].rows(self.name)
        elif kind == "opensearch":
            rows = self._servers[kind].documents(self.name).values()
        else:
            rows = filter(None, dict(history(self._bootstrap, self.name)).values())
        return unordered({n: v for n, v in row.items() if not n.startswith("_")} for row in rows)
