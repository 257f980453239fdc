"""Topics, and queries over them that both engines must answer alike."""

import json
from pathlib import Path

import kcli

START_MS = 1_767_225_600_000  # 2026-01-01T00:00:00Z
FOR_GOOD = {"retention.ms": "-1"}
_CITIES = ["Oslo", "Köln", None, "São Paulo", "oslo"]
_NOTES = ["a,b", "", None, " padded ", "=cmd", "x_y%", 'tab\t"q"\x1f', "12", "-7", "1.5", "true"]


def _order(n):
    order = {
        "id": n,
        "customer": None if n % 9 == 4 else f"c{n % 5}",
        "amount": None if n % 7 == 3 else (n * 37 % 200 - 40) / 4,
        "qty": None if n % 11 == 5 else n % 6 - 1,
        "price": f"{n * 731 % 9000 / 100:.2f}",
        "zip": f"0{2134 + n % 3}",
        "paid": [True, False, None][n % 3],
        "at": f"2026-{1 + n % 12:02}-{1 + n * 5 % 28:02}T{n % 24:02}:{n * 7 % 60:02}:09"
        + ["Z", ".25+05:30", "-08:00", ".123456"][n % 4],
        "day": f"2024-02-{1 + n % 29:02}",
        "note": _NOTES[n % len(_NOTES)],
        "tags": [["new", "gift"], [], None, ["b", None, "a"]][n % 4],
        "ship": None if n % 8 == 7 else {"city": _CITIES[n % 5], "geo": {"lat": n / 8}},
        "items": [{"sku": f"s{i}", "n": n % 4 + i} for i in range(n % 3)],
    }
    return {name: value for name, value in order.items() if value is not None or n % 2}


ORDERS = [_order(n) for n in range(40)]
PEOPLE = [
    ("c0", {"name": "Ada", "city": "X"}),
    ("c1", {"name": "Bo", "city": "X"}),
    ("c2", {"name": "Cy", "city": "Y"}),
    ("c0", {"name": "Ada", "city": "Y"}),
    ("c1", None),
    ("c9", {"name": "Di", "city": None}),
]
ODD = [
    b'{"e":1,"E":2,"_key":"own","Amount":1,"mix":1.50,"big":12345678901234567890,"none":null,'
    b'"when":"2026-01-01","fine":0.1234567890123456789,"o":{"x":1,"X":"a"},"a.b":1,"":5}',
    b'\xef\xbb\xbf{"amount":2,"mix":"x\\"1","big":1,"when":"2026-03-01 10:00+05:30","empty":{},'
    b'"fine":2,"list":[[1,2.5],[],null],"huge":1e300}',
    b'{\n"mix":{"k": [12345678.5, true, null, "\\u00e9"]},"when":"2026-03-01T10:00:00.123456789Z",'
    b'"huge":NaN}',
    b'{"mix":false,"when":"2026-03-01T10:00","list":[[-1e-7]]}',
    b"{}",
    None,
]
LOGS = [b"GET /a 200", b'{"level":"warn","n":3,"o":{"p":[1,"x"]}}', b"", None, b"POST /b 500", b"x"]


def fill(bootstrap, prefix):
    """Returns the topics, by the names that the queries have in braces."""
    names = {
        name: f"{prefix}_{name}" for name in ("orders", "people", "odd", "logs", "bytes", "no")
    }
    properties = {"bootstrap.servers": bootstrap}
    with kcli.Admin(properties) as admin, kcli.Producer(properties) as producer:
        for name, topic in names.items():
            admin.topics.create(topic, partitions=2 if name == "orders" else 1, configs=FOR_GOOD)
        for n, order in enumerate(ORDERS):
            producer.send(
                names["orders"],
                json.dumps(order).encode(),
                key=f"k{n % 4}".encode() if n % 5 else None,
                partition=n % 2,
                timestamp=START_MS + (n * 7 % 40) * 60_000,
                headers=[("h", b"v"), ("none", None)] if n % 3 == 0 else (),
            )
        for key, person in PEOPLE:
            producer.send(names["people"], person and json.dumps(person).encode(), key=key.encode())
        for name, values in (("odd", ODD), ("logs", LOGS)):
            for value in values:
                producer.send(names[name], value)
        for data in (b"\xff\x00a", b"\xfe\x00a", b"ok"):
            producer.send(names["bytes"], data, key=data)
    return names


def _lines(name):
    return Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()


QUICK = [
    *(f"SELECT {line} FROM {{orders}} o ORDER BY o.id" for line in _lines("sql_columns.txt")),
    *_lines("sql_queries.txt"),
]
# DuckDB would give another answer, or might.
FOR_SPARK = [
    "SELECT count(DISTINCT _key) FROM {bytes}",
    "SELECT upper('straße'), CAST(1e10 AS STRING), CAST('\\t7' AS INT), try_cast('2026' AS DATE)",
    "SELECT id FROM {orders} ORDER BY tags, id",
    "SELECT transform(tags, x -> upper(x)) AS t FROM {orders} ORDER BY id",
    "SELECT zip, paid, count(*) FROM {orders} GROUP BY ROLLUP (zip, paid) ORDER BY 1, 2, 3",
    "SELECT timestamp_millis(id * 100000000000000) AS t FROM {orders} WHERE id = 5",
    "SELECT qty IN (SELECT 1) AS one FROM {orders} ORDER BY id",
    "SELECT timestampadd(MINUTE, 5, at), datediff(MONTH, day, at) FROM {orders} ORDER BY id",
    "SELECT window, count(*) FROM {orders} GROUP BY window(at, '90 days', '45 days') ORDER BY 1",
    "SELECT (SELECT count(*) FROM {people} p WHERE p._key = customer) FROM {orders} ORDER BY id",
    "SELECT 'aa' RLIKE '(a)\\\\1'",
]
# Spark refuses each, and DuckDB by itself would not.
WRONG = [
    "SELECT id / qty FROM {orders}",
    "SELECT amount % 0 FROM {orders}",
    "SELECT CAST('1.5' AS INT)",
    "SELECT 2147483647 + 1",
    "SELECT sum(9223372036854775807 - id) FROM {orders}",
    "SELECT date_add(day, qty) FROM {orders}",
    "SELECT tags[2] FROM {orders}",
    "SELECT note:a FROM {orders}",
    "SELECT count(DISTINCT qty) OVER () FROM {orders}",
    "SELECT id FROM {orders} WHERE paid = 1",
    "SELECT id FROM {orders} WHERE qty",
]
