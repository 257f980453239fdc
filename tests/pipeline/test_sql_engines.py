"""DuckDB and Spark give the same column names, types and lines."""

import secrets

import pytest

from kcli.pipeline.errors import PipelineError, explained
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.sql.sessions import SqlSession
from tests.pipeline import sql_corpus
from tests.pipeline.sql_corpus import FOR_SPARK, QUICK, WRONG


@pytest.fixture(scope="module")
def ask(bootstrap):
    topics = sql_corpus.fill(bootstrap, f"t{secrets.token_hex(4)}")
    with Kafka({"bootstrap.servers": bootstrap}) as kafka:

        def answer(query, engine, spark=None):
            session = SqlSession(kafka, lambda: spark, engine)
            with explained(), session.answer(query.format(**topics)) as (columns, lines):
                return columns, list(lines)

        yield answer


def test_nine_in_ten_are_quick():
    assert len(QUICK) >= max(100, 9 * len(FOR_SPARK))


@pytest.mark.parametrize("query", FOR_SPARK + WRONG)
def test_duckdb_answers_nothing_that_is_in_doubt(ask, query):
    with pytest.raises(PipelineError) as refusal:
        ask(query, "duckdb")
    assert "Spark is asked" in refusal.value.hint


@pytest.fixture(scope="module")
def interpreted(spark):
    """Compiling a query for forty rows takes longer than running it."""
    settings = {"spark.sql.codegen.wholeStage": "false", "spark.sql.adaptive.enabled": "false"}
    settings |= {"spark.sql.codegen.factoryMode": "NO_CODEGEN"}
    before = {name: spark.conf.get(name) for name in settings}
    for name, value in settings.items():
        spark.conf.set(name, value)
    yield spark
    for name, value in before.items():
        spark.conf.set(name, value)


@pytest.mark.slow
@pytest.mark.parametrize("query", QUICK, ids=range(len(QUICK)))
def test_the_engines_agree(ask, interpreted, query):
    assert ask(query, "duckdb") == ask(query, "spark", interpreted)


@pytest.mark.slow
@pytest.mark.parametrize("query", FOR_SPARK)
def test_the_rest_goes_to_spark(ask, interpreted, query):
    assert ask(query, "auto", interpreted) == ask(query, "spark", interpreted)


@pytest.mark.slow
@pytest.mark.parametrize("query", WRONG)
def test_what_spark_refuses_fails(ask, interpreted, query):
    with pytest.raises(PipelineError, match=r"^\[[A-Z_.]+\]"):
        ask(query, "auto", interpreted)
