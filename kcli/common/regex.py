"""RE2, in whose syntax Kafka's brokers take patterns. It matches in linear time."""

from collections.abc import Callable


def compile_re2(expression: str) -> Callable[[str], object]:
    """Return a test of whole names, in RE2's syntax. Raises ValueError with RE2's complaint."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        # As bytes, since what a client sends need not be UTF-8.
        fullmatch = re2.compile(expression.encode(errors="surrogateescape"), options).fullmatch
    except re2.error as error:
        cause = error.args[0]
        text = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
        raise ValueError(text) from None
    return lambda name: fullmatch(name.encode(errors="surrogateescape"))
