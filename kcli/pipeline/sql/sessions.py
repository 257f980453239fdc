"""Answers statements, each on the engine that suits it."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kcli.pipeline.definition.ddl import quoted
from kcli.pipeline.errors import PipelineError, PipelineWarning
from kcli.pipeline.kafka import Kafka
from kcli.pipeline.needs import require_extra, require_java
from kcli.pipeline.sql.cautions import cautions
from kcli.pipeline.sql.fetching import Selection
from kcli.pipeline.sql.kinds import STRING, Fields
from kcli.pipeline.sql.on_duckdb import Database, QueryFailure, TopicStore
from kcli.pipeline.sql.printing import Answer, row_writer
from kcli.pipeline.sql.pushdown import selection_for
from kcli.pipeline.sql.statements import Statement
from kcli.pipeline.sql.surveys import TopicSurvey
from kcli.pipeline.sql.translation.queries import translate
from kcli.pipeline.sql.translation.syntax import Untranslatable

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SKIP = "--skip-bad-records leaves such records out."


@dataclass
class SqlSession:
    """`engine` is auto, duckdb or spark. `on_handover` is told why a query goes to Spark."""

    kafka: Kafka
    launch: Callable[[], "SparkSession"]
    engine: str = "auto"
    skips_bad: bool = False
    on_handover: Callable[[str], None] = lambda _: None
    is_customized: bool = False  # Whether Spark has settings or views that DuckDB knows nothing of.

    @contextlib.contextmanager
    def answer(self, text: str, limit: int | None = None) -> Iterator[Answer]:
        """The lines can be read until the block ends."""
        topics = [name for name in self.kafka.admin.topics.find() if not name.startswith("__")]
        statement = Statement(text, topics)
        statement.check_quoting()
        if statement.shows_tables:
            yield _listing(["topic"], [[name] for name in topics])
        elif statement.describes and not self.is_customized:
            survey = self._survey(statement, statement.describes, Selection())
            survey.read()
            rows = [[name, str(kind), None] for name, kind in survey.columns]
            yield _listing(["col_name", "data_type", "comment"], rows)
        else:
            with Database() as database, contextlib.ExitStack() as views:
                surveys = {} if self.is_customized else self._surveys(statement, database)
                answer = self._try_duckdb(statement, surveys, database, limit)
                answer = answer or self._on_spark(statement, surveys, views, limit)
                _warn(statement, surveys.values())
                yield answer

    def _surveys(self, statement: Statement, database: Database) -> dict[str, TopicSurvey]:
        surveys = {}
        for name, (table, *others) in statement.tables.items():
            is_whole = others or statement.has_table_function
            selection = Selection() if is_whole else selection_for(table, database.evaluate)
            surveys[name] = self._survey(statement, name, selection)
        return surveys

    def _survey(self, statement: Statement, table: str, selection: Selection) -> TopicSurvey:
        topic, is_latest = statement.topic_of(table)
        if is_latest:  # A record that a filter rejects still replaces those before it.
            selection = Selection()
        elif self.skips_bad:
            selection = replace(selection, limit=None)
        return TopicSurvey(self.kafka, topic, selection, is_latest=is_latest)

    def _try_duckdb(
        self,
        statement: Statement,
        surveys: dict[str, TopicSurvey],
        database: Database,
        limit: int | None,
    ) -> Answer | None:
        if self.engine == "spark" or self.is_customized:
            return None
        try:
            return self._on_duckdb(statement, surveys, database, limit)
        except Untranslatable as obstacle:
            reason = f"This needs Spark, for {obstacle}."
        except QueryFailure as failure:
            reason = f"{failure}."
        if self.engine == "duckdb":
            raise PipelineError(reason, hint="Without --engine duckdb, Spark is asked.")
        try:
            require_extra()
            require_java()
        except PipelineError as lack:
            raise PipelineError(reason, hint=f"Spark cannot be asked. {lack} {lack.hint}") from None
        self.on_handover(reason)
        return None

    def _on_duckdb(
        self,
        statement: Statement,
        surveys: dict[str, TopicSurvey],
        database: Database,
        limit: int | None,
    ) -> Answer:
        if statement.tree is None:
            raise statement.obstacle or Untranslatable()
        stores = {
            name: TopicStore(database, f"topic{number}", survey, statement.wants)
            for number, (name, survey) in enumerate(surveys.items())
        }
        _read(statement, surveys, stores)
        if not self.skips_bad:
            self._check(surveys.values())
        for column in set().union(*(store.not_utf8 for store in stores.values())):
            if not statement.only_shows(column):
                raise Untranslatable(f"the bytes in {column} that are not UTF-8")
        tables = {name.lower(): store.relation() for name, store in stores.items()}
        query = translate(statement.tree, tables)
        lines = database.lines(query, limit)
        self._check(surveys.values())
        return Answer([(name, str(kind)) for name, kind in query.columns], lines)

    def _check(self, surveys: Iterable[TopicSurvey]) -> None:
        for survey in surveys:
            survey.check(skips_bad=self.skips_bad, hint=_SKIP)

    def _on_spark(
        self,
        statement: Statement,
        surveys: dict[str, TopicSurvey],
        views: contextlib.ExitStack,
        limit: int | None,
    ) -> Answer:
        require_extra()
        require_java()
        from pyspark.errors import AnalysisException

        from kcli.pipeline.sql.on_spark import topic_rows
        from kcli.pipeline.sql.results import collect

        def add_views(surveys: dict[str, TopicSurvey]) -> None:
            _read(statement, surveys, {})
            self._check(surveys.values())
            spark = self.launch()
            for name, survey in surveys.items():
                topic_rows(spark, self.kafka, survey).createOrReplaceTempView(quoted(name))
                views.callback(spark.catalog.dropTempView, name)

        add_views(surveys)
        known = set(surveys)
        while True:  # Spark names the tables that it lacks, even those behind a view.
            try:
                rows = self.launch().sql(statement.text)
                break
            except AnalysisException as error:
                name = (error.getMessageParameters() or {}).get("relationName", "").replace("`", "")
                if error.getCondition() != "TABLE_OR_VIEW_NOT_FOUND" or name in known:
                    raise
            known.add(name)
            add_views({name: self._survey(statement, name, Selection())})
        self.is_customized |= not statement.is_query
        return collect(rows if limit is None else rows.limit(limit), ())


def _read(
    statement: Statement, surveys: dict[str, TopicSurvey], stores: dict[str, TopicStore]
) -> None:
    """A field that the query names may be only in records that it does not select."""

    def has_every_column() -> bool:
        known = (name for survey in surveys.values() for name in _all_names(survey.columns))
        return statement.columns <= {*known}

    narrowed = [name for name, survey in surveys.items() if survey.selection != Selection()]
    for name, survey in surveys.items():
        if name in stores or not survey.is_settled:
            survey.read(stores.get(name))
    for name in narrowed:
        survey = surveys[name]
        if (survey.is_empty or not has_every_column()) and survey.look_further(has_every_column):
            survey.read(stores.get(name))


def _warn(statement: Statement, surveys: Iterable[TopicSurvey]) -> None:
    for survey in surveys:
        if statement.tree and survey.layout:
            for caution in dict.fromkeys(cautions(statement.tree, survey.layout)):
                warnings.warn(caution, PipelineWarning, stacklevel=1)


def _all_names(fields: Fields) -> Iterator[str]:
    for name, kind in fields:
        yield name.lower()
        yield from _all_names(kind.parts)


def _listing(names: list[str], rows: Iterable[list[str | None]] | list[list[str]]) -> Answer:
    write = row_writer(tuple((name, STRING) for name in names))
    return Answer([(name, "string") for name in names], [write(row) for row in rows])
