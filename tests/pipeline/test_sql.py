"""`kcli sql`."""

import csv
import io
import json

import pytest

from kcli.commands import query_views
from kcli.pipeline.sql_text import possible_names, split
from tests.pipeline.support import fill, orders, totals_of, unordered


@pytest.mark.parametrize(
    ("text", "statements", "rest"),
    [
        ("a; b;c", ["a", "b"], "c"),
        ("a ';' `;` \";\" -- ;\n /* ; */;", ["a ';' `;` \";\" -- ;\n /* ; */"], ""),
        ("a 'open;\n", [], "a 'open;\n"),
        ("a /* open;\n", [], "a /* open;\n"),
        ("a '\\\n;'; b", ["a '\\\n;'"], "b"),
        ("a /* /* */ ; */; b", ["a /* /* */ ; */"], "b"),
        ("a /* /* */ ;", [], "a /* /* */ ;"),
        ("a r'\\'; b", ["a r'\\'"], "b"),
        ("a or'\\';'; b", ["a or'\\';'"], "b"),
        (";; -- nothing\n", [], ""),
    ],
)
def test_statements_end_at_semicolons(text, statements, rest):
    assert split(text) == (statements, rest)


@pytest.mark.parametrize("mark", ["'", '"', "`", ";", "--", "/*"])
@pytest.mark.parametrize("holder", ["-- {}\n", "/* {} */", "'{}'", '"{}"', "`{}`"])
def test_a_mark_in_a_comment_or_in_quotes_hides_nothing(holder, mark):
    inner = holder.format("") if holder.startswith(mark) and mark != "--" else mark
    part = holder.format(inner)
    query = f"SELECT 1 {part} FROM orders, `app-logs` WHERE kind = 'refunds' {part}"
    assert split(f"{query};") == ([query], "")
    assert {"orders", "app-logs", "refunds"} & {*possible_names(query)} == {"orders", "app-logs"}


def test_csv_keeps_every_digit_and_every_column(capsys):
    line = '{"a":1.0E7,"a":12345678901234567890.12,"b":{"c":[true,null]},"d":"x\\r,y","e":null}'
    query_views.print_csv([(name, "") for name in "aabde"], [line])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out, newline=""))) == [
        list("aabde"),
        ["10000000", "12345678901234567890.12", '{"c":[true,null]}', "x\r,y", ""],
    ]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_topics_are_tables(spark, kcli_here, bootstrap, topic):
    fill(bootstrap, topic, [*orders(0, 40), b"{bad"], partitions=3)
    query = f"SELECT customer, sum(amount) AS total -- it's\nFROM {topic.upper()} GROUP BY 1 -- '"
    done = kcli_here("sql", query, "--output", "json")
    assert unordered(json.loads(done.stdout)) == totals_of(orders(0, 40))
    assert "cannot be decoded: 1." in done.stderr

    fill(bootstrap, f"{topic}.log-1", [b"1", b"[red]\x1b[2J"])
    query = (
        f"SELECT o.id, l.value FROM {topic} o JOIN `{topic}.log-1` l ON o.id = l._offset ORDER BY 1"
    )
    assert kcli_here("sql", query).stdout == "id,value\n0,1\n1,[red]\x1b[2J\n"
    assert "[red]\\x1b[2J" in kcli_here("sql", query, "--output", "table").stdout
    assert kcli_here("sql", f"SELECT * FROM {topic} WHERE false", "--output=json").stdout == "[]\n"

    assert topic in kcli_here("sql", "/* Which? */ show  tables;").stdout.split()

    for query, wanted in {
        f"SELECT * FROM {topic}x": f"Did you mean '{topic}'?",
        f"SELECT * FROM {topic}.log-1": "needs backticks",
        f"SELECT amont FROM {topic}": "`amont` cannot be resolved",
        f"SELECT int(customer) FROM {topic}": "cannot be cast",
    }.items():
        done = kcli_here("sql", query, status=1)
        assert wanted in done.stderr
        assert done.stdout == ""
        assert len(done.stderr.splitlines()) <= 2
