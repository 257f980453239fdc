"""Parses Spark's SQL with sqlglot, keeping each call as it was written."""

import logging
import re
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.spark import Spark
from sqlglot.errors import SqlglotError
from sqlglot.parsers.spark import SparkParser
from sqlglot.tokenizer_core import Token, TokenType

# sqlglot reads these escapes otherwise than Spark, and `1::BIGINT` as it does `1L`.
_MISREAD = re.compile(r"(?<!\\)(?:\\\\)*\\[afvxZ\d\n]|\b\d[\w.]*\s*::|'\s*::|\0")
_OF_A_WINDOW_CLAUSE = [TokenType.ALIAS, TokenType.L_PAREN]
# With three arguments, the first is a unit of time, and not a column.
DIFFERENCES = ("timestampdiff", "datediff", "date_diff", "timediff")
_WITH_A_UNIT = (*DIFFERENCES, "timestampadd", "dateadd", "date_add")

logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class Untranslatable(Exception):
    """Something that only Spark is known to get right. The message names it."""


class _VerbatimParser(SparkParser):
    """sqlglot would merge synonyms and add casts, but a column's name shows what was written."""

    STRICT_CAST = True
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    EXTRACT_FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        "CAST": lambda self: _written(self._parse_cast(True)),
        "TRY_CAST": lambda self: _written(self._parse_cast(False, safe=True)),
        "EXTRACT": lambda self: self.expression(
            exp.Extract(
                this=self._parse_var(any_token=True),
                expression=self._match(TokenType.FROM) and self._parse_bitwise(),
            )
        ),
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        "CASE": SparkParser.NO_PAREN_FUNCTION_PARSERS["CASE"]
    }
    UNARY_PARSERS: ClassVar[dict[TokenType, Any]] = {
        token: SparkParser.UNARY_PARSERS[token] for token in (TokenType.NOT, TokenType.DASH)
    }


def _written(cast: exp.Expr) -> exp.Expr:
    """Tells a cast from a typed literal."""
    cast.meta["written"] = True
    return cast


def parse(text: str) -> exp.Expr:
    if misread := _MISREAD.search(text):
        raise Untranslatable(repr(misread[0]))
    dialect = Spark()
    try:
        tokens = _with_doubled_quotes(dialect.tokenize(text), text)
        for at, token in enumerate(tokens):  # It is also a function, and that function's column.
            is_clause = [t.token_type for t in tokens[at + 2 : at + 4]] == _OF_A_WINDOW_CLAUSE
            if token.token_type == TokenType.WINDOW and not is_clause:
                token.token_type = TokenType.VAR
        (tree,) = _VerbatimParser(dialect=dialect).parse(tokens, text)
    except (SqlglotError, ValueError, RecursionError):
        raise Untranslatable("its syntax, which may be wrong") from None
    if not isinstance(tree, exp.Query | exp.Values):
        raise Untranslatable("a statement that is not a query")
    if tree.find(exp.Placeholder, exp.Parameter):  # It takes `json:field` for an alias.
        raise Untranslatable("a colon or a parameter")
    for call in tree.find_all(exp.Anonymous):
        if call.name.lower() in _WITH_A_UNIT and len(call.expressions) == 3:
            call.expressions[0].replace(exp.Var(this=call.expressions[0].sql()))
    return tree


def _with_doubled_quotes(tokens: list[Token], text: str) -> list[Token]:
    """'O''Brien' is one string, where sqlglot sees two."""
    joined = tokens[:1]
    for token in tokens[1:]:
        last = joined[-1]
        are_strings = last.token_type == token.token_type == TokenType.STRING
        if are_strings and text[last.end : token.start + 1] in ("''", '""'):
            last.text, last.end = last.text + text[last.end] + token.text, token.end
        else:
            joined.append(token)
    return joined


def only(node: exp.Expr, *known: str) -> None:
    """Refuse a node that has more to it than the caller handles."""
    for name, value in node.args.items():
        if name not in known and value not in (None, False, []):
            raise Untranslatable(f"{name.strip('_').upper()} in {node.key.upper()}")


def unknown(node: exp.Expr) -> Untranslatable:
    return Untranslatable(f"the word {node.name}" if type(node) is exp.Var else node.key.upper())


def conjuncts(node: exp.Expr) -> list[exp.Expr]:
    node = node.unnest() if isinstance(node, exp.Paren) else node
    return [*conjuncts(node.left), *conjuncts(node.right)] if type(node) is exp.And else [node]
