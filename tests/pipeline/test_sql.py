"""`kcli sql`."""

import csv
import io
import json

import pytest

from kcli.commands.pipeline import query_views
from kcli.pipeline.definition.sql_text import split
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


def test_csv_keeps_every_digit_and_every_column(capsys):
    line = '{"a":1.0E7,"a":12345678901234567890.12,"b":{"c":[true,null]},"d":"x\\r,y","e":null}'
    query_views.print_csv([(name, "") for name in "aabde"], [line])
    assert list(csv.reader(io.StringIO(capsys.readouterr().out, newline=""))) == [
        list("aabde"),
        ["10000000", "12345678901234567890.12", '{"c":[true,null]}', "x\r,y", ""],
    ]


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_topics_are_tables_on_spark(spark, kcli_here, bootstrap, topic):
    def sql(*words, status=0):
        return kcli_here("sql", "--engine=spark", *words, status=status)

    fill(bootstrap, topic, [*orders(0, 40), b"{bad"], partitions=3)
    query = f"-- it's\nSELECT customer, sum(amount) AS total FROM {topic.upper()} GROUP BY 1 -- '"
    assert "cannot be decoded: 1." in sql(query, status=1).stderr
    done = sql(query, "--output", "json", "--skip-bad-records")
    assert unordered(json.loads(done.stdout)) == totals_of(orders(0, 40))
    assert "cannot be decoded: 1." in done.stderr

    fill(bootstrap, f"{topic}.log-1", [b"1", b"[red]\x1b[2J"])
    query = f"SELECT value FROM `{topic}.log-1` ORDER BY 1"
    assert sql(query).stdout == "value\n1\n[red]\x1b[2J\n"
    assert "[red]\\x1b[2J" in sql(query, "--output", "table").stdout
    assert topic in sql("/* Which? */ show  tables;").stdout.split()

    for query, wanted in {
        f"SELECT * FROM {topic}x TABLESAMPLE (BUCKET 1 OUT OF 2)": f"Did you mean '{topic}'?",
        f"SELECT amont FROM `{topic}.log-1`": "`amont` cannot be resolved",
        f"SELECT int(value) FROM `{topic}.log-1` ORDER BY 1": "cannot be cast",
    }.items():
        done = sql(query, status=1)
        assert wanted in done.stderr
        assert done.stdout == ""
        assert len(done.stderr.splitlines()) <= 2


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_view_keeps_the_statements_after_it_on_spark(spark, kcli_here, bootstrap, topic):
    fill(bootstrap, topic, orders(0, 4))
    script = (
        f"SELECT id FROM {topic} LIMIT 1; CREATE TEMP VIEW few AS SELECT id FROM {topic};"
        f"SELECT id FROM {topic} LIMIT 1; SELECT sum(id) AS n FROM few; DROP VIEW few"
    )
    assert kcli_here("sql", script).stdout == "id\n0\nid\n0\nn\n6\n"


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_read_topic_leaves_nothing_out(spark, bootstrap, topic):
    from kcli.pipeline import PipelineError, read_topic

    usual = [{"n": 1}] * 5100
    fill(bootstrap, topic, [*usual, {"n": 0.5, "rare": 7}, b"{bad", *usual])
    cluster = {"bootstrap.servers": bootstrap}
    with pytest.raises(PipelineError, match="cannot be decoded: 1"):
        read_topic(spark, topic, cluster)
    rows = read_topic(spark, topic, cluster, skip_bad_records=True)
    assert rows.selectExpr("sum(n)", "sum(rare)").first() == (10200.5, 7)
