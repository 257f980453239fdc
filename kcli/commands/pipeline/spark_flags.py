"""What the tools that run on Spark share. Importing this does not import Spark."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kcli.commands.framework.options import KeyValue
from kcli.commands.framework.parsing import Function, flag
from kcli.common.errors import KcliError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Conf = Sequence[tuple[str, str]]


def spark_options(function: Function) -> Function:
    master = flag("--master", metavar="URL", help="Where Spark runs. By default local[*].")
    conf = flag(
        "--conf", type=KeyValue(), multiple=True, help="A Spark setting. It may be repeated."
    )
    return master(conf(function))


class Spark:
    """Starts Spark when it is first needed, with its chatter in `log` or a temporary file."""

    def __init__(self, master: str | None, conf: Conf, log: Path | None = None) -> None:
        self._master, self._conf = master, dict(conf)
        self._log, self._keeps_log = log, log is not None
        self._session: SparkSession | None = None

    def launch(self, brief: bool = True) -> "SparkSession":
        from kcli.pipeline.spark.launch import scratch_log, start

        if self._session is None:
            self._log = self._log or scratch_log()
            self._session = start(self._master, self._conf, log=self._log, brief=brief)
        return self._session

    def cancel(self) -> None:
        if self._session is not None:
            self._session.sparkContext.cancelAllJobs()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except KcliError as error:
            if self._keeps_log and self._session and not error.hint:
                error.hint = f"Spark's log is {self._log}."
            self._keeps_log |= str(self._log) in (error.hint or "")
            raise
        finally:
            if self._log and not self._keeps_log:
                self._log.unlink(missing_ok=True)
