"""What a statement says of the topics that it reads."""

import re
from collections.abc import Collection
from functools import cached_property
from itertools import pairwise

from sqlglot import exp

from kcli.common.errors import did_you_mean
from kcli.pipeline.definition.sql_text import matches, tokens
from kcli.pipeline.errors import PipelineError
from kcli.pipeline.sql.translation.syntax import Untranslatable, parse

_LATEST = re.compile(r"latest\((.+)\)")
_BEFORE_A_TABLE = ("from", "join", ",", "describe", "desc", "table")
_AFTER_A_TABLE = (
    "where group having order sort cluster distribute limit offset window qualify union except "
    "minus intersect join inner left right full cross semi anti natural on using lateral pivot "
    "unpivot tablesample , ) |"
)
_DESCRIBE = re.compile(r"desc(?:ribe)? (?:table )?(\w+|`[^`]+`)", re.IGNORECASE)
_QUERY = re.compile(r"\(|(select|with|values|from|table|explain|show|desc(ribe)?)\b", re.IGNORECASE)
_SHOW_TABLES = re.compile(r"show (tables|topics)", re.IGNORECASE)


class Statement:
    """In its `text`, latest(orders) has become a table that is named so."""

    def __init__(self, text: str, topics: Collection[str]) -> None:
        self.text, self._topics = _with_latest_as_names(text), topics
        words = " ".join(tokens(self.text))
        self.shows_tables = bool(_SHOW_TABLES.fullmatch(words))
        described = _DESCRIBE.fullmatch(words)
        self.describes = described[1].strip("`") if described else None
        self.is_query = bool(_QUERY.match(words))
        self.tree: exp.Expr | None = None
        self.obstacle: Untranslatable | None = None
        try:
            self.tree = parse(self.text)
        except Untranslatable as obstacle:
            self.obstacle = obstacle

    @cached_property
    def tables(self) -> dict[str, list[exp.Table]]:
        """The uses of each table that the statement does not define itself."""
        uses: dict[str, list[exp.Table]] = {}
        spellings: dict[str, str] = {}
        for table in self.tree.find_all(exp.Table) if self.tree else ():
            if isinstance(table.this, exp.Identifier) and not table.db and not _is_common(table):
                name = spellings.setdefault(table.name.lower(), table.name)
                if name != table.name and self.topic_of(name) != self.topic_of(table.name):
                    raise PipelineError(f"SQL cannot tell '{name}' from '{table.name}'.")
                uses.setdefault(name, []).append(table)
        return uses

    @cached_property
    def has_table_function(self) -> bool:
        """One such as IDENTIFIER may be a further use of any topic."""
        tables = self.tree.find_all(exp.Table) if self.tree else ()
        return any(not isinstance(table.this, exp.Identifier) for table in tables)

    @cached_property
    def names(self) -> set[str]:
        """In lower case, all that might be a column."""
        parts = self.tree.find_all(exp.Identifier) if self.tree else ()
        return {part.name.lower() for part in parts}

    @cached_property
    def columns(self) -> set[str]:
        """In lower case, the names that only the records can give a meaning."""
        if self.tree is None:
            return set()
        used = {part.name for column in self.tree.find_all(exp.Column) for part in column.parts}
        used |= {dot.name for dot in self.tree.find_all(exp.Dot)}
        given = {
            *self.tables,
            *(table.name for table in self.tree.find_all(exp.Table)),
            "*",
            "window",
        }
        for table in self.tree.find_all(exp.TableAlias):
            given |= {table.name, *(column.name for column in table.columns)}
        for alias in self.tree.find_all(exp.Alias):
            if not any(column.name == alias.alias for column in alias.find_all(exp.Column)):
                given.add(alias.alias)
        return {*map(str.lower, used)} - {*map(str.lower, given)}

    @cached_property
    def has_star(self) -> bool:
        stars = self.tree.find_all(exp.Star) if self.tree else ()
        return any(not isinstance(star.parent, exp.Anonymous) for star in stars)

    def wants(self, column: str) -> bool:
        renames = any(use.alias_column_names for uses in self.tables.values() for use in uses)
        return self.has_star or renames or column.lower() in self.names

    def only_shows(self, column: str) -> bool:
        """Whether a column can do no more than appear in the result."""
        if not isinstance(self.tree, exp.Select) or self.tree.find(exp.Distinct, exp.Group):
            return False
        uses = (c for c in self.tree.find_all(exp.Identifier) if c.name.lower() == column)
        is_shown = all(use.parent and use.parent.parent is self.tree for use in uses)
        is_flat = len([*self.tree.find_all(exp.Query, exp.TableAlias)]) == 1
        keys = (key.this for key in self.tree.find_all(exp.Ordered))
        return is_shown and is_flat and all(isinstance(key, exp.Column) for key in keys)

    def topic_of(self, table: str) -> tuple[str, bool]:
        """Also returns whether it is in latest(). Case counts only if two topics differ in it."""
        name = latest[1] if (latest := _LATEST.fullmatch(table)) else table
        folded = {topic.lower(): topic for topic in self._topics}
        if topic := name if name in self._topics else folded.get(name.lower()):
            return topic, bool(latest)
        hint = did_you_mean(name, self._topics, quote="'") or "SHOW TABLES lists the topics."
        raise PipelineError(f"There is no topic '{name}'.", hint=hint)

    def check_quoting(self) -> None:
        for word, after in pairwise(matches(self.text)):
            if word[0].lower() in ("from", "join"):
                name = re.match(r"[\w.-]*", self.text[after.start() :])
                if name and name[0] in self._topics and not re.fullmatch(r"\w+", name[0]):
                    raise PipelineError(
                        f"The topic '{name[0]}' needs backticks in SQL: `{name[0]}`."
                    )


def _is_common(table: exp.Table) -> bool:
    """Whether it names a common table expression that is in reach."""
    child: exp.Expr = table
    while (parent := child.parent) is not None:
        if isinstance(parent, exp.With):
            reach = parent.expressions[: None if parent.args.get("recursive") else child.index]
        else:
            common = parent.args.get("with_")
            reach = common.expressions if common and common is not child else []
        if any(each.alias.lower() == table.name.lower() for each in reach):
            return True
        child = parent
    return False


def _with_latest_as_names(text: str) -> str:
    """Unless it has an alias, its columns go by the topic's name."""
    found = list(matches(text))
    words = [match[0].lower() for match in found]
    for at in reversed(range(1, len(found) - 3)):
        if words[at : at + 2] != ["latest", "("] or words[at - 1] not in _BEFORE_A_TABLE:
            continue
        end = words.index(")", at) if ")" in words[at:] else at
        topic = "".join(match[0] for match in found[at + 2 : end]).strip("`'\"")
        if re.fullmatch(r"[\w.-]+", topic):
            is_bare = words[end + 1 : end + 2] in ([], *([word] for word in _AFTER_A_TABLE.split()))
            alias = f" AS `{topic}`" if is_bare and not words[0].startswith("desc") else ""
            text = f"{text[: found[at].start()]}`latest({topic})`{alias}{text[found[end].end() :]}"
    return text
