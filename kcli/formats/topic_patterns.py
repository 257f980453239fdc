"""The regular expressions with which Kafka's tools choose topics."""

import re
from collections.abc import Callable

from kcli.common.errors import KcliError
from kcli.common.regex import compile_re2


def topic_matcher(pattern: str) -> Callable[[str], object]:
    """Return a test of whole names. As in Kafka, a comma means "or", and spaces do not count."""
    # A comma inside braces belongs to a repeat count.
    expression = re.sub(r",(?!\d*\})", "|", pattern.replace(" ", "")).strip("\"'")
    try:
        return re.compile(expression).fullmatch
    except (re.error, OverflowError, RecursionError) as error:
        cause = error
    try:
        # RE2 has the parts of Java's syntax that Python lacks, such as \Q...\E and \p{L}.
        return compile_re2(expression)
    except ValueError:
        raise KcliError(f"{pattern!r} is not a valid regular expression: {cause}.") from None
