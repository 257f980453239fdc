"""A pipeline's failures, as one line with no trace and no secret."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping

from kcli.common.errors import KcliError

_MASK = "***"
_SHORTEST_SECRET = 3  # Masking anything shorter would only garble the message.
_IN_URL = re.compile(r"(://[^:/@\s]*:)\S+(@)|(password=)[^&\s]+", re.IGNORECASE)
_JAVA_CLASS = re.compile(r"^(?:[a-z]\w*\.)+[A-Z][\w$]*(?:Exception|Error): ")
_OURS = re.compile(r"^(?:kcli\.[\w.]+)Error: (.*)", re.MULTILINE)
_PYTHON_CAUSE = re.compile(r"^ *([\w.]*(?:Error|Exception)\b.*)", re.MULTILINE)


class PipelineError(KcliError):
    """A pipeline or a query cannot start, or cannot go on."""


class PipelineWarning(UserWarning):
    """Something about a result that its user should know."""


def secrets_in(properties: Mapping[str, str]) -> list[str]:
    secret = re.compile(r"password|secret|token|jaas|\.key$|user\.info", re.IGNORECASE)
    return [value for name, value in properties.items() if secret.search(name)]


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _MASK)
    return _IN_URL.sub(lambda match: f"{match[1] or match[3]}{_MASK}{match[2] or ''}", text)


def from_spark(error: BaseException) -> bool:
    return type(error).__module__.partition(".")[0] in ("pyspark", "py4j")


def spark_cause(error: BaseException) -> str:
    """The line that says what went wrong, from under Spark's layers of wrapping."""
    origin = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    if origin is None:
        if type(error).__module__.startswith("py4j"):
            return "Spark's JVM stopped answering."
        return _first_line(str(error))
    messages = []
    while origin is not None:
        messages.append(origin.getMessage() or origin.getClass().getSimpleName())
        origin = origin.getCause()
    for message in messages:
        if "Traceback (most recent call last)" in message:
            python = re.split(r"\n\s*at [\w.$/]+\(", message)[0]
            causes = _OURS.findall(python) or _PYTHON_CAUSE.findall(python)
            return str(causes[-1]) if causes else _first_line(python.strip().splitlines()[-1])
    named = [m for m in messages if re.match(r"\[(?!STREAM_FAILED|TASK_|FOREACH_)[A-Z_.]+\]", m)]
    return _first_line((named or messages)[-1])


def _first_line(message: str) -> str:
    line = _JAVA_CLASS.sub("", message.strip().partition("\n")[0])
    return re.sub(r" SQLSTATE: \w{5}", "", line).rstrip(";")


@contextlib.contextmanager
def explained(secrets: Iterable[str] = (), *, about: str = "") -> Iterator[None]:
    """Turn Spark's errors into a `PipelineError` that starts with `about`, and mask secrets."""
    try:
        yield
    except KcliError as error:
        error.args = (redact(str(error), secrets),)
        raise
    except Exception as error:
        if not from_spark(error):
            raise
        raise PipelineError(redact(about + spark_cause(error), secrets)) from None
