"""A pipeline's file, in the forms that people type."""

import pytest

from kcli import ConfigError
from tests.pipeline import support  # noqa: F401  (It skips these where Spark is missing.)

QUERY = "-- Don't round\n  SELECT 'a\n  -- b' AS c -- why\n  FROM t\n  WHERE n > 9"


def load(tmp_path, text):
    from kcli.pipeline.plan import read_plan

    (path := tmp_path / "p.yaml").write_bytes(f"sink: {{type: console}}\n{text}\n".encode())
    return read_plan(path)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "written",
    [
        f">\n  {QUERY}",
        f"&query >- # -- folded\n  {QUERY}\n\n# A comment of YAML's.",
        f">2\n  {QUERY}",
        QUERY,
        f"\n  {QUERY}",
        f'"{QUERY}"',
        "'" + QUERY.replace("'", "''") + "'",
    ],
    ids=range(7),
)
def test_a_comment_in_sql_ends_with_its_line(tmp_path, written, line_end):
    from kcli.pipeline.definition.sql_text import tokens

    plan = load(tmp_path, f"sql: {written}\nsources: {{t: }}".replace("\n", line_end))
    assert " ".join(tokens(plan.transform.sql)) == "SELECT 'a -- b' AS c FROM t WHERE n > 9"


def test_a_schema_may_have_comments(tmp_path):
    from kcli.pipeline.definition.ddl import spark_ddl

    text = "sources:\n t:\n  schema: >\n   a INT NOT NULL, -- one\n   b: VARCHAR(3) COMMENT 'x, y'"
    assert spark_ddl(load(tmp_path, text).sources[0].schema) == "`a` INT, `b` STRING"


def test_merge_keys_share_options(tmp_path):
    text = """
x-csv: &csv {format: csv, delimiter: ";", start: latest}
sources:
  a: &a
    start: earliest
    <<: *csv
  b:
    <<: [{delimiter: "|"}, *a]
sql: SELECT 1"""
    found = [(s.topic, s.format, s.delimiter, s.start) for s in load(tmp_path, text).sources]
    assert found == [("a", "csv", ";", "earliest"), ("b", "csv", "|", "earliest")]


@pytest.mark.parametrize("written", [r"\t", r"'\t'", r'"\t"', '"\t"', "tab"])
def test_a_tab_is_a_delimiter(tmp_path, written):
    plan = load(tmp_path, f"sources:\n t:\n  format: csv\n  delimiter: {written}")
    assert plan.sources[0].delimiter == "\t"


@pytest.mark.parametrize("written", ["1767261600000", "2026-01-01T10:00Z"])
def test_a_start_may_be_in_milliseconds(tmp_path, written):
    assert load(tmp_path, f"sources: {{t: {{start: {written}}}}}").sources[0].start == 1767261600000


def test_a_keyword_may_be_in_any_case(tmp_path):
    (source,) = load(tmp_path, "sources: {t: {format: CSV, start: Latest}}").sources
    assert (source.format, source.start) == ("csv", "latest")


@pytest.mark.parametrize(
    ("line", "wanted"), [("\tformat: csv", "a tab"), ("  format:\xa0csv", "a no-break space")]
)
def test_what_only_looks_like_a_space_is_named(tmp_path, line, wanted):
    with pytest.raises(ConfigError) as error:
        load(tmp_path, f"sources:\n t:\n  topic: a\n{line}\n  start: 2h")
    assert f"Line 5 has {wanted}" in error.value.hint
