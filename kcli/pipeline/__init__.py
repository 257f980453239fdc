"""Topics as Spark DataFrames, and sinks with exactly-once results.

It needs the `spark` extra and Java. Each name is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from kcli.pipeline.needs import require_extra

if TYPE_CHECKING:
    from kcli.pipeline.api import Pipeline, read_topic, run_file
    from kcli.pipeline.errors import PipelineError
    from kcli.pipeline.runtime.progress import Totals
    from kcli.pipeline.spark.launch import session

__all__ = ["Pipeline", "PipelineError", "Totals", "read_topic", "run_file", "session"]

_HOMES = {"PipelineError": "errors", "Totals": "runtime.progress", "session": "spark.launch"}

if not TYPE_CHECKING:  # A type checker would take it to mean that any name exists.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'kcli.pipeline' has no attribute {name!r}")
        require_extra()
        return getattr(import_module(f"kcli.pipeline.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return list(__all__)
